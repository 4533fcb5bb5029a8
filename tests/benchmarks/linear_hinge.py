"""TwoNormSVM against LIBLINEAR and ReHLine: python -m tests.benchmarks.linear_hinge [DATA ...]

The peers penalise the intercept, so each solver is measured against the optimum of its own objective. mpsvm must
certify the accuracy. A peer need only reach it, and is timed at the loosest of its tolerances that does.
"""

import sys
import warnings
from multiprocessing import get_context

import numpy as np
import scipy.sparse as sp
from rehline import plq_Ridge_Classifier
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from mpsvm import TwoNormSVM, datasets
from tests.benchmarks.lp_engine import gaussian, public, scattered
from tests.benchmarks.timing import geometric_mean, header, row, timed, verdict
from tests.oracles import standardized

ACCURACIES = 1e-3, 1e-6
TOLERANCES = 1, 0.3, 0.1, 0.03, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 3e-7
PATIENCE = 5  # a peer is cut off after this many times our time, and counts with the time that it had


def scaled(name):
    X, y = public(name)
    return standardized(X), y


def digits(name, scale):
    bunch = datasets.load(name)
    return bunch.data / scale, np.where(bunch.target % 2, 1.0, -1.0)


def documents(rows, columns, density):
    X, y = scattered(rows, columns, density)
    return normalize(X), y


# Each is a function that makes the data, and the values of C.
DATA = {
    "ionosphere": (lambda: public("ionosphere"), (0.1, 10)),
    "svmguide1": (lambda: scaled("svmguide1"), (0.1, 10)),
    "mushroom": (lambda: public("mushroom"), (0.1, 10)),
    "a9a": (lambda: public("a9a"), (0.1, 10)),
    "usps": (lambda: digits("usps", 1), (0.01, 1)),
    "mnist-5k": (lambda: digits("mnist-5k", 255), (0.01, 1)),
    "reuters": (lambda: public("reuters"), (0.1, 10)),
    "ndc-200000x10": (lambda: datasets.make_ndc(200_000), (0.01, 1)),
    "tall-50000x100": (lambda: gaussian(50_000, 100), (0.01, 1)),
    "wide-500x5000": (lambda: gaussian(500, 5_000), (1,)),
    "sparse-20000x50000": (lambda: documents(20_000, 50_000, 0.001), (1,)),
}
PEERS = {
    "LIBLINEAR": lambda C, tol: LinearSVC(loss="hinge", C=C, tol=tol, max_iter=10**9, random_state=0),
    "ReHLine": lambda C, tol: plq_Ridge_Classifier(loss={"name": "svm"}, C=C, tol=tol, max_iter=10**9),
}


def peers_optimum(X, y, C):
    """Mirroring every row holds the free intercept at 0, and a constant feature is then the penalised one."""
    rows = sp.hstack([X, np.ones((len(y), 1))]) if sp.issparse(X) else np.column_stack([X, np.ones(len(y))])
    mirrored = sp.vstack([rows, -rows]) if sp.issparse(X) else np.vstack([rows, -rows])
    return TwoNormSVM(C=C / 2, tol=1e-8).fit(mirrored, np.append(y, -y)).objective_


def report_fits(pipe, peer, X, y, C):
    """Send the time and the objective at each tolerance in turn."""
    for tol in TOLERANCES:
        seconds, fitted = timed(lambda: PEERS[peer](C, tol).fit(X, y), 0.03)  # noqa: B023
        w, b = fitted.coef_.ravel(), float(np.squeeze(fitted.intercept_))
        pipe.send((seconds, C * np.maximum(1 - y * (X @ w + b), 0).sum() + (w @ w + b**2) / 2))
    pipe.send((np.inf, np.inf))


def peer_seconds(peer, X, y, C, optimum, limit):
    """The time to each accuracy, at most `limit`. Neither peer has a time limit, so each runs in a process."""
    context, reached = get_context("fork"), {}
    ours, theirs = context.Pipe()
    process = context.Process(target=report_fits, args=(theirs, peer, X, y, C))
    process.start()
    while len(reached) < len(ACCURACIES) and ours.poll(limit + 0.1) and (fit := ours.recv())[0] < limit:
        reached = {accuracy: fit[0] for accuracy in ACCURACIES if fit[1] <= optimum * (1 + accuracy)} | reached
    process.kill()
    process.join()
    return [reached.get(accuracy, limit) for accuracy in ACCURACIES]


def our_seconds(X, y, C, accuracy):
    estimator = TwoNormSVM(C=C, tol=accuracy).fit(X, y)
    assert estimator.certificate_.status == "optimal"
    return timed(lambda: estimator.fit(X, y), 0.2)[0]


def main(names):
    warnings.simplefilter("ignore")
    ratios = {accuracy: [] for accuracy in ACCURACIES}
    header("Data", "C", "Accuracy", "mpsvm (s)", *(f"{peer} (s)" for peer in PEERS), "Ratio")
    for name in names or DATA:
        (X, y), prices = DATA[name][0](), DATA[name][1]
        X = X if sp.issparse(X) else np.ascontiguousarray(X)
        for C in prices:
            ours = [our_seconds(X, y, C, accuracy) for accuracy in ACCURACIES]
            limit, optimum = max(0.1, PATIENCE * max(ours)), peers_optimum(X, y, C)
            peers = [peer_seconds(peer, X, y, C, optimum, limit) for peer in PEERS]
            for accuracy, seconds, *theirs in zip(ACCURACIES, ours, *peers, strict=True):
                ratios[accuracy].append(min(theirs) / seconds)
                cells = [f"> {limit:.2g}" if spent == limit else spent for spent in theirs]
                row(name, f"{C:g}", f"{accuracy:g}", seconds, *cells, ratios[accuracy][-1])
    print()
    verdicts = []
    for accuracy, found in ratios.items():
        verdicts.append(verdict(f"accuracy {accuracy:g}, geometric mean", geometric_mean(found), 2))
        verdicts.append(verdict(f"accuracy {accuracy:g}, least ratio", min(found), 2))
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
