"""Separate Wieland's two spirals with a kernel proximal SVM: one linear system."""

from common import Table, accuracy, main
from matplotlib.figure import Figure

from mpsvm import ProximalSVM, plots
from mpsvm.datasets import make_spirals

QUICK = {}


def run(rows=194):
    """rows: to train on."""
    X, y = make_spirals(rows)
    clf = ProximalSVM(kernel="rbf", gamma=1, C=100).fit(X, y)
    results = {
        "the training rows": {"accuracy %": accuracy(clf, X, y)},
        "10,000 points of the curves": {"accuracy %": accuracy(clf, *make_spirals(10_000))},
    }
    caption = f"Two spirals, {rows} rows, with fixed parameters: C = 100, gamma = 1."

    figure = Figure(figsize=(6.8, 5.8), layout="constrained")
    axes = plots.decision_surface(clf, X, y, support=False, ax=figure.subplots())
    axes.set(aspect="equal", title="Proximal SVM with an RBF kernel")
    return {"accuracy": Table(results, ["tested on"], caption), "two_spirals": figure}


if __name__ == "__main__":
    main(run, QUICK)
