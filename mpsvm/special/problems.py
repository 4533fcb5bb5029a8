"""The two-class problems of a fit, as a side and a weight for each class. No row is needed for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mpsvm.arrays import Array
from mpsvm.modelling.labels import check_two_classes
from mpsvm.modelling.training_set import class_weights
from mpsvm.multiclass import code_for


def weighs_classes_apart(estimator: Any) -> bool:
    return estimator.class_weight is not None or estimator.multiclass == "ovo" or getattr(estimator, "balance", False)


def class_factors(estimator: Any, classes: Array, totals: Array) -> Array:
    """What `class_weight` multiplies each class by, given the total of its rows' weights."""
    return class_weights(estimator.class_weight, classes, np.arange(len(classes)), totals)


@dataclass(frozen=True)
class Problems:
    """Each array has a row for every class of the rows, and `sides` and `factors` a column for each problem."""

    is_kept: Array  # a class of no weight is dropped
    class_weight: Array
    sides: Array
    factors: Array  # of the rows' weights

    @classmethod
    def of(cls, estimator: Any, classes: Array, totals: Array, keep_all: bool = False) -> Self:
        class_weight = class_factors(estimator, classes, totals)
        is_kept = (class_weight * totals > 0) | keep_all
        check_two_classes(classes[is_kept], "y has" if is_kept.all() else "The rows of positive weight have")
        code = code_for(int(is_kept.sum()), estimator.multiclass)
        sides = np.zeros((len(classes), code.shape[1]))
        sides[is_kept] = code
        factors = class_weight[:, None] * (sides != 0)
        if getattr(estimator, "balance", False):
            positive, negative = totals @ (factors * (sides > 0)), totals @ (factors * (sides < 0))
            own = np.where(sides > 0, positive, negative)
            factors = factors * (positive + negative) / 2 / np.where(own > 0, own, np.inf)
        return cls(is_kept, class_weight, sides, factors)

    @property
    def code(self) -> Array:
        return self.sides[self.is_kept].astype(int)

    def groups(self) -> Iterator[tuple[list[int], Array]]:
        """The problems that weigh the classes alike, and so share a matrix, with those weights."""
        alike: dict[bytes, list[int]] = {}
        for p, factor in enumerate(self.factors.T):
            alike.setdefault(factor.tobytes(), []).append(p)
        return ((members, self.factors[:, members[0]]) for members in alike.values())
