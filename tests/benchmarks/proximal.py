"""ProximalSVM, ProximalSVMCV and NewtonSVM beside their fastest peers.

python -m tests.benchmarks.proximal [fit] [search] [newton] [billion]
"""

import sys
import time
import warnings

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.svm import LinearSVC

from mpsvm import NewtonSVM, ProximalSVM, ProximalSVMCV
from mpsvm.datasets import load, ndc_blocks
from tests.benchmarks.timing import header, in_fresh_process, peak_bytes, row, timed, verdict


def gaussian(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, np.where(X @ rng.standard_normal(columns) / np.sqrt(columns) + rng.standard_normal(rows) / 2 > 0, 1, -1)


def objective(model, X, y, is_hinge):
    """At C = 1. The least squares peers leave the intercept free, and LinearSVC penalises it."""
    w, b = np.ravel(model.coef_), float(np.ravel(model.intercept_)[0])
    slack = 1 - y * (X @ w + b)
    return (np.sum(np.maximum(slack, 0) ** 2) + w @ w + b**2 if is_hinge else slack @ slack + w @ w) / 2


def settled(run, seconds=1.0):
    """Another library's threads spin for a while after its last call."""
    time.sleep(0.3)
    return timed(run, seconds)


def fit():
    from sklearnex.linear_model import Ridge

    header("data", "ProximalSVM s", "RidgeClassifier s", "intelex Ridge s", "objective / the best peer's - 1")
    results = []
    for shape in (2_000_000, 10), (200_000, 200):
        X, y = gaussian(*shape)
        ProximalSVM().fit(X, y)
        jobs = (ProximalSVM(penalize_intercept=False), y), (RidgeClassifier(), y), (Ridge(), y.astype(float))
        times, models = zip(*(settled(lambda m=m, X=X, t=t: m.fit(X, t)) for m, t in jobs), strict=True)
        ours, *theirs = (objective(model, X, y, False) for model in models)
        row("{:,} x {}".format(*shape), *times, ours / min(theirs) - 1)
        results.append(times)
    verdict("times RidgeClassifier, 2,000,000 x 10", results[0][1] / results[0][0], 10)
    verdict("times intelex, 2,000,000 x 10", results[0][2] / results[0][0], 2)
    verdict("times intelex, 200,000 x 200", results[1][2] / results[1][0], 1)


def search():
    header("data", "ProximalSVMCV s", "RidgeClassifierCV s", "ratio", "held-out error against brute force")
    Cs, ratios, errors = np.logspace(-4, 4, 20), [], []
    for shape in (100_000, 20), (500_000, 10), (50_000, 100):
        X, y = gaussian(*shape)
        ours, clf = settled(lambda X=X, y=y: ProximalSVMCV(Cs=Cs, penalize_intercept=False).fit(X, y))
        theirs, _ = settled(lambda X=X, y=y: RidgeClassifierCV(alphas=1 / Cs).fit(X, y))
        plain, tried = ProximalSVM(C=clf.C_, penalize_intercept=False), range(0, len(y), len(y) // 5)
        refits = [clone(plain).fit(np.delete(X, i, 0), np.delete(y, i)).decision_function(X[[i]])[0] for i in tried]
        errors.append(np.abs(clf.leave_one_out(X, y)[tried] - refits).max())
        ratios.append(theirs / ours)
        row("{:,} x {}".format(*shape), ours, theirs, ratios[-1], errors[-1])
    verdict("times RidgeClassifierCV, at worst", min(ratios), 10)
    verdict("held-out error", max(errors), 1e-8, at_least=False)


def newton():
    header("data", "NewtonSVM s", "LinearSVC primal s", "LinearSVC dual s", "objective / the faster mode's - 1")
    ratios = {}
    for name in (300_000, 20), (30_000, 200), "a9a", "reuters":
        X, y = (load(name).data, load(name).target) if isinstance(name, str) else gaussian(*name)
        if isinstance(name, str):  # LIBLINEAR takes only 32-bit indices
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        NewtonSVM().fit(X, y)
        # On dense rows the dual mode takes minutes, so it is cut short, and its time is only a lower bound.
        dual = LinearSVC(C=0.5, dual=True, random_state=0, max_iter=1000 if isinstance(name, str) else 30)
        models = NewtonSVM(), LinearSVC(C=0.5, dual=False), dual
        times = [settled(lambda m=model, X=X, y=y: m.fit(X, y), 0.5)[0] for model in models]
        values, faster = [objective(model, X, y, True) for model in models], 1 + np.argmin(times[1:])
        row(name if isinstance(name, str) else "{:,} x {}".format(*name), *times, values[0] / values[faster] - 1)
        ratios[name] = times[faster] / times[0]
    verdict("times LinearSVC, tall dense, at worst", min(list(ratios.values())[:2]), 5)
    for name in "a9a", "reuters":
        verdict(f"times LinearSVC, {name}", ratios[name], 1)


def learn_a_billion(blocks=500, rows=2_000_000):
    """Drawing is timed on the normal numbers alone, for one block in ten."""
    clf, stream, learning, drawing = ProximalSVM(), ndc_blocks(blocks + 1, rows), 0.0, 0.0
    for k in range(blocks):
        X, y = stream[k]
        start = time.perf_counter()
        clf.partial_fit(X, y)
        learning += time.perf_counter() - start
        if k % 10 == 0:
            drawing += 10 * timed(lambda X=X: np.random.default_rng(0).standard_normal(out=X) is None, 0)[0]
        del X, y
    return learning, drawing, clf.score(*stream[blocks]), peak_bytes() / 1e9


def billion():
    header("rows", "learning s", "drawing normal numbers s", "accuracy on a further block", "peak GB")
    learning, drawing, accuracy, peak = in_fresh_process(learn_a_billion)
    row("1,000,000,000 x 10", learning, drawing, f"{accuracy:.2%}", peak)
    verdict("peak GB", peak, 1, at_least=False)
    verdict("learning / drawing", learning / drawing, 1, at_least=False)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Liblinear failed", ConvergenceWarning)
    # A child's peak memory starts at its parent's, so the billion rows go first.
    for case in sys.argv[1:] or ["billion", "fit", "search", "newton"]:
        {"fit": fit, "search": search, "newton": newton, "billion": billion}[case]()
