"""The minimal kernel classifier on the checkerboard: its surface, its kernel points and its active rows."""

import argparse

import numpy as np
from matplotlib.figure import Figure

from mpsvm import MinimalKernelSVM, datasets


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", default="checkerboard.png")
    picture = parser.parse_args(arguments).picture

    board = datasets.load("checkerboard")
    X, y = np.asarray(board.data), board.target
    clf = MinimalKernelSVM(C=1e4, gamma=2e-4).fit(X, y)
    grid = np.mgrid[:200, :200]
    points = grid.reshape(2, -1).T
    accuracy = clf.score(points, (points // 50).sum(axis=1) % 2)

    print(f"Checkerboard, {len(y)} rows, with fixed parameters: C = 1e4, gamma = 2e-4, mu = 10, alpha = 5\n")
    print(f"{'':<34}{'here':>6}{'dissertation':>14}")
    print(f"{'Kernel functions':<34}{len(clf.basis_):>6}{27:>14}")
    print(f"{'Active rows':<34}{len(clf.support_):>6}{30:>14}")
    print(f"{'Accuracy on the 200 x 200 grid, %':<34}{100 * accuracy:>6.1f}")
    print(f"{'LPs solved':<34}{clf.n_iter_:>6}\n\n{clf.certificate_}")

    figure = Figure(figsize=(6, 6.6), layout="constrained")
    axes = figure.subplots()
    surface = clf.decision_function(points).reshape(200, 200)
    axes.contourf(*grid, surface, levels=[-np.inf, 0, np.inf], colors=["#f6f0e2", "#c5d7ea"])
    axes.contour(*grid, surface, levels=[0], colors="#333333", linewidths=1)
    axes.scatter(*X.T, c=np.where(y == 1, "#3b6ea5", "#b58a3c"), s=5)
    axes.scatter(*clf.basis_.T, marker="*", s=150, color="#c0392b", label=f"{len(clf.basis_)} kernel points")
    rings = {"s": 90, "facecolors": "none", "edgecolors": "black"}
    axes.scatter(*X[clf.support_].T, **rings, label=f"{len(clf.support_)} active rows")
    axes.set(aspect="equal", title=f"Minimal kernel classifier: {100 * accuracy:.1f}% of the board")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(picture, dpi=120)


if __name__ == "__main__":
    main()
