"""The form in which the engine sees an LP or a separable QP: a sum of hinges, with no slack variables."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from mpsvm.arrays import Array, Matrix
from mpsvm.matrices import submatrix

TOLERANCE = 1e-9
# With no more weights than this, all of them take part from the start.
FEW_WEIGHTS = 300


@dataclass(frozen=True)
class HingeProgram:
    """Minimise over x, with ``r = matrix @ x - rhs``::

        offset + sum(max(low * r, high * r)) + sum(max(column_low * x, column_high * x) + curvature * x**2 / 2)

    A row's two slopes bound its multiplier u: (0, C) is a hinge loss, (0, inf) an inequality and (-inf, inf)
    an equation. A column's slopes bound its ``g = -matrix.T @ u - curvature * x``: (-1, 1) is a 1-norm,
    (c, c) a linear cost and (-inf, c) a cost with ``x >= 0``. At the optimum a multiplier is strictly between
    its slopes only if its r, or its x, is at the kink: zero.
    """

    matrix: Matrix
    rhs: Array
    low: Array
    high: Array
    column_low: Array
    column_high: Array
    curvature: Array
    offset: float
    is_data: Array  # the rows that hold a data point, of which a sample says much about the rest
    is_weight: Array  # the columns that multiply the data, of which few may be needed
    typical_residual: float = 2.0  # a guess; the interior-point method is slow to grow from too small a start

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def is_linear(self) -> bool:
        return not self.curvature.any()

    @property
    def typical_slope(self) -> float:
        """A guess at the size of the multipliers."""
        slopes = np.abs(np.concatenate([self.column_low, self.column_high, self.curvature]))
        for sizes in self.high - self.low, self.column_high - self.column_low, slopes:
            if len(sizes := sizes[(sizes > 0) & (sizes < np.inf)]):
                return float(sizes.mean())
        return 1.0

    def residuals(self, x: Array) -> Array:
        return self.matrix @ x - self.rhs

    def column_multipliers(self, x: Array, u: Array) -> Array:
        return -(self.matrix.T @ u) - self.curvature * x

    def dual_objective(self, x: Array, u: Array) -> float:
        return float(self.offset - self.rhs @ u - self.curvature @ x**2 / 2)

    def row_violations(self, x: Array, u: Array) -> Array:
        """How far each row is on the side of its kink that its multiplier does not allow."""
        r = self.residuals(x)
        return np.where(r > 0, r * (u < self.high), -r * (u > self.low))

    def column_violations(self, x: Array, u: Array) -> Array:
        """For columns at zero, the rate at which moving each one would lower the objective, if positive."""
        g = self.column_multipliers(x, u)
        return np.maximum(g - self.column_high, self.column_low - g)

    def rows_touching(self, columns: Array) -> Array:
        if not sp.issparse(self.matrix):
            return np.ones(self.shape[0], bool)
        pattern = np.random.default_rng(0).uniform(1, 2, len(columns))  # so that no entries cancel
        return self.matrix @ (pattern * columns) != 0

    def restricted(self, rows: Array, columns: Array, u: Array) -> Self:
        """The program with the other columns held at zero and the other rows' multipliers held at `u`."""
        held = np.where(rows, 0, u)
        cost = (self.matrix.T @ held)[columns] if held.any() else 0
        return replace(
            self,
            matrix=submatrix(self.matrix, rows, columns),
            rhs=self.rhs[rows],
            low=self.low[rows],
            high=self.high[rows],
            column_low=self.column_low[columns] + cost,
            column_high=self.column_high[columns] + cost,
            curvature=self.curvature[columns],
            offset=self.offset - self.rhs @ held,
            is_data=self.is_data[rows],
            is_weight=self.is_weight[columns],
        )

    def slopes_at(self, x: Array) -> Array:
        """The multipliers that x suggests: each row's slope on its side of the kink, or the finite one."""
        r = self.residuals(x)
        slope = np.where(r > 0, self.high, self.low)
        return np.where(np.isfinite(slope) & (r != 0), slope, np.clip(0, self.low, self.high))


@dataclass(frozen=True)
class Point:
    """Variables and multipliers, with each row's and column's firmness.

    Firmness says how surely a multiplier is at one of its slopes: it is above 1 if so, and falls towards 0
    for the rows and columns that sit at their kinks.
    """

    x: Array
    u: Array
    row_firmness: Array
    column_firmness: Array

    def restricted(self, rows: Array, columns: Array) -> Self:
        return type(self)(self.x[columns], self.u[rows], self.row_firmness[rows], self.column_firmness[columns])

    def snapped(self, program: HingeProgram) -> Self:
        """This point with each firm row's multiplier exactly at its nearer slope."""
        nearer = np.where(self.u - program.low <= program.high - self.u, program.low, program.high)
        return replace(self, u=np.where((self.row_firmness > 1) & np.isfinite(nearer), nearer, self.u))

    def updated(self, rows: Array, columns: Array, part: Self) -> Self:
        """This point with the solution of a restricted program written in."""
        x, u = np.zeros_like(self.x), self.u.copy()
        row_firmness, column_firmness = np.full(len(u), np.inf), np.zeros(len(x))
        x[columns], column_firmness[columns] = part.x, part.column_firmness
        u[rows], row_firmness[rows] = part.u, part.row_firmness
        return type(self)(x, u, row_firmness, column_firmness)

    @classmethod
    def at(cls, program: HingeProgram, x: Array) -> Self:
        return cls(x, program.slopes_at(x), np.full(program.shape[0], np.inf), np.zeros(len(x)))

    @classmethod
    def estimated(cls, program: HingeProgram, x: Array, u: Array) -> Self:
        """From any solver's x and u: firmness is a residual over its multiplier's distance from a slope."""
        unit, g = program.typical_slope, program.column_multipliers(x, u)

        def firmness(residual: Array, multiplier: Array, low: Array, high: Array) -> Array:
            room = np.clip(np.minimum(multiplier - low, high - multiplier) / unit, 1e-12, 1)
            return np.where(low == high, np.inf, np.abs(residual) / room)

        rows = firmness(program.residuals(x), u, program.low, program.high)
        columns = firmness(x, g, program.column_low, program.column_high)
        return cls(x, np.clip(u, program.low, program.high), rows, columns)


def smallest(scores: Array, count: int) -> Array:
    """A mask of the `count` smallest scores."""
    if count >= len(scores):
        return np.ones(len(scores), bool)
    mask = np.zeros(len(scores), bool)
    mask[np.argpartition(scores, count)[:count]] = True
    return mask


def newcomers(violations: Array, violated: Array, count: int, spare: int = 0) -> Array:
    """A mask of up to `count` of the worst. They tend to be near copies of each other, so some others join them."""
    chosen = smallest(-violations, min(count, 2 * int(violated.sum()) + spare))
    others = np.flatnonzero(violated & ~chosen)
    chosen[others[:: 2 * len(others) // count + 1]] = True
    return chosen
