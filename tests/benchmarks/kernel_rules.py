"""How many fresh points of a rule's region get its label from a kernel classifier?

Run as ``python -m tests.benchmarks.kernel_rules [case ...]``. The fresh points are drawn by rejection, with plain
NumPy conditions, so they owe nothing to the package's own sampler. "uniform" fills the data's box; "near data"
redraws each feature that no rule names from the data's own values. Each column shows the worse of two rules.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mpsvm import MinimalKernelSVM, OneNormSVM, Rule, TwoNormSVM
from mpsvm.datasets import make_checkerboard

TARGET = 0.98


def checkerboard():
    X, y = make_checkerboard(1000)
    conditions = {
        Rule("2 <= x0 <= 47 and 2 <= x1 <= 47", -1): lambda a, b: (abs(a - 24.5) <= 22.5) & (abs(b - 24.5) <= 22.5),
        Rule("52 <= x0 <= 97 and 2 <= x1 <= 47", 1): lambda a, b: (abs(a - 74.5) <= 22.5) & (abs(b - 24.5) <= 22.5),
    }
    keep = (X[:, 0] > 100) | (X[:, 1] > 50)
    return X[keep], y[keep], conditions, 1e-3


def gaussian(features, gamma="scale"):
    X = np.random.default_rng(0).normal(size=(200, features))
    conditions = {
        Rule("x2 >= 2 and x3 >= 1", 1): lambda *x: (x[2] >= 2) & (x[3] >= 1),
        Rule("(x2 + 2)**2 + x4**2 <= 0.5", -1): lambda *x: (x[2] + 2) ** 2 + x[4] ** 2 <= 0.5,
    }
    return X, np.where(X[:, 0] + X[:, 1] ** 2 > 1, 1, -1), conditions, gamma


CASES = {
    "checkerboard": checkerboard,
    "5-features": lambda: gaussian(5),
    "30-features": lambda: gaussian(30),
    "30-wide-kernel": lambda: gaussian(30, gamma=0.005),
}


def least_share(clf, conditions, points):
    return min(np.mean(clf.predict(points[is_in(*points.T)]) == rule.label) for rule, is_in in conditions.items())


def main(names):
    warnings.simplefilter("ignore", ConvergenceWarning)  # the column "held" says the same
    print(f"{'case':<16}{'method':<18}{'weight':>7}{'seconds':>9}{'uniform':>9}{'near data':>11}{'held':>6}")
    for name in names or CASES:
        X, y, conditions, gamma = CASES[name]()
        low, high = np.minimum(X.min(axis=0), 0), X.max(axis=0)
        fresh = np.random.default_rng(1).uniform(low, high, (200_000, X.shape[1]))
        unnamed = [j for j in range(X.shape[1]) if not any(f"x{j} " in r.text.replace("*", " ") for r in conditions)]
        like_data = fresh.copy()
        like_data[:, unnamed] = X[np.random.default_rng(2).integers(len(X), size=(len(fresh), len(unnamed))), unnamed]
        for method in OneNormSVM, TwoNormSVM, MinimalKernelSVM:
            for weight in 1, np.inf:
                clf = method(kernel="rbf", gamma=gamma, knowledge=list(conditions), knowledge_weight=weight)
                start = time.perf_counter()
                clf.fit(X, y)
                seconds = time.perf_counter() - start
                share, near = (least_share(clf, conditions, points) for points in (fresh, like_data))
                held, verdict = sum(audit.holds for audit in clf.audit()), "met" if share >= TARGET else "MISS"
                fit = f"{name:<16}{method.__name__:<18}{weight:>7}{seconds:>9.2f}"
                print(f"{fit}{share:>9.1%}{near:>11.1%}{held:>6}  {verdict}")


if __name__ == "__main__":
    main(sys.argv[1:])
