"""What a feature space is: an ellipse in (x₁, x₂) is a straight line in (x₁², x₂²)."""

import numpy as np
from common import Table, main
from matplotlib.figure import Figure

from mpsvm import KernelSVM, TwoNormSVM, plots

QUICK = {}


def squares_kernel(X, Z):
    return X**2 @ (Z**2).T


def run(rows=300):
    """rows: drawn, of which those near the ellipse are dropped."""
    X = np.random.default_rng(0).uniform(-1, 1, (rows, 2))
    X = X[abs(X**2 @ [1, 2] - 0.6) > 0.1]
    y = np.where(X**2 @ [1, 2] < 0.6, "inside", "outside")

    mapped = TwoNormSVM(C=np.inf).fit(X**2, y)
    kernel = KernelSVM(C=np.inf, kernel=squares_kernel).fit(X, y)
    results = {}
    for name, values in {
        "linear SVM on the squares": mapped.decision_function(np.eye(3, 2)),
        "kernel SVM on the points": kernel.decision_function(np.eye(3, 2)),
    }.items():  # the values at (1, 0), (0, 1) and (0, 0) give the three coefficients
        results[name] = {"a": values[0] - values[2], "b": values[1] - values[2], "c": values[2]}
    caption = "Both fits find the same function, a x1^2 + b x2^2 + c. The true ellipse has b = 2a."

    figure = Figure(figsize=(10.5, 4.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    plots.decision_surface(kernel, X, y, legend=False, ax=left)
    plots.decision_surface(mapped, X**2, y, ax=right)
    left.set(title="Input space: the kernel SVM", xlabel="$x_1$", ylabel="$x_2$", aspect="equal")
    left.locator_params(nbins=5)
    right.set(title="Feature space: the linear SVM", xlabel="$x_1^2$", ylabel="$x_2^2$", aspect="equal")
    return {"coefficients": Table(results, ["fit"], caption, 3), "feature_space": figure}


if __name__ == "__main__":
    main(run, QUICK)
