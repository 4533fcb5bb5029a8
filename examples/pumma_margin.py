"""PUMMA reaches 99% of the best soft margin: on a9a, and on mnist-5k (0 against the rest) with a polynomial kernel."""

import numpy as np
from common import Table, main, rows_of, timed_fit

from mpsvm import PUMMA, KernelSVM, NewtonSVM, datasets
from mpsvm.kernels import Polynomial

QUICK = {"rows": 2000}


def measure(clf, X, y, best):
    seconds = timed_fit(clf, X, y)
    counts = {"rows": len(y), "updates": clf.n_updates_, "passes": clf.n_iter_}
    return counts | {"% of best margin": 100 * clf.margin_ / best, "seconds": seconds}


def run(rows=None):
    """rows: the most to take from each set."""
    # For p = 2, MaxMarginSVM's model is NewtonSVM's with a free intercept, and that has the faster solver.
    a9a = datasets.load("a9a")
    X, y = a9a.data[:rows], a9a.target[:rows]
    best = (2 * NewtonSVM(C=0.1, penalize_intercept=False).fit(X, y).objective_) ** -0.5
    results = {"a9a": measure(PUMMA(C=0.1, delta=0.01), X, y, best)}

    # With a kernel, it is the hard margin once 1/C is added to the diagonal.
    (X, digits), kernel = rows_of("mnist-5k", rows or 5000), Polynomial(gamma=0.01, degree=5, coef0=1)
    X, y = X / 255, digits == 0
    best = (-2 * KernelSVM(kernel="precomputed", C=np.inf).fit(kernel(X, X) + np.eye(len(y)), y).objective_) ** -0.5
    results["mnist-5k"] = measure(PUMMA(kernel=kernel, delta=0.01), X, y, best)

    caption = "PUMMA with fixed parameters: delta = 0.01; C = 0.1 on a9a, and C = 1 with degree 5 on mnist-5k."
    return {"margins": Table(results, ["data"], caption, 2)}


if __name__ == "__main__":
    main(run, QUICK)
