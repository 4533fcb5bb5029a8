"""A window on the plane of two features, in which every other feature has a fixed value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.utils import gen_batches

from mpsvm.arrays import Array, Matrix
from mpsvm.knowledge import Region
from mpsvm.matrices import to_dense
from mpsvm.plots.columns import deviations

FINEST, COARSEST = 300, 40  # points along a side of the grid
GRID_ENTRIES = 2e7
BATCH_ENTRIES = 2**22  # of the points, and of up to some hundreds of decision values at each
MARGIN = 0.05


@dataclass(frozen=True)
class Plane:
    """`at` is a point of the plane, and `limits` has a row (low, high) for each of the two `columns`."""

    columns: list[int]
    at: Array
    limits: Array

    @classmethod
    def chosen(cls, clf: Any, names: list[str], X: Matrix | None, features: Any, at: Any, limits: Any) -> Self:
        columns = _two_columns(clf, names, X, features)
        return cls(columns, _fixed_values(names, columns, X, at), _limits(X, columns, limits))

    @cached_property
    def grid(self) -> list[Array]:
        side = int(np.clip(np.sqrt(GRID_ENTRIES / len(self.at)), COARSEST, FINEST))
        return list(np.meshgrid(*(np.linspace(low, high, side) for low, high in self.limits)))

    def values(self, function: Callable[[Array], Array]) -> Array:
        """A function of whole points, on the grid."""
        pairs, parts = np.column_stack([axis.ravel() for axis in self.grid]), []
        for batch in gen_batches(len(pairs), max(1, BATCH_ENTRIES // (len(self.at) + 256))):
            points = np.tile(self.at, (len(pairs[batch]), 1))
            points[:, self.columns] = pairs[batch]
            parts.append(function(points))
        return np.concatenate(parts).reshape(*self.grid[0].shape, *parts[0].shape[1:])

    def polygon(self, region: Region) -> Array:
        """The corners of the part of the window that meets the region's linear conditions."""
        fixed = np.delete(np.arange(len(self.at)), self.columns)
        low = np.maximum(self.limits[:, 0], region.lower[self.columns])
        high = np.minimum(self.limits[:, 1], region.upper[self.columns])
        if (low > high).any() or ((self.at < region.lower) | (self.at > region.upper))[fixed].any():
            return np.empty((0, 2))
        corners = np.array([low, [high[0], low[1]], high, [low[0], high[1]]])
        for normal, bound in zip(
            region.B[:, self.columns], region.d - region.B[:, fixed] @ self.at[fixed], strict=True
        ):
            corners = _cut(corners, normal, bound)
        return corners


def _cut(corners: Array, normal: Array, bound: float) -> Array:
    """The part of a convex polygon in which normal·x <= bound (Sutherland and Hodgman)."""
    excess, kept = corners @ normal - bound, []
    excess[np.abs(excess) <= 1e-12 * (np.abs(corners) @ np.abs(normal))] = 0  # or rounding would empty an equation
    for i in range(len(corners)):
        if excess[i - 1] * excess[i] < 0:
            kept.append(corners[i] + (corners[i - 1] - corners[i]) * excess[i] / (excess[i] - excess[i - 1]))
        if excess[i] <= 0:
            kept.append(corners[i])
    return np.reshape(kept, (-1, 2))


def _column(feature: Any, names: list[str]) -> int:
    if isinstance(feature, int | np.integer) and 0 <= feature < len(names):
        return int(feature)
    if feature not in names:
        raise ValueError(f"There is no feature {feature!r}. Give a name, such as {names[0]!r}, or a column's number.")
    return names.index(feature)


def _two_columns(clf: Any, names: list[str], X: Matrix | None, features: Sequence[Any] | None) -> list[int]:
    if len(names) < 2:
        raise ValueError("A decision surface needs two features, and this classifier has one.")
    if features is not None:
        columns = [] if isinstance(features, str) else [_column(feature, names) for feature in features]
        if len(columns) != 2 or columns[0] == columns[1]:
            raise ValueError(f"features must be two different names or column numbers; got {features!r}.")
        return columns
    if len(names) == 2:
        return [0, 1]
    if X is None or not hasattr(clf, "coef_"):
        raise ValueError(f"Choose two of the {len(names)} features, as in features=({names[0]!r}, {names[1]!r}).")
    return sorted(np.argsort(-np.abs(clf.coef_).max(axis=0) * deviations(X), kind="stable")[:2].tolist())


def _fixed_values(names: list[str], columns: list[int], X: Matrix | None, at: Mapping[Any, float] | None) -> Array:
    if not (at is None or hasattr(at, "items")):
        raise TypeError(f"at must map features to values, as in {{{names[-1]!r}: 0}}; got {type(at).__name__}.")
    point = np.full(len(names), np.nan) if X is None else np.ravel(X.mean(axis=0))
    for feature, value in () if at is None else at.items():
        point[_column(feature, names)] = value
    point[columns] = 0
    if (unknown := np.flatnonzero(~np.isfinite(point))).size:
        raise ValueError(f"The feature {names[unknown[0]]!r} needs a value: give X, or at={{name: value}}.")
    return point


def _limits(X: Matrix | None, columns: list[int], limits: Any) -> Array:
    if limits is not None:
        given = np.asarray(limits, float)
        if given.shape != (2, 2) or not (np.isfinite(given).all() and (given[:, 0] < given[:, 1]).all()):
            raise ValueError(f"limits must be ((left, right), (bottom, top)), each rising; got {limits!r}.")
        return given
    if X is None:
        raise ValueError("Say where to draw: give X, or limits=((left, right), (bottom, top)).")
    points = to_dense(X[:, columns])
    low, high = points.min(axis=0), points.max(axis=0)
    room = MARGIN * np.where(high > low, high - low, 1 + np.abs(high))
    return np.column_stack([low - room, high + room])
