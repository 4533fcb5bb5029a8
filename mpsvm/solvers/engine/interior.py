"""Mehrotra's predictor-corrector method on a hinge program.

Rows and columns are treated alike. Each has a multiplier between two slopes, and a residual (r for a row, x
for a column) that is the difference of two non-negative parts, one for each slope.
"""

from contextlib import suppress

import numpy as np

from mpsvm.arrays import Array
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.engine.hinge_program import HingeProgram, Point
from mpsvm.solvers.engine.newton_system import newton_system
from mpsvm.solvers.program import SolverFailure

# Infinite slopes are capped at this many typical ones. An infeasible program then still has a solution,
# whose multipliers point at the conflict.
STEEPEST = 1e10
NARROWEST = 1e-11
REGULARISATION = 1e-13
MAX_ITERATIONS = 120
SIDES = np.array([[1.0], [-1.0]])  # raising a multiplier adds to its room below and takes from that above


def solve_interior(program: HingeProgram, accuracy: float, budget: Budget, reach: float = 1e10) -> Point | None:
    """A point within about `accuracy` of the optimum, or None if x runs off beyond `reach`."""
    path = _CentralPath(program)
    with np.errstate(all="ignore"), suppress(SolverFailure):  # a step that breaks down is not taken
        for _ in range(MAX_ITERATIONS):
            if budget.step() or path.error() < accuracy or not path.advance():
                break
            if np.abs(path.x).max(initial=0) > reach:
                return None
    return path.point()


class _CentralPath:
    """`v` holds the multipliers of the rows, then of the columns.

    `room` is each one's distance to its low and to its high slope, and `part` holds the negative and the
    positive part of its residual. The products of the two fall to zero together.
    """

    def __init__(self, program: HingeProgram) -> None:
        self.program, self.rows, self.unit = program, program.shape[0], program.typical_slope
        self.factor, self.is_linear = newton_system(program), program.is_linear
        low = np.concatenate([program.low, program.column_low])
        high = np.concatenate([program.high, program.column_high])
        inset = np.maximum((high - low) / 2, NARROWEST * self.unit)
        # A constraint on the weights may have to hold out against many rows, so its multiplier starts higher.
        on_weights = np.concatenate([~program.is_data, program.is_weight])
        inset = np.where(np.isinf(inset), self.unit * (1 + self.rows * on_weights) ** 0.3, inset)
        self.v = np.where(np.isfinite(low), low + inset, np.where(np.isfinite(high), high - inset, 0))
        self.room = np.where(np.isfinite([low, high]), inset, STEEPEST * self.unit)
        self.x, self.part = np.zeros(program.shape[1]), self.unit / self.room
        self.part[:, : self.rows] *= program.typical_residual / 2
        self.has_kink, self.infeasibility = low < high, 1.0

    def error(self) -> float:
        size = abs(self.program.dual_objective(self.x, self.v[: self.rows])) + 1e-6 * self.unit
        return max(self.infeasibility, np.vdot(self.room, self.part) / size)

    def advance(self) -> bool:
        program, rows, room, part, unit = self.program, self.rows, self.room, self.part, self.unit
        stiffness, products = part / room, room * part
        weight = 1 / (stiffness[0] + stiffness[1] + REGULARISATION / unit)
        solve = self.factor(weight[:rows], weight[rows:] + program.curvature + REGULARISATION * unit)
        imbalance = program.column_multipliers(self.x, self.v[:rows]) - self.v[rows:]
        residual = np.concatenate([program.residuals(self.x), self.x])

        def direction(target: Array) -> tuple[Array, Array, Array]:
            """dx, dv, and the change in `room` as a share of it."""
            dx, du = solve(target[:rows], imbalance - weight[rows:] * target[rows:])
            dv = np.concatenate([du, weight[rows:] * (dx + target[rows:])])
            return dx, dv, SIDES * dv / room

        growth = direction(residual)[2]
        part_growth = -1 - growth
        dual_step, primal_step = _step(growth, 1), _step(part_growth, 1)
        gap, predicted = (products.sum(), np.vdot(products * (1 + dual_step * growth), 1 + primal_step * part_growth))
        trust = min(dual_step, primal_step) ** 0.3  # a prediction that is soon blocked makes a poor correction
        aim = (predicted / gap) ** 3 * gap / room.size - trust * products * growth * part_growth

        wanted = aim / room
        dx, dv, growth = direction(residual + wanted[0] - wanted[1])
        part_growth = aim / products - 1 - growth
        dual_step, primal_step = _step(growth, 0.995), _step(part_growth, 0.995)
        if not self.is_linear:
            dual_step = primal_step = min(dual_step, primal_step)
        if not np.isfinite(dv).all():
            return False
        self.x += primal_step * dx
        self.v += dual_step * dv
        room *= 1 + dual_step * growth
        part *= 1 + primal_step * part_growth
        self.infeasibility *= 1 - min(dual_step, primal_step)
        return True

    def point(self) -> Point:
        rows, room = self.rows, self.room
        firmness = (self.part * np.minimum(room[0] + room[1], self.unit) / room).max(axis=0)
        firmness[~self.has_kink] = np.inf
        u = np.clip(self.v[:rows], self.program.low, self.program.high)
        return Point(self.x, u, firmness[:rows], firmness[rows:])


def _step(growth: Array, share: float) -> float:
    """The longest step, up to 1, that takes at most `share` of any positive quantity."""
    return 1 / max(1, -growth.min(initial=0) / share)
