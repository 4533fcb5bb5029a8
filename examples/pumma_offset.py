"""PUMMA against ROMMA and ALMA on Ishibashi, Hatano and Takeda's artificial data, as the plane leaves the origin."""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.stats import binom

from mpsvm import ALMA, PUMMA, ROMMA, MaxMarginSVM

FEATURES, RELEVANT = 100, 16


def draw(rows, offset, rng):
    """Rows of ±1, uniform within each class. The label is the sign of the first 16 features' sum plus the offset."""
    y, counts = np.repeat([-1, 1], rows), np.arange(RELEVANT + 1)
    X = rng.choice([-1.0, 1.0], (2 * rows, FEATURES))
    for label in -1, 1:
        chances = binom.pmf(counts, RELEVANT, 0.5) * (np.sign(2 * counts - RELEVANT + offset) == label)
        ones = rng.choice(counts, (rows, 1), p=chances / chances.sum())
        X[y == label, :RELEVANT] = rng.permuted(np.where(np.arange(RELEVANT) < ones, 1, -1), axis=1)
    return X, y


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500, help="of each class")
    parser.add_argument("--delta", type=float, default=0.1)
    options = parser.parse_args(arguments)

    shared, totals, curves = {"C": np.inf, "delta": options.delta}, {}, {}
    for p in 2, 2 * np.log(FEATURES):
        learners = [PUMMA(p=p, **shared), *([ROMMA(**shared)] if p == 2 else []), ALMA(p=p, **shared)]
        for offset in 1, 9, 15:
            X, y = draw(options.rows, offset, np.random.default_rng(0))
            best = MaxMarginSVM(p=p, C=np.inf).fit(X, y).margin_
            for clf in learners:
                clf.fit(X[[0, -1]], y[[0, -1]])  # compiles
                start, name = time.perf_counter(), (f"p = {p:.3g}", type(clf).__name__)
                clf.fit(X, y)
                seconds = time.perf_counter() - start
                totals[*name, offset] = clf.n_updates_, round(seconds, 3), round(100 * clf.margin_ / best, 1)
                updates, margins = clf.history_.T
                reached = {share: updates[margins >= share / 100 * best] for share in (0, 25, 50, 75, 85)}
                curves[name] = {f"{share}%": int(at[0]) if len(at) else "-" for share, at in reached.items()}
    print(f"Time against offset, with delta = {options.delta}\n")
    table = pd.DataFrame(totals.values(), pd.MultiIndex.from_tuples(totals), ["updates", "seconds", "% of best margin"])
    print(table.sort_index().to_string(sparsify=False))
    print("\nMargin against updates at offset 15: the updates after which each share of the best margin was seen\n")
    print(pd.DataFrame.from_dict(curves, orient="index").to_string())


if __name__ == "__main__":
    main()
