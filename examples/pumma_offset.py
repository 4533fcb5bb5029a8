"""PUMMA against ROMMA and ALMA on Ishibashi, Hatano and Takeda's artificial data, as the plane leaves the origin."""

import numpy as np
from common import Table, main, timed_fit
from matplotlib.figure import Figure
from scipy.stats import binom

from mpsvm import ALMA, PUMMA, ROMMA, MaxMarginSVM

QUICK = {"rows": 100, "delta": 0.3}
FEATURES, RELEVANT, OFFSETS = 100, 16, [1, 9, 15]
NORMS = {"p = 2": 2, "p = 2 ln n": 2 * np.log(FEATURES)}
COLOURS = {"PUMMA": "C0", "ROMMA": "C2", "ALMA": "C1"}


def generate(rows, offset, rng):
    """Rows of ±1, uniform within each class. The label is the sign of the first 16 features' sum plus the offset."""
    y, counts = np.repeat([-1, 1], rows), np.arange(RELEVANT + 1)
    X = rng.choice([-1.0, 1.0], (2 * rows, FEATURES))
    for label in -1, 1:
        chances = binom.pmf(counts, RELEVANT, 0.5) * (np.sign(2 * counts - RELEVANT + offset) == label)
        ones = rng.choice(counts, (rows, 1), p=chances / chances.sum())
        X[y == label, :RELEVANT] = rng.permuted(np.where(np.arange(RELEVANT) < ones, 1, -1), axis=1)
    return X, y


def run(rows=500, delta=0.1):
    """rows: of each class. delta: the share of the margin that a learner may give up."""
    results, curves = {}, {}
    for norm, p in NORMS.items():
        shared = {"C": np.inf, "delta": delta}
        learners = [PUMMA(p=p, **shared), *([ROMMA(**shared)] if p == 2 else []), ALMA(p=p, **shared)]
        for offset in OFFSETS:
            X, y = generate(rows, offset, np.random.default_rng(0))
            best = MaxMarginSVM(p=p, C=np.inf).fit(X, y).margin_
            for clf in learners:
                name, seconds = type(clf).__name__, timed_fit(clf, X, y)
                share = 100 * clf.margin_ / best
                results[norm, offset, name] = {"updates": clf.n_updates_, "% of best margin": share, "seconds": seconds}
                curves[norm, name] = clf.history_ * [1, 100 / best]  # the last offset's stays
    caption = f"{rows} rows of each class in n = {FEATURES} features, with fixed parameters: C = inf, delta = {delta}."
    table = Table(results, ["norm", "offset", "learner"], caption, 1, {"seconds": ".3f"})
    return {"updates": table, "pumma_offset": draw(curves, results)}


def draw(curves, results):
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = dict(zip(NORMS, figure.subplots(2, 2, sharey="row").T, strict=True))
    for (norm, name), curve in curves.items():
        (margins, times), style = panels[norm], {"color": COLOURS[name], "label": name}
        margins.semilogx(*curve.T, **style)
        margins.set(title=f"{norm}, offset {OFFSETS[-1]}", xlabel="updates", ylabel="% of best margin", ylim=(0, 100))
        times.semilogy(OFFSETS, [results[norm, offset, name]["seconds"] for offset in OFFSETS], "o-", **style)
        times.set(title=norm, xlabel="offset", ylabel="seconds", xticks=OFFSETS)
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    main(run, QUICK)
