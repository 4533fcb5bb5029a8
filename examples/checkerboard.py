"""The minimal kernel classifier on the checkerboard: its surface, its kernel points and its active rows."""

import numpy as np
from common import Table, accuracy, main, rows_of
from matplotlib.figure import Figure

from mpsvm import MinimalKernelSVM, plots

QUICK = {}
DISSERTATION = {"kernel functions": 27, "active rows": 30}


def run():
    X, y = rows_of("checkerboard")
    clf = MinimalKernelSVM(C=1e4, gamma=2e-4).fit(X, y)
    grid = np.mgrid[:200, :200].reshape(2, -1).T
    right = accuracy(clf, grid, (grid // 50).sum(axis=1) % 2)

    here = {"kernel functions": len(clf.basis_), "active rows": len(clf.support_), "LPs": clf.n_iter_}
    caption = (
        f"Checkerboard, {len(y):,} rows, with fixed parameters: C = 1e4, gamma = 2e-4, mu = 10, alpha = 5. "
        f"Accuracy is on the 200 x 200 grid. The certificate's status is {clf.certificate_.status}."
    )
    table = Table({"here": here | {"accuracy %": right}, "dissertation": DISSERTATION}, ["source"], caption)

    figure = Figure(figsize=(7.2, 5.8), layout="constrained")
    axes = plots.decision_surface(clf, X, y, ax=figure.subplots())
    axes.set(aspect="equal", title=f"Minimal kernel classifier: {right:.1f}% of the board")
    return {"size": table, "checkerboard": figure}


if __name__ == "__main__":
    main(run, QUICK)
