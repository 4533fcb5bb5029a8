"""Learn from a billion rows, one block at a time, with the incremental proximal SVM."""

import argparse
import time

from tqdm import trange

from mpsvm import ProximalSVM
from mpsvm.datasets import ndc_blocks


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=500)
    parser.add_argument("--rows", type=int, default=2_000_000, help="in each block")
    options = parser.parse_args(arguments)

    blocks = ndc_blocks(options.blocks + 1, options.rows, features=10)  # the last one is for the test
    clf, drawing, learning = ProximalSVM(C=1), 0.0, 0.0
    for index in trange(options.blocks, unit="block"):
        started = time.perf_counter()
        X, y = blocks[index]
        drawn = time.perf_counter()
        clf.partial_fit(X, y)
        drawing, learning = drawing + drawn - started, learning + time.perf_counter() - drawn

    print(f"{options.blocks * options.rows:,} rows of 10 features in {options.blocks} blocks, with C = 1 fixed\n")
    print(f"{'Accuracy on a fresh block, %':<32}{100 * clf.score(*blocks[-1]):>8.2f}")
    print(f"{'Seconds drawing the rows':<32}{drawing:>8.2f}")
    print(f"{'Seconds learning':<32}{learning:>8.2f}\n\n{clf.certificate_}\n")
    print(
        "The dissertation reports 90.79% in 2 h 26 min on a billion rows of its own NDC data. The clusters here\n"
        "are as wide as it takes to be about as hard, so the likeness of the accuracies is by design."
    )


if __name__ == "__main__":
    main()
