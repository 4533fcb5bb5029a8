"""Every estimator beside its fastest peer, on six inputs: python -m tests.benchmarks.wide [ESTIMATOR|INPUT ...]

Each side runs in a forked process of its own, on Linux, so that its memory can be told apart and a slow peer cut off.
"""

import ctypes
import re
import sys
import warnings
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.benchmarks.contests import CONTESTS, INPUTS
from tests.benchmarks.timing import geometric_mean, header, row, timed, verdict

PATIENCE, LEAST_SECONDS = 5, 1.5  # a peer is cut off after this many times our time, or these seconds if that is more
OUR_SECONDS = 60
WARM_UP_ROWS = 60


class Run(NamedTuple):
    fit: float
    predict: float = np.nan
    megabytes: float = np.nan  # the most that the fit added to the process
    steps: int = 1
    status: str = "cut off"


def megabytes(kind):
    return int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def report(pipe, estimator, X, y):
    estimator.fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    pipe.send("started")
    first, _ = timed(lambda: estimator.fit(X, y), 0)
    pipe.send("fitted")
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    fit, _ = timed(lambda: estimator.fit(X, y), 0.2)
    peak = megabytes("VmHWM") - before
    predict = np.nan
    if hasattr(estimator, "predict"):
        predict = min(timed(lambda: estimator.predict(X), seconds)[0] for seconds in (0, 0.05))
    status = estimator.certificate_.status if hasattr(estimator, "certificate_") else ""
    pipe.send(Run(min(first, fit), predict, peak, int(np.max(getattr(estimator, "n_iter_", 1) or 1)), status))


def run(estimator, X, y, limit):
    """A fit that is cut off counts with the time that it had."""
    context = get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=report, args=(theirs, estimator, X, y))
    process.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() and ours.recv() if ours.poll(limit) else Run(limit)
    except EOFError:  # it failed, and has said why
        return Run(np.inf, status="failed")
    finally:
        process.kill()
        process.join()


def compare(contest, X, y):
    ours = run(contest.ours, X, y, OUR_SECONDS)
    limit, peers = max(LEAST_SECONDS, PATIENCE * min(ours.fit, OUR_SECONDS / PATIENCE)), {}
    for name, peer in contest.peers(contest.ours, ours.steps).items():
        peers[name] = run(peer, X, y, limit)
        limit = min(limit, 2 * peers[name].fit + 0.1)
    name = min(peers, key=lambda name: peers[name].fit)
    return ours, name, peers[name]._replace(predict=np.fmin.reduce([peer.predict for peer in peers.values()]))


def shown(number):
    return "" if np.isnan(number) else f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def main(names):
    warnings.simplefilter("ignore")
    header("Estimator", "Input", "Fit (ms)", "Ratio", "Predict (ms)", "Ratio", "MB", "Peer's MB", "Peer")
    fits, predictions = [], []
    for name in [name for name in names if name in CONTESTS] or CONTESTS:
        contest = CONTESTS[name]
        for form in [form for form in names if form in INPUTS] or INPUTS:
            X, y = INPUTS[form](contest.rows, contest.features, contest.classes)
            ours, peer, theirs = compare(contest, X, y)
            fits.append(theirs.fit / ours.fit)
            predictions.append(theirs.predict / ours.predict)
            assert ours.status in ("optimal", "local", "") or hasattr(contest.ours, "max_iter")
            ratio = "≥ " * (theirs.status == "cut off") + shown(fits[-1])
            times = shown(1000 * ours.fit), ratio, shown(1000 * ours.predict), shown(predictions[-1])
            row(name, form, *times, shown(np.ceil(ours.megabytes)), shown(np.ceil(theirs.megabytes)), peer)
    predictions = [ratio for ratio in predictions if np.isfinite(ratio)]
    print()
    return all(
        [
            verdict("fit, geometric mean of the ratios", geometric_mean(fits), 2),
            verdict("fit, least ratio", min(fits), 1),
            verdict("predict, geometric mean of the ratios", geometric_mean(predictions), 2),
            verdict("predict, least ratio", min(predictions, default=np.nan), 1),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
