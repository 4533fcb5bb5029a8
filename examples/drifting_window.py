"""Follow a turning plane for 60 days, with a proximal SVM that keeps only the last 30 days of rows."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from tqdm import trange

from mpsvm import ProximalSVM
from mpsvm.datasets import ndc_blocks

DAYS, WINDOW, DEGREES_A_DAY = 60, 30, 2
COLOURS = {"true plane": "#333333", f"last {WINDOW} days": "#3b6ea5", "every day": "#b58a3c"}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="on each day")
    parser.add_argument("--picture", default="drifting_window.png")
    options = parser.parse_args(arguments)

    days = ndc_blocks(DAYS + 1, options.rows, turn=DEGREES_A_DAY)
    learners = {f"last {WINDOW} days": ProximalSVM(window=WINDOW), "every day": ProximalSVM()}
    normals = {"true plane": [days.normal(day) for day in range(DAYS)]} | {name: [] for name in learners}
    accuracies = {name: [] for name in learners}
    today = days[0]
    for day in trange(DAYS, unit="day"):
        tomorrow = days[day + 1]
        for name, clf in learners.items():
            normals[name].append(clf.partial_fit(*today).coef_[0].copy())
            accuracies[name].append(100 * clf.score(*tomorrow))
        today = tomorrow

    # Angles are measured in the plane that the true normal turns in.
    compass = np.column_stack([days.normal(0), days.normal(90 // DEGREES_A_DAY)])
    angles = {name: np.angle(np.array(found) @ compass @ [1, 1j]) for name, found in normals.items()}
    print(f"After {DAYS} days of {options.rows:,} rows, with C = 1 fixed\n")
    print(f"{'Rows kept':<16}{'next day, % right':>20}{'degrees behind':>18}")
    for name in learners:
        lag = np.degrees(angles["true plane"][-1] - angles[name][-1])
        print(f"{name:<16}{accuracies[name][-1]:>20.1f}{lag:>18.1f}")
    draw(angles, accuracies).savefig(options.picture, dpi=120)


def draw(angles, accuracies):
    figure = Figure(figsize=(12, 4), layout="constrained")
    planes, turning, scores = figure.subplots(1, 3)
    for day in range(10, DAYS + 1, 10):
        angle = angles[f"last {WINDOW} days"][day - 1]
        end = np.array([-np.sin(angle), np.cos(angle)])
        planes.plot(*np.column_stack([end, -end]), color=COLOURS[f"last {WINDOW} days"], alpha=0.2 + 0.8 * day / DAYS)
        planes.annotate(str(day), 1.1 * end, ha="center", va="center")
    planes.set(aspect="equal", xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), title="The window's plane, edge on, by day")
    planes.set_axis_off()
    for axes, curves in (turning, {name: np.degrees(angle) for name, angle in angles.items()}), (scores, accuracies):
        for name, curve in curves.items():
            axes.plot(np.arange(1, DAYS + 1), curve, color=COLOURS[name], label=name, zorder=-len(axes.lines))
        axes.legend(frameon=False)
    turning.set(xlabel="day", title="Degrees turned")
    scores.set(xlabel="day", title="Accuracy on the next day, %")
    return figure


if __name__ == "__main__":
    main()
