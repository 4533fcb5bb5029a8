"""One polyhedron of a rule, in the columns of a data set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mpsvm.knowledge.rule import Rule

_COORDINATES_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Region:
    """The set {x : lower <= x <= upper, Bx <= d}, to which `rule` gives the class `classes[label]`.

    The bounds hold the domain and every condition on a single feature, so a box has no rows in B.

    >>> from mpsvm.knowledge import Rule, resolve_rules
    >>> [region] = resolve_rules(Rule("a >= 4 and a + b <= 9", "R"), ["a", "b"], ["N", "R"], (0, None))
    >>> region.label, region.lower, region.B, region.d
    (1, array([4., 0.]), array([[1., 1.]]), array([9.]))
    >>> region.standardized(center=[2, 1], scale=[2, 1]).lower
    array([ 1., -1.])
    """

    rule: Rule
    label: int
    lower: np.ndarray
    upper: np.ndarray
    B: np.ndarray
    d: np.ndarray
    rule_index: int = 0  # the rule's place in its list, where it may occur twice

    @property
    def coupled(self) -> np.ndarray:
        """Which features occur in a row of B. Each of the others varies on its own."""
        return np.any(self.B, axis=0)

    def standardized(self, center: ArrayLike, scale: ArrayLike) -> Self:
        """The same set in the units z = (x - center) / scale, for a positive scale."""
        shift, unit = np.broadcast_to(center, self.lower.shape), np.asarray(scale)
        return replace(
            self,
            lower=(self.lower - shift) / unit,
            upper=(self.upper - shift) / unit,
            B=self.B * unit,
            d=self.d - self.B @ shift,
        )

    def cut(self, B: np.ndarray, d: np.ndarray) -> Self:
        """The part of this set in which Bx <= d."""
        return replace(self, B=np.vstack([self.B, B]), d=np.concatenate([self.d, d]))


def describe_point(point: np.ndarray, feature_names: Sequence[str]) -> str:
    """A point as a message shows it: in full if it is short, else by its first non-zero coordinates."""
    columns = np.arange(len(point)) if len(point) <= _COORDINATES_SHOWN else np.flatnonzero(point)
    parts = [f"{feature_names[j]} = {point[j] + 0.0:g}" for j in columns[:_COORDINATES_SHOWN]]
    if len(columns) > _COORDINATES_SHOWN:
        parts.append("...")
    elif len(columns) < len(point):
        parts.append("all else 0" if parts else "every feature = 0")
    return ", ".join(parts)
