"""Follow a turning plane for 60 days, with a proximal SVM that keeps only the last 30 days of rows."""

import numpy as np
from common import Table, accuracy, main
from matplotlib.figure import Figure
from tqdm import trange

from mpsvm import ProximalSVM, plots
from mpsvm.datasets import ndc_blocks

QUICK = {"rows": 20_000}
DAYS, WINDOW, DEGREES_A_DAY = 60, 30, 2


def run(rows=1_000_000):
    """rows: on each day."""
    days = ndc_blocks(DAYS + 1, rows, turn=DEGREES_A_DAY)
    learners = {f"last {WINDOW} days": ProximalSVM(window=WINDOW), "every day": ProximalSVM()}
    normals = {name: [] for name in learners} | {"true plane": [days.normal(day) for day in range(DAYS)]}
    accuracies = {name: [] for name in learners}
    today = days[0]
    for day in trange(DAYS, unit="day", disable=None):
        tomorrow = days[day + 1]
        for name, clf in learners.items():
            normals[name].append(clf.partial_fit(*today).coef_[0].copy())
            accuracies[name].append(accuracy(clf, *tomorrow))
        today = tomorrow

    # Angles are measured in the plane that the true normal turns in.
    compass = np.column_stack([days.normal(0), days.normal(90 // DEGREES_A_DAY)])
    angles = {name: np.angle(found @ compass @ [1, 1j], deg=True) for name, found in normals.items()}
    results = {
        name: {"next day, % right": right[-1], "degrees behind": angles["true plane"][-1] - angles[name][-1]}
        for name, right in accuracies.items()
    }
    caption = (
        f"After {DAYS} days of {rows:,} rows, turning {DEGREES_A_DAY} degrees a day, with a fixed parameter: C = 1."
    )
    figure = draw(normals[f"last {WINDOW} days"], angles, accuracies)
    return {"accuracy": Table(results, ["rows kept"], caption), "drifting_window": figure}


def draw(normals, angles, accuracies):
    figure = Figure(figsize=(13, 4), layout="constrained")
    planes, turning, scores = figure.subplots(1, 3)
    plots.turning_plane(normals, unit="day", ax=planes).set(title="The window's plane, edge on")
    for axes, curves, title in (turning, angles, "Degrees turned"), (scores, accuracies, "Accuracy on the next day, %"):
        for (name, curve), style in zip(curves.items(), ["-", "--", "k:"], strict=False):
            axes.plot(np.arange(1, DAYS + 1), curve, style, label=name)
        axes.set(xlabel="day", title=title)
        axes.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(run, QUICK)
