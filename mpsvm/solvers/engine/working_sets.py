"""Get near the optimum with interior-point solves on the rows and columns that matter."""

from dataclasses import replace

import numpy as np

from mpsvm.solvers.budget import Budget
from mpsvm.solvers.engine.hinge_program import HingeProgram, Point, smallest
from mpsvm.solvers.engine.interior import solve_interior, typical_slope
from mpsvm.solvers.engine.newton_system import dense_part

ROUGH = 1e-2
FEW_COLUMNS = 300


def approach(program: HingeProgram, accuracy: float, budget: Budget) -> Point | None:
    """Generate columns: solve on a few, price the rest with one product, and add the most promising."""
    rows, columns = program.shape
    required = program.column_low == program.column_high
    kept, core = dense_part(program)
    if (~required).sum() <= FEW_COLUMNS or (kept.sum() + core.sum()) * 20 < columns < 20 * rows:
        return _by_rows(program, accuracy, budget)

    point, working, wanted = Point.at(program, np.zeros(columns)), required, ROUGH
    at_zero, unit, best = point.u, typical_slope(program), np.inf
    while True:
        touched = program.rows_touching(working)
        part = _by_rows(program.restricted(touched, working, at_zero), wanted, budget)
        if part is None:
            return None
        point = replace(point, u=at_zero).updated(touched, working, part)
        violations = np.where(working, -np.inf, program.column_violations(point.x, point.u))
        violated = violations > 1e-3 * accuracy * unit
        used = np.count_nonzero(point.column_firmness > 1)
        TRACE and print(
            " cols",
            working.sum(),
            "used",
            used,
            "viol",
            violated.sum(),
            part.iterations,
            program.dual_objective(point.x, point.u),
        )
        if budget.spent or (wanted == accuracy and violated.sum() <= (2 if program.is_linear else 0)):
            return point
        if violated.sum() <= used / 2:
            wanted = accuracy
        objective = program.dual_objective(point.x, point.u)
        if objective < best - 2 * ROUGH * abs(objective):  # only while it falls, so that this cannot cycle
            working = required | (working & smallest(-point.column_firmness, 3 * used // 2 + 20))
        best = min(best, objective)
        count = max(used, 60)
        worst = smallest(-violations, count)
        # The worst columns tend to be near copies of each other, so others that would help join them.
        spread = np.flatnonzero(violated & ~worst)
        working = working | worst
        working[spread[:: 2 * len(spread) // count + 1]] = True


TRACE = False


def _by_rows(program: HingeProgram, accuracy: float, budget: Budget) -> Point | None:
    """Solve on a sample of the data, then on the rows near its margin with the others' slopes held fixed.

    This is Portnoy and Koenker's scheme for quantile regression.
    """
    rows, columns = program.shape
    points = int(program.is_data.sum())
    size = int(0.7 * (columns * points) ** (2 / 3)) + 200
    if points < 3 * size:
        return solve_interior(program, accuracy, budget)

    everything = np.ones(columns, bool)
    sampled = ~program.is_data | (np.random.default_rng(0).random(rows) < size / points)
    sample = program.restricted(sampled, everything, np.zeros(rows))
    stands_for = np.where(sample.is_data, points / max(1, sample.is_data.sum()), 1)
    guess = _by_rows(
        replace(sample, low=sample.low * stands_for, high=sample.high * stands_for), ROUGH, budget
    )
    if guess is None:
        return solve_interior(program, accuracy, budget)

    start = Point.at(program, guess.x, guess.iterations)
    residuals = program.residuals(guess.x)
    distance = np.where(program.is_data, np.abs(residuals), 0)
    band = (distance < 0.02) | ((residuals > 0) & (program.high == np.inf))
    size = 3 * size // 2
    while not budget.spent:
        band |= smallest(distance, size)
        if band.sum() > 0.7 * rows:
            return solve_interior(program, accuracy, budget)
        part = solve_interior(program.restricted(band, everything, start.u), accuracy, budget)
        if part is not None:
            point = start.updated(band, everything, part)
            wrong = ~band & (program.row_violations(point.x, point.u) > accuracy)
            TRACE and print(
                "  band", rows, band.sum(), "wrong", wrong.sum(), guess.iterations, part.iterations
            )
            if wrong.sum() <= (columns if program.is_linear else 0):  # the simplex method mends a few
                return point
            if wrong.sum() < size / 4:
                band |= wrong
                continue
        size *= 2
    return start
