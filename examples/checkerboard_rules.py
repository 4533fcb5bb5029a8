"""Learn the 4 x 4 checkerboard from a few points, with rules for some of its squares."""

import argparse

import numpy as np

from mpsvm import MinimalKernelSVM, OneNormSVM, Rule
from mpsvm.datasets import make_checkerboard

SIDE, INSET = 50, 2  # of a square; and how far inside it a rule stops, since opposite rules must not touch
PARAMETERS = {"kernel": "rbf", "gamma": 1e-3, "C": 100}


def label_of(column, row):
    return np.where((column + row) % 2, 1, -1)


def square_rule(column, row):
    left, bottom = SIDE * column + INSET, SIDE * row + INSET
    right, top = left + SIDE - 2 * INSET, bottom + SIDE - 2 * INSET
    return Rule(f"{left} <= x0 <= {right} and {bottom} <= x1 <= {top}", label=int(label_of(column, row)))


def main(points=48, ruled_rows=2, picture=None):
    X, y = make_checkerboard(points, random_state=0)
    squares = [(column, row) for row in range(ruled_rows) for column in range(4)]
    rules = [square_rule(*square) for square in squares]
    grid = np.stack(np.meshgrid(*[np.arange(200) + 0.5] * 2), axis=-1).reshape(-1, 2)
    truth = label_of(*(grid // SIDE).T)
    is_ruled = (grid[:, 1] < SIDE * ruled_rows) & (np.abs(grid % SIDE - SIDE / 2) <= SIDE / 2 - INSET).all(axis=1)

    fits = {
        "Points alone": OneNormSVM(**PARAMETERS),
        "Points and rules": OneNormSVM(**PARAMETERS, knowledge=rules),
        "Minimal kernel, with rules": MinimalKernelSVM(**PARAMETERS, knowledge=rules),
    }
    print(f"The checkerboard from {points} points, and rules for {len(rules)} of its 16 squares\n")
    print(f"{'':<28}{'whole board':>12}{'in the rules':>14}{'rules held':>12}{'kernel functions':>18}")
    for name, clf in fits.items():
        is_right = clf.fit(X, y).predict(grid) == truth
        held = sum(audit.holds for audit in clf.audit(rules))
        print(f"{name:<28}{is_right.mean():>12.1%}{is_right[is_ruled].mean():>14.1%}{held:>12}{len(clf.basis_):>18}")
    print(f"\nAccuracy is on a 200 x 200 grid, with fixed parameters: {PARAMETERS}.")
    if picture:
        draw(fits, X, y, squares, grid).savefig(picture, dpi=120)


def draw(fits, X, y, squares, grid):
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    figure = Figure(figsize=(13, 4.9), layout="constrained")
    for axes, (name, clf) in zip(figure.subplots(1, len(fits)), fits.items(), strict=True):
        surface = *grid.T.reshape(2, 200, 200), clf.decision_function(grid).reshape(200, 200)
        axes.contourf(*surface, levels=[-np.inf, 0, np.inf], colors=["#cfe0f2", "#fbdcc0"])
        axes.scatter(*X[y < 0].T, s=22, color="#1f5fa8", label="class -1")
        axes.scatter(*X[y > 0].T, s=22, color="#c85a00", marker="s", label="class +1")
        axes.scatter(*clf.basis_.T, s=60, facecolor="none", edgecolor="0.3", linewidth=0.6, label="kernel point")
        for square in squares if clf.knowledge else []:
            corner, size = SIDE * np.array(square) + INSET, SIDE - 2 * INSET
            axes.add_patch(Rectangle(corner, size, size, fill=False, linestyle="--", label="rule"))
        ticks = range(0, 201, SIDE)
        axes.set(title=name, aspect="equal", xlim=(0, 200), ylim=(0, 200), xticks=ticks, yticks=ticks)
        axes.grid(color="white")
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles[:4], labels[:4], loc="outside lower center", ncols=4, frameon=False)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=48, help="the number of labelled points")
    parser.add_argument("--ruled-rows", type=int, default=2, choices=range(1, 5), help="rows of squares with rules")
    parser.add_argument("--picture", help="a file to draw the classifiers in; needs Matplotlib")
    main(**vars(parser.parse_args()))
