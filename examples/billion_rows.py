"""Learn from a billion rows, one block at a time, with the incremental proximal SVM."""

import time

from common import Table, accuracy, main
from tqdm import trange

from mpsvm import ProximalSVM
from mpsvm.datasets import ndc_blocks

QUICK = {"blocks": 20, "rows": 500_000}
DISSERTATION = {"rows": 10**9, "accuracy %": 90.79, "seconds in all": (2 * 60 + 26) * 60}


def run(blocks=500, rows=2_000_000):
    """rows: in each block."""
    stream = ndc_blocks(blocks + 1, rows, features=10)  # the last block is for the test
    clf, learning, start = ProximalSVM(C=1), 0.0, time.perf_counter()
    for index in trange(blocks, unit="block", disable=None):
        X, y = stream[index]
        drawn = time.perf_counter()
        clf.partial_fit(X, y)
        learning += time.perf_counter() - drawn
    seconds = {"seconds in all": time.perf_counter() - start, "seconds learning": learning}

    here = {"rows": blocks * rows, "accuracy %": accuracy(clf, *stream[-1]), **seconds}
    caption = (
        f"NDC rows of 10 features in {blocks} blocks, tested on a fresh block, with a fixed parameter: C = 1. The fit "
        f"is {clf.certificate_.status}. The time that is not learning goes to drawing the rows. The clusters are as "
        "wide as it takes to be about as hard as the dissertation's, so the likeness of the accuracies is by design."
    )
    return {"accuracy": Table({"here": here, "dissertation": DISSERTATION}, ["source"], caption, 2)}


if __name__ == "__main__":
    main(run, QUICK)
