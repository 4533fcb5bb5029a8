"""Concave models against a plain loop of CVXPY solves: python -m tests.benchmarks.linearisation [CASE ...]"""

import sys
import time

import cvxpy as cp
import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from models.log_penalty import LogPenaltySVM
from mpsvm import MinimalKernelSVM, datasets
from tests.benchmarks.lp_engine import gaussian, public
from tests.benchmarks.timing import header, in_fresh_process, peak_bytes, row, timed, verdict


def pound(t):
    return t + 10 * (1 - np.exp(-5 * t)), 1 + 50 * np.exp(-5 * t)


def logarithm(t):
    return t + np.log(1 + t / 0.1), 1 + 1 / (0.1 + t)


def linear(t):
    return t, np.ones_like(t)


def standardised(name):
    X, y = public(name)
    return scale(X), y


# Each has its estimator, its data, and the values and slopes of its prices on slacks and on weights.
CASES = {
    "minimal-checkerboard": (MinimalKernelSVM(C=1e4, gamma=2e-4), lambda: public("checkerboard"), pound, pound),
    "minimal-ionosphere": (MinimalKernelSVM(gamma=0.03), lambda: standardised("ionosphere"), pound, pound),
    "minimal-bupa": (MinimalKernelSVM(gamma=0.15), lambda: standardised("bupa"), pound, pound),
    "logarithm-kernel": (LogPenaltySVM(kernel="rbf", gamma=0.1), lambda: standardised("pima"), linear, logarithm),
    "logarithm-wide": (LogPenaltySVM(), lambda: gaussian(100, 3000), linear, logarithm),
    "logarithm-tall": (LogPenaltySVM(), lambda: gaussian(10_000, 40), linear, logarithm),
}


def plain_step(X, y, row_price, weight_price, solver, seconds):
    w, b, slack = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y), nonneg=True)
    objective = cp.Minimize(row_price @ slack + weight_price @ cp.abs(w))
    problem = cp.Problem(objective, [cp.multiply(y, X @ w + b) + slack >= 1])
    problem.solve(solver, time_limit=seconds)
    return np.maximum(slack.value, 0), np.abs(w.value)


def plain_loop(clf, X, y, on_slacks, on_weights):
    """The time of as many steps as `clf` took, on the solver that is faster at the first; the last objective."""
    X = rbf_kernel(X, gamma=clf.gamma) if clf.kernel == "rbf" else X
    prices, seconds, best = (np.full(len(y), clf.C), np.ones(X.shape[1])), np.inf, None
    for solver in "CLARABEL", "HIGHS":
        start = time.perf_counter()
        point = plain_step(X, y, *prices, solver, seconds)
        if (taken := time.perf_counter() - start) < seconds:
            seconds, best, (slack, size) = taken, solver, point
    start = time.perf_counter()
    for _ in range(clf.n_iter_ - 1):
        slack, size = plain_step(X, y, clf.C * on_slacks(slack)[1], on_weights(size)[1], best, np.inf)
    return seconds + time.perf_counter() - start, clf.C * on_slacks(slack)[0].sum() + on_weights(size)[0].sum()


def ten_thousand_rows():
    X, y = datasets.make_checkerboard(10_000)
    seconds, clf = timed(lambda: MinimalKernelSVM(C=10, gamma=1e-3).fit(X, y))
    return seconds, clf.certificate_.status, peak_bytes() / 1e9


def main(names):
    seconds, status, gigabytes = in_fresh_process(ten_thousand_rows)
    header("Case", "LPs", "mpsvm (s)", "Plain loop (s)", "Ratio", "Objective, ours over its")
    ratios = []
    for name in names or CASES:
        clf, make, *prices = CASES[name]
        X, y = make()
        ours, _ = timed(lambda: clf.fit(X, y))  # noqa: B023
        theirs, objective = plain_loop(clf, X, y, *prices)
        ratios.append(theirs / ours)
        row(name, clf.n_iter_, ours, theirs, ratios[-1], f"{clf.objective_ / objective:.5f}")
    print(f"\n10,000 rows with the full basis took {seconds:.0f} s, and ended {status}")
    return all([verdict("least ratio", min(ratios), 30), verdict("10,000 rows, GB", gigabytes, 4, at_least=False)])


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
