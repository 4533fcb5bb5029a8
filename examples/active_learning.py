"""Active against random selection on banana: the test error for each number of labels bought."""

import numpy as np
from common import Table, accuracy, banana_split, main

from mpsvm import LASVM, KernelSVM

QUICK = {"rows": 2000}
SHARED, BATCH = {"C": 316, "gamma": 0.5}, 10


def run(rows=4000):
    """rows: in the pool of unlabelled rows."""
    X, y, X_test, y_test = banana_split(rows)

    def error(clf):
        return 100 - accuracy(clf, X_test, y_test)

    # With a real pool, only the labels y[bought] would ever exist.
    clf, pool, curve = LASVM(**SHARED).partial_fit(X[:100], y[:100]), np.arange(100, len(y)), {}
    for labels in range(100 + BATCH, max(200, len(y) * 2 // 5) + 1, BATCH):
        bought = pool[clf.query(X[pool], BATCH)]
        clf.partial_fit(X[bought], y[bought])
        pool = np.setdiff1d(pool, bought)
        if labels % 200 == 0:
            curve[labels] = {"by query": error(clf), "at random": error(LASVM(**SHARED).fit(X[:labels], y[:labels]))}

    active = LASVM(selection="active", **SHARED).fit(X, y)
    ends = {
        "LASVM, active selection": {"labels": len(active.queried_), "test error %": error(active)},
        "KernelSVM": {"labels": len(y), "test error %": error(KernelSVM(**SHARED).fit(X, y))},
    }
    protocol = f"Banana, a pool of {len(y):,} rows, with fixed parameters: C = 316, gamma = 0.5."
    return {
        "curve": Table(curve, ["labels"], f"LASVM's test error in % against the labels bought. {protocol}", 2),
        "stopping": Table(ends, ["method"], f"Where active selection stops by itself. {protocol}", 2),
    }


if __name__ == "__main__":
    main(run, QUICK)
