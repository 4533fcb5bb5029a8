"""What a feature space is: an ellipse in (x₁, x₂) is a straight line in (x₁², x₂²). Needs Matplotlib."""

import argparse

import numpy as np
from matplotlib.figure import Figure

from mpsvm import KernelSVM, TwoNormSVM


def squares_kernel(X, Z):
    return X**2 @ (Z**2).T


def draw(axes, clf, X, y, title, names):
    """The points, the boundary and the two margins."""
    across, up = np.meshgrid(*np.linspace(X.min(axis=0), X.max(axis=0), 200).T)
    values = clf.decision_function(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    axes.contour(across, up, values, [-1, 0, 1], colors="black", linestyles=[":", "-", ":"], linewidths=1)
    for label, marker in (True, "o"), (False, "x"):
        axes.scatter(*X[y == label].T, marker=marker, s=16, label="inside" if label else "outside")
    axes.set(title=title, xlabel=names[0], ylabel=names[1], aspect="equal")


def main(rows=300, path="feature_space.png"):
    X = np.random.default_rng(0).uniform(-1, 1, (rows, 2))
    radius = X**2 @ [1, 2]
    X, y = X[abs(radius - 0.6) > 0.1], radius[abs(radius - 0.6) > 0.1] < 0.6

    mapped = TwoNormSVM(C=np.inf).fit(X**2, y)
    kernel = KernelSVM(C=np.inf, kernel=squares_kernel).fit(X, y)
    difference = np.abs(kernel.decision_function(X) - mapped.decision_function(X**2)).max()
    (first, second), intercept = mapped.coef_[0], mapped.intercept_[0]
    print(f"The plane on the squares: {first:.2f} x₁² {second:+.2f} x₂² {intercept:+.2f} = 0")
    print(f"The kernel Σ xⱼ² zⱼ² gives the same decision values, to within {difference:.0e}")

    figure = Figure(figsize=(9, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    draw(left, kernel, X, y, "Input space: the kernel SVM", ["$x_1$", "$x_2$"])
    draw(right, mapped, X**2, y, "Feature space: the linear SVM", ["$x_1^2$", "$x_2^2$"])
    right.legend(loc="upper right")
    figure.savefig(path, dpi=120)
    print(f"Drew {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--path", default="feature_space.png")
    main(**vars(parser.parse_args()))
