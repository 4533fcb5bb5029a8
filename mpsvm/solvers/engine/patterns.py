"""Recognise what modelling leaves in a matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mpsvm.arrays import Array
from mpsvm.solvers.entries import Entries


class AbsoluteValues(NamedTuple):
    """The row `above` is ``a_above * (size * w - t) <= 0``, and `below` is ``a_below * (-size * w - t) <= 0``."""

    t: Array
    w: Array
    above: Array
    below: Array
    a_above: Array
    a_below: Array
    size: Array


def absolute_values(entries: Entries, candidates: Array, pair_rows: Callable[[], Array]) -> AbsoluteValues | None:
    """The candidate columns t that two rows, and no others, hold up to a multiple of |w|. One for each w."""
    if not candidates.any():
        return None
    is_pair_row, floors = pair_rows(), entries[candidates[entries.column] & (entries.value < 0)]
    is_t = np.bincount(floors.column, minlength=len(candidates)) == 2
    is_t[floors.column[~is_pair_row[floors.row]]] = False
    floors, others = floors[is_t[floors.column]], entries[is_pair_row[entries.row] & ~is_t[entries.column]]
    other, slope = np.full(len(is_pair_row), -1), np.zeros(len(is_pair_row))
    other[others.row], slope[others.row] = others.column, others.value
    floors = floors[np.lexsort((-slope[floors.row], floors.column))]
    row, a = floors.row.reshape(-1, 2).T, -floors.value.reshape(-1, 2).T
    w, size = other[row], slope[row] / a
    mirrored = (w[0] == w[1]) & (size[0] == -size[1]) & (size[0] > 0)
    mirrored[mirrored] = one_of_each(w[0, mirrored], len(candidates))
    parts = floors.column[::2], w[0], *row, *a, size[0]
    return AbsoluteValues(*(part[mirrored] for part in parts)) if mirrored.any() else None


def one_of_each(index: Array, size: int) -> Array:
    """A mask that keeps one occurrence of each value."""
    position, holder = np.arange(len(index)), np.empty(size, int)
    holder[index] = position
    return holder[index] == position
