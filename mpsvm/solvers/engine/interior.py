"""Mehrotra's predictor-corrector method on a hinge program.

Rows and columns are treated alike. Each has a multiplier between two slopes, and a residual (r for a row, x
for a column) that is the difference of two non-negative parts, one for each slope.
"""

import numpy as np

from mpsvm.arrays import Array
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.engine.hinge_program import HingeProgram, Point
from mpsvm.solvers.engine.newton_system import newton_system

# Infinite slopes are capped at this many typical ones. An infeasible program then still has a solution,
# whose multipliers point at the conflict.
STEEPEST = 1e10
NARROWEST = 1e-11
MAX_ITERATIONS = 120
SIDES = np.array([[1.0], [-1.0]])  # raising a multiplier adds to its room below and takes from that above


def typical_slope(program: HingeProgram) -> float:
    for low, high in (program.low, program.high), (program.column_low, program.column_high):
        widths = high - low
        widths = widths[(widths > 0) & (widths < np.inf)]
        if len(widths):
            return float(widths.mean())
    slopes = np.abs(np.concatenate([program.column_low, program.column_high, program.curvature]))
    slopes = slopes[(slopes > 0) & (slopes < np.inf)]
    return float(slopes.mean()) if len(slopes) else 1.0


def solve_interior(program: HingeProgram, accuracy: float, budget: Budget, reach: float = 1e10) -> Point | None:
    """A point within about `accuracy` of the optimum, or None if x runs off beyond `reach`."""
    rows, columns = program.shape
    factor, unit, is_linear = newton_system(program), typical_slope(program), program.is_linear
    low = np.concatenate([program.low, program.column_low])
    high = np.concatenate([program.high, program.column_high])
    v, room = _start(low, high, unit)
    x, part = np.zeros(columns), unit / room
    residual = np.concatenate([-program.rhs, x])
    infeasibility = 1.0

    with np.errstate(all="ignore"):  # a diverging step is caught below
        for _ in range(MAX_ITERATIONS):
            gap = np.vdot(room, part)
            size = abs(program.dual_objective(x, v[:rows])) + 1e-6 * unit
            if budget.step() or (infeasibility < accuracy and gap < accuracy * size):
                break
            stiffness = part / room
            weight = 1 / (stiffness[0] + stiffness[1] + 1e-13 / unit)
            solve = factor(weight[:rows], weight[rows:] + program.curvature + 1e-13 * unit)
            imbalance = program.column_multipliers(x, v[:rows]) - v[rows:]

            def direction(target: Array) -> tuple[Array, Array]:
                dx, du = solve(target[:rows], imbalance - weight[rows:] * target[rows:])  # noqa: B023
                return dx, np.concatenate([du, weight[rows:] * (dx + target[rows:])])  # noqa: B023

            # Changes are relative: room becomes room * (1 + step * growth), and likewise the parts.
            growth = SIDES * direction(residual)[1] / room
            dual_step, primal_step = 1 / max(1, -growth.min()), 1 / max(1, 1 + growth.max())
            products, part_growth = room * part, -1 - growth
            predicted = np.vdot(products * (1 + dual_step * growth), 1 + primal_step * part_growth)
            aim = (predicted / gap) ** 3 * gap / room.size - products * growth * part_growth

            wanted = aim / room
            dx, dv = direction(residual + wanted[0] - wanted[1])
            growth = SIDES * dv / room
            part_growth = aim / products - 1 - growth
            dual_step, primal_step = (1 / max(1, -change.min() / 0.995) for change in (growth, part_growth))
            if not is_linear:
                dual_step = primal_step = min(dual_step, primal_step)
            if not np.isfinite(dx).all():
                break
            x += primal_step * dx
            if np.abs(x).max(initial=0) > reach:
                return None
            v += dual_step * dv
            room *= 1 + dual_step * growth
            part *= 1 + primal_step * part_growth
            residual[:rows], residual[rows:] = program.residuals(x), x
            infeasibility *= 1 - min(dual_step, primal_step)

    firmness = (part * np.minimum(room[0] + room[1], unit) / room).max(axis=0)
    firmness[low == high] = np.inf
    u = np.clip(v[:rows], program.low, program.high)
    return Point(x, u, firmness[:rows], firmness[rows:])


def _start(low: Array, high: Array, unit: float) -> tuple[Array, Array]:
    """Multipliers well inside their slopes, and their room below and above."""
    inset = np.clip((high - low) / 2, NARROWEST * unit, None)
    bounded = np.isfinite(inset)
    inset[~bounded] = unit
    v = np.where(np.isfinite(low), low + inset, np.where(np.isfinite(high), high - inset, 0))
    return v, np.where(np.isfinite([low, high]), inset, STEEPEST * unit)
