"""Separate Wieland's two spirals with a kernel proximal SVM: one linear system."""

import argparse

import numpy as np
from matplotlib.figure import Figure

from mpsvm import ProximalSVM
from mpsvm.datasets import make_spirals


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", default="two_spirals.png")
    picture = parser.parse_args(arguments).picture

    X, y = make_spirals(194)
    clf = ProximalSVM(kernel="rbf", gamma=1, C=100).fit(X, y)
    print(f"Two spirals, {len(y)} rows, with fixed parameters: C = 100, gamma = 1\n")
    print(f"{'Training accuracy, %':<44}{100 * clf.score(X, y):>6.1f}")
    print(f"{'Accuracy on 10,000 points of the curves, %':<44}{100 * clf.score(*make_spirals(10_000)):>6.1f}")

    grid = np.mgrid[-7:7:300j, -7:7:300j]
    surface = clf.decision_function(grid.reshape(2, -1).T).reshape(grid.shape[1:])
    figure = Figure(figsize=(6, 6.2), layout="constrained")
    axes = figure.subplots()
    axes.contourf(*grid, surface, levels=[-np.inf, 0, np.inf], colors=["#f6f0e2", "#c5d7ea"])
    axes.contour(*grid, surface, levels=[0], colors="#333333", linewidths=1)
    axes.scatter(*X.T, c=np.where(y == 1, "#3b6ea5", "#b58a3c"), s=14)
    axes.set(aspect="equal", title="Proximal SVM with an RBF kernel")
    figure.savefig(picture, dpi=120)


if __name__ == "__main__":
    main()
