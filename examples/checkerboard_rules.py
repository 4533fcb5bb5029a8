"""Learn the 4 x 4 checkerboard from a few points, with rules for some of its squares."""

import numpy as np
from common import Table, main
from matplotlib.figure import Figure

from mpsvm import MinimalKernelSVM, OneNormSVM, Rule, plots
from mpsvm.datasets import make_checkerboard

QUICK = {}
SIDE, INSET = 50, 2  # of a square; and how far inside it a rule stops, since opposite rules must not touch
PARAMETERS = {"kernel": "rbf", "gamma": 1e-3, "C": 100}


def label_of(column, row):
    return np.where((column + row) % 2, 1, -1)


def square_rule(column, row):
    left, bottom = SIDE * column + INSET, SIDE * row + INSET
    right, top = left + SIDE - 2 * INSET, bottom + SIDE - 2 * INSET
    return Rule(f"{left} <= x0 <= {right} and {bottom} <= x1 <= {top}", label=int(label_of(column, row)))


def run(points=48, ruled_rows=2):
    """points: with labels. ruled-rows: of the board's 4 rows of squares, those that get rules."""
    X, y = make_checkerboard(points, random_state=0)
    rules = [square_rule(column, row) for row in range(4)[:ruled_rows] for column in range(4)]
    grid = np.mgrid[:200, :200].reshape(2, -1).T + 0.5
    truth = label_of(*(grid // SIDE).T)
    is_ruled = (grid[:, 1] < SIDE * ruled_rows) & (np.abs(grid % SIDE - SIDE / 2) <= SIDE / 2 - INSET).all(axis=1)

    fits = {
        "Points alone": OneNormSVM(**PARAMETERS),
        "Points and rules": OneNormSVM(**PARAMETERS, knowledge=rules),
        "Minimal kernel, with rules": MinimalKernelSVM(**PARAMETERS, knowledge=rules),
    }
    results, figure = {}, Figure(figsize=(13, 4.2), layout="constrained")
    for axes, (name, clf) in zip(figure.subplots(1, len(fits)), fits.items(), strict=True):
        is_right = clf.fit(X, y).predict(grid) == truth
        results[name] = {
            "whole board %": 100 * is_right.mean(),
            "in the rules %": 100 * is_right[is_ruled].mean(),
            "rules held": sum(audit.holds for audit in clf.audit(rules)),
            "kernel functions": len(clf.basis_),
        }
        plots.decision_surface(clf, X, y, limits=[(0, 200)] * 2, legend=axes is figure.axes[-1], ax=axes)
        axes.set(title=name, aspect="equal", xticks=range(0, 201, SIDE), yticks=range(0, 201, SIDE))
    caption = (
        f"The checkerboard from {points} points, and rules for {len(rules)} of its 16 squares. Accuracy is on a "
        "200 x 200 grid, with fixed parameters: RBF kernel, gamma = 1e-3, C = 100."
    )
    return {"accuracy": Table(results, ["fit"], caption), "checkerboard_rules": figure}


if __name__ == "__main__":
    main(run, QUICK)
