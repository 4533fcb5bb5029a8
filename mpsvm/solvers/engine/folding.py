"""Presolve: fold a program's slacks, bounds and absolute values into hinges, and unfold its solution.

Each step reads the matrix alone, so it does not matter whether the model said ``cp.pos``, ``cp.abs`` or
declared its own slacks. Rows and columns keep their numbers until the end; a step leaves a function that
undoes it on a solution.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mpsvm.arrays import Array
from mpsvm.solvers.engine.hinge_program import FEW_WEIGHTS, HingeProgram
from mpsvm.solvers.engine.patterns import absolute_values, one_of_each
from mpsvm.solvers.entries import Entries, FactoredMatrix
from mpsvm.solvers.program import Program, SolverFailure

ROUNDS = 10  # two for each level of a nested loss


@dataclass
class _Solution:
    """In the letters of `HingeProgram`."""

    x: Array
    g: Array
    r: Array
    u: Array


class Folding:
    """`program` as the smaller `hinge_program`, which shares an `earlier` folding's matrix if it comes out the same."""

    def __init__(self, program: Program, earlier: "Folding | None" = None) -> None:
        rows, columns = program.matrix.shape
        self._matrix, self._rhs, self._offset = program.matrix, program.rhs.copy(), program.offset
        self._low, self._high = np.zeros(rows), np.full(rows, np.inf)
        self._low[: program.cones.zero] = -np.inf
        self._column_low, self._column_high = program.cost.copy(), program.cost.copy()
        self._curvature = program.quadratic.times(np.ones(columns), columns)
        self._rows, self._columns = np.ones(rows, bool), np.ones(columns, bool)
        self._is_auxiliary = self._curvature == 0
        self._is_auxiliary[program.matrix.inputs.column] = False
        self._undo: list[Callable[[_Solution], None]] = []

        for _ in range(ROUNDS):
            self._fold_bounds()
            if not (self._fold_slacks() or self._forget_implied_signs() or self._substitute_maxima()):
                break
        weights = program.matrix.data.shape[1]
        if weights > min(FEW_WEIGHTS, program.matrix.data.shape[0]):
            self._split_absolute_values()
        self.hinge_program = self._what_is_left(earlier)

    def fold(self, x: Array, u: Array) -> tuple[Array, Array]:
        """A start for the hinge program. The few variables that a step rewrote keep their old values."""
        return x[self._columns], u[self._rows]

    def unfold(self, x: Array, u: Array) -> tuple[Array, Array]:
        """The original program's variables and multipliers."""
        folded, (rows, columns) = self.hinge_program, self._matrix.shape
        whole = _Solution(np.zeros(columns), np.zeros(columns), np.zeros(rows), np.zeros(rows))
        whole.x[self._columns], whole.g[self._columns] = x, folded.column_multipliers(x, u)
        whole.r[self._rows], whole.u[self._rows] = folded.residuals(x), u
        for undo in reversed(self._undo):
            undo(whole)
        return whole.x, whole.u

    def _fold_bounds(self) -> None:
        """A row that holds one variable and bends at zero becomes a part of that variable's own hinge."""
        direct = self._matrix.direct
        is_bound = ((self._row_lengths() == 1) & (self._rhs == 0))[direct.row]
        if not is_bound.any():
            return
        bounds = direct[is_bound]
        self._matrix = replace(self._matrix, direct=direct[~is_bound])
        self._rows[bounds.row] = False
        while len(bounds):
            first = one_of_each(bounds.column, len(self._columns))
            self._add_to_columns(bounds[first])
            bounds = bounds[~first]

    def _add_to_columns(self, bounds: Entries) -> None:
        i, j, a = bounds.row, bounds.column, bounds.value
        own, added = self._column_slopes(j), _scaled(self._low[i], self._high[i], a)
        self._column_low[j], self._column_high[j] = own[0] + added[0], own[1] + added[1]

        def undo(s: _Solution) -> None:
            share = _share(s.g[j], own, added)
            s.g[j] -= share
            s.u[i], s.r[i] = share / a, a * s.x[j]

        self._undo.append(undo)

    def _fold_slacks(self) -> bool:
        """A variable that stands in one row becomes a pair of bounds on that row's multiplier."""
        direct = self._matrix.direct
        is_slack = (self._is_auxiliary & (self._column_lengths() == 1))[direct.column]
        if not is_slack.any():
            return False
        is_slack[is_slack] = one_of_each(direct.row[is_slack], len(self._rows))
        slacks = direct[is_slack]
        i, j, a = slacks.row, slacks.column, slacks.value
        low, high = _scaled(*self._column_slopes(j), -1 / a)
        takes_deficit, takes_excess = low > self._low[i], high < self._high[i]
        self._low[i], self._high[i] = np.maximum(low, self._low[i]), np.minimum(high, self._high[i])
        if (self._low[i] > self._high[i]).any():
            raise SolverFailure("a slack variable can lower the objective without limit")
        self._matrix = replace(self._matrix, direct=direct[~is_slack])
        self._columns[j] = False

        def undo(s: _Solution) -> None:
            r = s.r[i]
            taken = r * np.where(r > 0, takes_excess, takes_deficit)
            s.x[j], s.g[j], s.r[i] = -taken / a, -a * s.u[i], r - taken

        self._undo.append(undo)
        return True

    def _forget_implied_signs(self) -> bool:
        """A variable that is held above |w| is never negative, so its hinges at or below zero are plain costs."""
        direct, columns = self._matrix.direct, len(self._columns)
        is_low_hinge = (self._row_lengths() == 1)[direct.row] & (self._rhs[direct.row] * direct.value < 0)
        hinges = direct[is_low_hinge]
        is_bent = (self._column_low < self._column_high) | (np.bincount(hinges.column, minlength=columns) > 0)
        if not (
            found := absolute_values(
                direct[~is_low_hinge], self._is_auxiliary & self._columns & is_bent, self._is_pair_row
            )
        ):
            return False
        hinges = hinges[np.isin(hinges.column, found.t)]
        i, j, a = hinges.row, hinges.column, hinges.value
        slope, rhs = np.where(a > 0, self._high[i], self._low[i]), self._rhs[i]
        cost = np.bincount(j, a * slope, columns)
        if not np.isfinite((cost + self._column_high)[found.t]).all():
            return False
        self._column_high += cost
        self._column_low[found.t] = self._column_high[found.t]
        self._offset -= float(slope @ rhs)
        self._rows[i] = False
        self._matrix = replace(self._matrix, direct=direct[self._rows[direct.row]])

        def undo(s: _Solution) -> None:
            s.u[i], s.r[i] = slope, a * s.x[j] - rhs
            s.g -= cost

        self._undo.append(undo)
        return True

    def _substitute_maxima(self) -> bool:
        """For t >= e and t >= f, write t as f + slack: the second row turns into the slack's bound."""
        matrix, rows = self._matrix, len(self._rows)
        is_free = self._is_auxiliary & (self._column_low == self._column_high)
        twice = matrix.direct[(is_free & (self._column_lengths() == 2))[matrix.direct.column]]
        if not len(twice):
            return False
        twice = twice[np.lexsort((self._row_lengths()[twice.row], twice.column))]
        unshared = np.flatnonzero(one_of_each(twice.row, rows).reshape(-1, 2).all(axis=1))
        short, long = twice[2 * unshared], twice[2 * unshared + 1]
        k, t, a, cost = short.row, short.column, short.value, self._column_low[short.column]

        factor, partner, variable = np.zeros(rows), np.zeros(rows, int), np.full(rows, -1)
        factor[k], partner[k], variable[k] = -long.value / a, long.row, t

        def split(entries: Entries, moves: Array) -> tuple[Entries, Entries]:
            """The rest of each short row, and the entries after it is subtracted from its partner."""
            rest, kept = entries[moves], entries[~moves]
            if not len(rest):
                return rest, kept
            changes = np.bincount(long.row, minlength=rows)[kept.row] > 0
            moved = Entries(partner[rest.row], rest.column, rest.value * factor[rest.row])
            return rest, kept[~changes] + (kept[changes] + moved).merged()

        owner = variable[matrix.direct.row]
        rest_direct, direct = split(matrix.direct, (owner >= 0) & (owner != matrix.direct.column))
        rest_outputs, outputs = split(matrix.outputs, variable[matrix.outputs.row] >= 0)
        rest, rhs = replace(matrix, direct=rest_direct, outputs=rest_outputs), self._rhs[k]
        self._matrix = replace(matrix, direct=direct, outputs=outputs)
        self._rhs[long.row] += factor[k] * rhs
        self._rhs[k] = 0
        self._offset += float((cost / a) @ rhs)
        extra_cost = rest.transposed_times(np.bincount(k, -cost / a, rows))
        self._column_low += extra_cost
        self._column_high += extra_cost

        def undo(s: _Solution) -> None:
            s.x[t] += (rhs - rest.times(s.x)[k]) / a
            s.g -= extra_cost

        self._undo.append(undo)
        return len(t) > 0

    def _split_absolute_values(self) -> None:
        """Where t >= |w| is wanted small in other rows too, write w as p - q and t as p + q, with p, q >= 0.

        Both parts can then be left out of a working set, and priced, like any other column.
        """
        matrix, direct, columns = self._matrix, self._matrix.direct, len(self._columns)
        is_wanted_small = self._is_auxiliary & self._columns & (self._column_low == self._column_high)
        is_wanted_small &= self._column_low >= 0
        is_wanted_small[direct.column[self._low[direct.row] < 0]] = False
        if not (found := absolute_values(direct, is_wanted_small, self._is_pair_row)):
            return
        t, w, above, below, a_above, a_below, size = (part[self._curvature[found.w] == 0] for part in found)
        own, price = self._column_slopes(w), self._column_high[t]
        self._rows[above], self._rows[below] = False, False
        direct = direct[self._rows[direct.row]]
        partner, t_size = np.full(columns, -1), np.zeros(columns)
        partner[t], partner[w], t_size[t] = w, t, size
        of_t = direct[t_size[direct.column] > 0]
        of_t = replace(of_t, value=of_t.value * t_size[of_t.column])

        def with_negatives(entries: Entries) -> Entries:
            of_w = entries[partner[entries.column] >= 0]
            return entries + Entries(of_w.row, partner[of_w.column], -of_w.value)

        both_parts = of_t + replace(of_t, column=partner[of_t.column])
        direct = (with_negatives(direct[t_size[direct.column] == 0]) + both_parts).merged()
        self._matrix = replace(matrix, direct=direct, inputs=with_negatives(matrix.inputs))
        self._column_high[w], self._column_high[t] = own[1] + price * size, price * size - own[0]
        self._column_low[w] = self._column_low[t] = -np.inf

        def undo(s: _Solution) -> None:
            pressure = of_t.transposed_times(s.u, columns)[t]
            reach = price * size + pressure
            g = s.g[w] + pressure
            share = _share(g, own, (-reach, reach))
            s.x[w] -= s.x[t]
            s.x[t] = size * np.abs(s.x[w])
            s.g[w], s.g[t] = g - share, price
            s.u[above], s.u[below] = (reach + share) / (2 * a_above * size), (reach - share) / (2 * a_below * size)
            s.r[above], s.r[below] = a_above * (size * s.x[w] - s.x[t]), a_below * (-size * s.x[w] - s.x[t])

        self._undo.append(undo)

    def _what_is_left(self, earlier: "Folding | None") -> HingeProgram:
        rows, columns, matrix = self._rows, self._columns, self._matrix
        is_data = np.bincount(matrix.outputs.row, minlength=len(rows)) > 0
        self._left: FactoredMatrix = replace(
            matrix,
            shape=(int(rows.sum()), int(columns.sum())),
            direct=matrix.direct.renumbered(rows, columns),
            outputs=matrix.outputs.renumbered(rows=rows),
            inputs=matrix.inputs.renumbered(columns=columns),
        )
        matrix = self._left
        return HingeProgram(
            earlier.hinge_program.matrix if earlier and matrix.equals(earlier._left) else matrix.multiplied_out(),
            self._rhs[rows],
            self._low[rows],
            self._high[rows],
            *self._column_slopes(columns),
            self._curvature[columns],
            self._offset,
            is_data[rows],
            np.bincount(matrix.inputs.column, minlength=matrix.shape[1]) > 0,
        )

    def _row_lengths(self) -> Array:
        """Entries in each row, counting a product with the data as many."""
        direct, outputs, rows = self._matrix.direct, self._matrix.outputs, len(self._rows)
        return np.bincount(direct.row, minlength=rows) + 100 * np.bincount(outputs.row, minlength=rows)

    def _is_pair_row(self) -> Array:
        """The inequalities that compare two variables and nothing else."""
        return (self._row_lengths() == 2) & (self._rhs == 0) & (self._low == 0) & (self._high == np.inf)

    def _column_lengths(self) -> Array:
        return np.bincount(self._matrix.direct.column, minlength=len(self._columns))

    def _column_slopes(self, columns: Array) -> tuple[Array, Array]:
        return self._column_low[columns], self._column_high[columns]


def _scaled(low: Array, high: Array, factor: Array) -> tuple[Array, Array]:
    low, high = low * factor, high * factor
    return np.minimum(low, high), np.maximum(low, high)


def _share(total: Array, own: tuple[Array, Array], added: tuple[Array, Array]) -> Array:
    """A part of `total` that lies in the interval `added` and leaves a remainder in the interval `own`."""
    return np.clip(total - np.clip(total, *own), *added)
