"""Get near the optimum with interior-point solves on the rows and columns that matter."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from mpsvm.arrays import Array
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.engine.hinge_program import FEW_WEIGHTS, HingeProgram, Point, smallest
from mpsvm.solvers.engine.interior import solve_interior, typical_slope

ROUGH = 1e-2


def approach(program: HingeProgram, accuracy: float, budget: Budget) -> Point | None:
    """Generate columns: solve on a few, price the rest with one product, and add the most promising."""
    columns = program.shape[1]
    required = ~program.is_weight | (program.column_low == program.column_high)
    if (~required).sum() <= FEW_WEIGHTS:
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
        TRACE and print(" cols", working.sum(), used, violated.sum(), budget.n)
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
        if (~working).sum() < (working & ~required).sum():
            return _by_rows(program, accuracy, budget)


TRACE = False
K = [0.7, 8, 6, 2]


def _by_rows(program: HingeProgram, accuracy: float, budget: Budget) -> Point | None:
    """Solve on a sample of the data, then on the rows near its margin with the others' slopes held fixed.

    This is Portnoy and Koenker's scheme for quantile regression.
    """
    rows, columns = program.shape
    points = int(program.is_data.sum())
    size = int(min(K[0] * (columns * points) ** (2 / 3), points / K[1])) + 200
    if points < 3 * size or size < K[2] * columns:
        return solve_interior(program, accuracy, budget)

    everything = np.ones(columns, bool)
    leverage = _leverage(program)
    chance = np.where(program.is_data, np.minimum(1, size * leverage / leverage[program.is_data].sum()), 1)
    sampled = np.random.default_rng(0).random(rows) < chance
    sample = program.restricted(sampled, everything, np.zeros(rows))
    stands_for = 1 / chance[sampled]
    guess = _by_rows(
        replace(sample, low=sample.low * stands_for, high=sample.high * stands_for), ROUGH, budget
    )
    if guess is None:
        return solve_interior(program, accuracy, budget)

    start = Point.at(program, guess.x)
    residuals = program.residuals(guess.x)
    distance = np.where(program.is_data, np.abs(residuals) / np.sqrt(leverage), 0)
    band = (np.abs(residuals) < 0.02) | ((residuals > 0) & (program.high == np.inf))
    size = int(K[3] * size)
    reach = 100 * (1 + np.abs(guess.x).max())
    while not budget.spent:
        band |= smallest(distance, size)
        if band.sum() > 0.7 * rows:
            return solve_interior(program, accuracy, budget)
        part = solve_interior(program.restricted(band, everything, start.u), accuracy, budget, reach)
        if part is not None:
            point = start.updated(band, everything, part)
            wrong = ~band & (program.row_violations(point.x, point.u) > accuracy)
            TRACE and print("  band", rows, band.sum(), "wrong", wrong.sum(), budget.n)
            if wrong.sum() <= (columns if program.is_linear else 0):  # the simplex method mends a few
                return point
            if wrong.sum() < size / 4:
                band |= wrong
                continue
        size *= 2
    return start


def _leverage(program: HingeProgram) -> Array:
    """A cheap guide to how little the other rows say about each row: most where it holds a rare feature."""
    if not sp.issparse(program.matrix):
        return np.ones(program.shape[0])
    squares = program.matrix.power(2)
    return squares @ (1 / (squares.sum(axis=0) + 1e-12)) + 1e-12
