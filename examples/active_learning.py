"""Active against random selection on banana: the test error for each number of labels bought."""

import argparse

import numpy as np
import pandas as pd

from mpsvm import LASVM, KernelSVM, datasets

SHARED, BATCH = {"C": 316, "gamma": 0.5}, 10


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4000, help="of 5,300; the others are the test set")
    rows = parser.parse_args(arguments).rows

    banana = datasets.load("banana")
    X, y, X_test, y_test = banana.data[:rows], banana.target[:rows], banana.data[rows:], banana.target[rows:]

    def error(clf):
        return round(100 * (1 - clf.score(X_test, y_test)), 2)

    # With a real pool, only the labels y[bought] would ever exist.
    clf, pool, results = LASVM(**SHARED).partial_fit(X[:100], y[:100]), np.arange(100, rows), {}
    for labels in range(100 + BATCH, rows * 2 // 5 + 1, BATCH):
        bought = pool[clf.query(X[pool], BATCH)]
        clf.partial_fit(X[bought], y[bought])
        pool = np.setdiff1d(pool, bought)
        if labels % 200 == 0:
            results[labels] = {"query": error(clf), "random": error(LASVM(**SHARED).fit(X[:labels], y[:labels]))}
    print("Test error (%) against labels, with fixed parameters: C = 316, gamma = 0.5\n")
    print(pd.DataFrame.from_dict(results, orient="index").to_string())

    active = LASVM(selection="active", **SHARED).fit(X, y)
    print(f"\nselection='active' stops at {len(active.queried_)} labels: {error(active)}")
    print(f"KernelSVM on all {rows} labels: {error(KernelSVM(**SHARED).fit(X, y))}")


if __name__ == "__main__":
    main()
