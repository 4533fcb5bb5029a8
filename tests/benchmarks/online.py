"""The linear online learners beside SGDClassifier; PUMMA and LASVM beside SVC; and active selection.

python -m tests.benchmarks.online [stream] [pumma] [banana] [usps] [reuters] [a9a] [active]
"""

import sys

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import normalize, scale
from sklearn.svm import SVC

from mpsvm import ALMA, LASVM, PUMMA, ROMMA, KernelSVM, NewtonSVM, Pegasos, Perceptron, datasets
from tests.benchmarks.timing import header, row, timed, verdict

WAYS = {"one call": (500_000, 500_000, 2), "blocks of 100": (50_000, 100, 10), "row by row": (1000, 1, 20)}
PARAMETERS = {"banana": (0.5, 316), "usps": (2, 1000), "reuters": (1, 1), "a9a": (0.005, 100)}  # gamma, C


def split(name):
    bunch = datasets.load(name)
    if name == "banana":
        return bunch.data[:4000], bunch.target[:4000], bunch.data[4000:], bunch.target[4000:]
    if name == "usps":
        return normalize(bunch.data + 1), bunch.target == 0, normalize(bunch.test_data + 1), bunch.test_target == 0
    return for_libsvm(bunch.data), bunch.target, for_libsvm(bunch.test_data), bunch.test_target


def for_libsvm(X):
    return sp.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def rows_a_second(make, X, y, rows, size):
    blocks, classes = [(X[i : i + size], y[i : i + size]) for i in range(0, rows, size)], np.unique(y)

    def stream():
        clf = make().partial_fit(*blocks[0], classes=classes)
        for block in blocks[1:]:
            clf.partial_fit(*block)
        return clf.coef_

    make().partial_fit(X[:2], y[:2], classes=classes).partial_fit(X[:2], y[:2])  # compiles
    return rows / timed(stream, 0.3)[0]


def stream():
    X, y = datasets.make_ndc(500_000, 20)
    X, learners, ratios = scale(X), (PUMMA, ROMMA, ALMA, Perceptron, Pegasos), {}
    header("rows a second, 20 features", "SGDClassifier", *(learner.__name__ for learner in learners))
    for way, (rows, size, _) in WAYS.items():
        theirs = rows_a_second(lambda: SGDClassifier(shuffle=False), X, y, rows, size)
        ours = [rows_a_second(learner, X, y, rows, size) for learner in learners]
        row(way, theirs, *ours)
        ratios[way] = min(ours) / theirs
    for way, (_, _, target) in WAYS.items():
        verdict(f"{way}, the slowest learner against SGDClassifier", ratios[way], target)


def pumma():
    X, y, _, _ = split("a9a")
    best = (2 * NewtonSVM(C=0.1, penalize_intercept=False).fit(X, y).objective_) ** -0.5  # MaxMarginSVM's, for p = 2
    PUMMA().fit(X[:100], y[:100])
    ours, fitted = timed(lambda: PUMMA(C=0.1, delta=0.01).fit(X, y))
    theirs, _ = timed(lambda: SVC(kernel="linear", C=0.1).fit(X, y))
    header("a9a, C = 0.1", "PUMMA (s)", "updates", "passes", "SVC (s)")
    row("delta = 0.01", ours, fitted.n_updates_, fitted.n_iter_, theirs)
    verdict("percent of the best margin", 100 * fitted.margin_ / best, 99)
    verdict("SVC's time over PUMMA's", theirs / ours, 1)


def lasvm(names):
    LASVM().fit(*datasets.make_ndc(1000))
    header("data", "error (%)", "KernelSVM's", "fit (s)", "SVC (s)", "ratio", "passes to converge", "objective above")
    results = []
    for name in names:
        X, y, X_test, y_test = split(name)
        shared = dict(zip(("gamma", "C"), PARAMETERS[name], strict=True))
        ours, fitted = timed(lambda: LASVM(**shared).fit(X, y))  # noqa: B023
        theirs, _ = timed(lambda: SVC(**shared).fit(X, y))  # noqa: B023
        batch, converged = KernelSVM(**shared).fit(X, y), LASVM(max_iter=50, **shared).fit(X, y)
        errors = [100 * (1 - clf.score(X_test, y_test)) for clf in (fitted, batch)]
        excess = abs(converged.objective_ / batch.objective_ - 1)
        row(name, *(f"{error:.2f}" for error in errors), ours, theirs, theirs / ours, converged.n_iter_, excess)
        results.append((abs(errors[0] - errors[1]), theirs / ours, excess))
    distances, ratios, excesses = zip(*results, strict=True)
    verdict("points from KernelSVM's error after one pass, at worst", max(distances), 0.3, at_least=False)
    verdict("SVC's time over LASVM's, at worst", min(ratios), 2)
    verdict("relative distance from KernelSVM's objective, at worst", max(excesses), 1e-6, at_least=False)


def active():
    X, y, X_test, y_test = split("banana")
    batch = KernelSVM(gamma=0.5, C=316).fit(X, y).score(X_test, y_test)
    fits = [LASVM(gamma=0.5, C=316, selection="active", random_state=seed).fit(X, y) for seed in range(5)]
    results = [(100 * len(clf.queried_) / len(y), 100 * (batch - clf.score(X_test, y_test))) for clf in fits]
    header("active selection, seed", "labels (%)", "points of error above KernelSVM's")
    for seed, result in enumerate(results):
        row(seed, *result)
    verdict("percent of the labels, at worst", max(share for share, _ in results), 40, at_least=False)
    verdict("points of error added, at worst", max(added for _, added in results), 1, at_least=False)


def main(names):
    names = names or ["stream", "pumma", *PARAMETERS, "active"]
    for part in stream, pumma, active:
        if part.__name__ in names:
            part()
    if cases := [name for name in names if name in PARAMETERS]:
        lasvm(cases)


if __name__ == "__main__":
    main(sys.argv[1:])
