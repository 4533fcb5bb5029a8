"""A search's scores over its grid."""

import math
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from sklearn.utils.validation import check_is_fitted

from mpsvm.arrays import Array
from mpsvm.plots.style import axes_or_new, colour, label, open_frame

MOST_NUMBERED_SIDE, MOST_TICKS = 12, 15


def grid(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a search's mean held-out scores: a heat map over two parameters, or a curve over one.

    The search's choice is marked. Where more than two parameters vary, the two with the most values are the axes,
    and a cell has the best score over the others. A cell whose fits failed, or were not asked for, is grey.

    Parameters
    ----------
    search
        A fitted `WarmGridSearchCV` or `GridSearchCV`. With several metrics, the one drawn is that of `refit`.
    ax : Axes
        Where to draw. By default, a new figure of pyplot.
    """
    check_is_fitted(search, "cv_results_")
    metric = search.refit if search.multimetric_ else "score"
    if f"mean_test_{metric}" not in search.cv_results_:
        raise ValueError("This search has several metrics. Name the one to draw as its refit.")
    scores, candidates = search.cv_results_[f"mean_test_{metric}"], search.cv_results_["params"]
    varied = _varied(candidates)
    if not varied:
        raise ValueError("This search tried one candidate, so it has no grid to draw.")
    shown = sorted(sorted(varied, key=lambda name: -len(varied[name][0]))[:2])
    cells = tuple(varied[name][1] for name in shown)
    table = np.full([len(varied[name][0]) for name in shown], np.nan)
    np.fmax.at(table, cells, scores)
    best = [place[search.best_index_] for place in cells]

    ax = axes_or_new(ax, 6.4, 4.6 if len(shown) == 2 else 3.8)
    metric = search.scoring if isinstance(search.scoring, str) else "accuracy" if search.scoring is None else metric
    title = f"mean held-out {label(metric)}"
    if len(shown) == 2:
        _heat_map(ax, table, best, title)
    else:
        ax.plot(table, marker="o", markersize=4, color=colour(0), linestyle="-" if varied[shown[0]][2] else "none")
        ax.plot(best, table[best], marker="o", markersize=11, markerfacecolor="none", color=colour(1))
        ax.set_ylabel(title)
        open_frame(ax)
    for axis, name in zip((ax.xaxis, ax.yaxis), shown, strict=False):
        ticks, every = varied[name][0], math.ceil(len(varied[name][0]) / MOST_TICKS)
        axis.set_ticks(range(0, len(ticks), every), ticks[::every])
        axis.set_label_text(label(name))
    if others := [name for name in varied if name not in shown]:
        ax.set_title(f"Best over {label(', '.join(others), 60)}", fontsize="small")
    return ax


def _varied(candidates: list[dict[str, Any]]) -> dict[str, tuple[list[str], Array, bool]]:
    """For each parameter that varies: its values as ticks, each candidate's place among them, and if they rise."""
    varied = {}
    for name in sorted({name for candidate in candidates for name in candidate}):
        keys = [_key(candidate.get(name, "not set")) for candidate in candidates]
        numbers = sorted({key for key in keys if not isinstance(key, str)})
        words = list(dict.fromkeys(key for key in keys if isinstance(key, str)))
        places = {key: place for place, key in enumerate([*numbers, *words])}
        if len(places) > 1:
            ticks = [*_number_ticks(numbers), *(label(word, 20) for word in words)]
            varied[name] = ticks, np.array([places[key] for key in keys]), not words
    return varied


def _key(value: Any) -> Any:
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else str(value)


def _number_ticks(numbers: list[float]) -> list[str]:
    """Powers of 2 or of 10 are written so, if any would be long."""
    plain = [f"{number:.3g}" if number % 1 else f"{number:g}" for number in numbers]
    if any(len(text) > 4 for text in plain) and all(0 < number < math.inf for number in numbers):
        for base in 2, 10:
            powers = np.log(numbers) / np.log(base)
            if np.allclose(powers, powers.round(), rtol=0, atol=1e-9):
                return [f"${base}^{{{round(power)}}}$" for power in powers]
    return plain


def _heat_map(ax: Axes, table: Array, best: list[int], title: str) -> None:
    shades = colormaps["viridis"].with_extremes(bad="0.85")
    image = ax.imshow(table.T, origin="lower", aspect="auto", cmap=shades)
    ax.figure.colorbar(image, ax=ax, label=title)
    ax.add_patch(Rectangle((best[0] - 0.5, best[1] - 0.5), 1, 1, fill=False, color=colour(1), lw=2, clip_on=False))
    if max(table.shape) <= MOST_NUMBERED_SIDE:
        size = "x-small" if len(table) > 7 else "small"
        for i, j in np.argwhere(np.isfinite(table)):
            ink = "black" if np.asarray(image.norm(table[i, j])) > 0.55 else "white"
            ax.text(i, j, f"{table[i, j]:.3f}".removeprefix("0"), ha="center", va="center", color=ink, fontsize=size)
