"""Centre and scale the features inside a fit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp

from mpsvm.arrays import Array, Matrix
from mpsvm.matrices import column_sum_squares, large_offsets, minus_row, scale_columns, to_dense

if TYPE_CHECKING:
    from mpsvm.modelling.model import Model

CHEAP_ENTRIES = 2**18


def moments(X: Matrix, weight: Array) -> tuple[Array, Array]:
    """Each column's weighted mean and variance."""
    share, offsets = weight / weight.sum(), large_offsets(X)
    X = minus_row(X, offsets)
    mean = share @ X
    variance = column_sum_squares(X, share) - mean**2
    return mean + offsets, np.where(variance > 1e-28 * offsets**2 + 1e-13 * mean**2, variance, 0)


@dataclass(frozen=True)
class Standardizer:
    """Maps x to ``(x - mean) / scale``.

    Centring would fill a sparse matrix, so there only `shift` is subtracted: the means of the columns that
    are full already. `remainder` is what that leaves out, in the new units.
    """

    mean: Array
    scale: Array
    shift: Array

    @classmethod
    def fitted_to(cls, X: Matrix, weight: Array) -> Self:
        mean, variance = moments(X, weight)
        shift = np.where(large_offsets(X) != 0, mean, 0) if sp.issparse(X) else mean
        return cls(mean, np.where(variance > 0, np.sqrt(variance), 1), shift)

    @classmethod
    def identity(cls, columns: int) -> Self:
        return cls(np.zeros(columns), np.ones(columns), np.zeros(columns))

    @property
    def remainder(self) -> Array:
        return (self.mean - self.shift) / self.scale

    def up_to_remainder(self, X: Matrix) -> Matrix:
        X = minus_row(X, self.shift)
        return X if (self.scale == 1).all() else scale_columns(X, 1 / self.scale)

    def exactly(self, X: Matrix) -> Matrix:
        X = self.up_to_remainder(X)
        return to_dense(X) - self.remainder if self.remainder.any() else X

    def formulate(self, build: Callable[[Callable[[Matrix], Matrix]], "Model"], rows: Matrix) -> "Model":
        """The model of the standardised `rows`, where `build(transform)` is that of the transformed ones.

        Sparse data stays sparse if the model's intercept can take up the remainder. That is tried on as many
        columns as can be filled cheaply, the fullest first.
        """
        model = build(self.up_to_remainder)
        if not self.remainder.any():
            return model
        affordable = max(1, max(rows.size, CHEAP_ENTRIES) // rows.shape[0])
        nudge = self.remainder
        nudge[np.argsort(-np.abs(nudge))[affordable:]] = 0
        if _agree(model, build(lambda X: minus_row(self.up_to_remainder(X), nudge)), nudge):
            return replace(model, b=model.b + self.remainder @ model.w)
        return build(self.exactly)


def _agree(model: "Model", shifted: "Model", nudge: Array) -> bool:
    """Whether, at a random point, subtracting `nudge` from the data just moves the intercept."""
    import cvxpy as cp  # a saved model standardises without CVXPY

    ours, theirs = model.variables(), shifted.variables()
    is_free = isinstance(shifted.b, cp.Variable) and not any(shifted.b.attributes.values())
    if not is_free or [v.shape for v in ours] != [v.shape for v in theirs]:
        return False
    rng = np.random.default_rng(0)
    for variable, twin in zip(ours, theirs, strict=True):
        variable.save_value(value := rng.uniform(0, 1, variable.shape) / np.sqrt(max(1, variable.size)))
        twin.save_value(value)
    shifted.b.save_value(model.b.value + nudge @ model.w.value)

    def values(of: "Model") -> Array:
        sides = [side for constraint in of.constraints.values() for side in constraint.args]
        return np.concatenate([value for part in [*of.terms.values(), *sides] for value in _values(part)])

    with np.errstate(all="ignore"):
        before, after = values(model), values(shifted)
    for variable in ours:
        variable.save_value(None)
    return before.shape == after.shape and np.allclose(before, after, rtol=1e-10, atol=1e-10, equal_nan=True)


def _values(expression: Any) -> Iterator[Array]:
    """Its value, and those of its parts down to the affine ones: an atom such as `pos` can hide a change."""
    value = expression.value
    yield np.asarray(value.data if sp.issparse(value) else value, float).ravel()
    if not expression.is_affine():
        for argument in expression.args:
            yield from _values(argument)
