"""The engine: LPs and separable QPs, solved through the structure that every SVM's matrix has.

It folds slacks and absolute values into hinges, gets near the optimum by an interior-point method on working
sets, and finishes exactly: an LP at a vertex with HiGHS, a QP on its active set.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from mpsvm.solvers.budget import Budget
from mpsvm.solvers.engine.active_set import finish_on_active_set
from mpsvm.solvers.engine.folding import Folding
from mpsvm.solvers.engine.hinge_program import HingeProgram, Point
from mpsvm.solvers.engine.interior import STEEPEST
from mpsvm.solvers.engine.vertex import finish_at_vertex, simplex
from mpsvm.solvers.engine.working_sets import approach
from mpsvm.solvers.program import Answer, Program, SolverFailure

# Below this product of rows, columns and the lesser of the two, the simplex method needs no head start.
TINY = 40_000
# Up to this many non-zero weights and working rows, pivoting on from the last vertex beats a new interior-point solve.
QUICK_BASIS, QUICK_ROWS = 60, 1000
# HiGHS factors a larger basis far more slowly than LAPACK solves the same equations.
SMALL_BASIS = 400
# Past this it can take longer than solving the whole LP, and the interior point is accurate enough to certify.
LARGEST_BASIS = 2000


def suits(program: Program) -> bool:
    quadratic = program.quadratic
    return program.kind in ("linear", "quadratic") and bool((quadratic.row == quadratic.column).all())


class Engine:
    """Solves one program after another, each from the last answer if it has the same shape.

    That answer is kept in `memory`, which may outlive the engine and its copy of the matrix.
    """

    def __init__(self, memory: dict[str, Any]) -> None:
        self._memory = memory
        self._folding: Folding | None = None

    def __call__(self, program: Program, accuracy: float, budget: Budget) -> Answer:
        self._folding = folding = Folding(program, self._folding)
        hinges, start, point = folding.hinge_program, self._memory.pop("point", None), None
        if start and (len(start.u), len(start.x)) != hinges.shape:
            start = None
        if hinges.is_linear and start and np.count_nonzero(start.x) <= QUICK_BASIS:
            point = finish_at_vertex(hinges, replace(start, u=hinges.slopes_at(start.x)), budget, QUICK_ROWS)
        elif hinges.is_linear and _is_tiny(hinges):
            point = simplex(hinges, None, budget)
        if not point:
            if not (point := approach(hinges, min(accuracy, 1e-9), budget, likely=start.x != 0 if start else False)):
                raise SolverFailure("the objective seems to have no floor")
            if np.abs(point.u).max(initial=0) > STEEPEST / 10 * hinges.typical_slope:
                return Answer("infeasible", *folding.unfold(point.x, point.u))
            point = _finished(hinges, point, budget) or point
        self._memory["point"] = point
        return Answer("point", *folding.unfold(point.x, point.u))


def polish(program: Program, answer: Answer, budget: Budget) -> Answer | None:
    """The exact optimum from another solver's rough answer, or None if that is still too far off."""
    folding = Folding(program)
    hinges = folding.hinge_program
    point = _finished(hinges, Point.estimated(hinges, *folding.fold(answer.x, answer.u)), budget)
    return Answer("point", *folding.unfold(point.x, point.u)) if point else None


def _is_tiny(hinges: HingeProgram) -> bool:
    """Slacks that a constraint ties together add columns, but few pivots."""
    rows, columns = hinges.shape
    columns = min(columns, int(hinges.is_weight.sum() + (~hinges.is_data).sum()) + 1)
    return rows * columns * min(rows, columns) < TINY


def _finished(hinges: HingeProgram, point: Point, budget: Budget) -> Point | None:
    if budget.spent:
        return None
    if not hinges.is_linear:
        return finish_on_active_set(hinges, point)
    basis, equations = np.count_nonzero(point.column_firmness > 1), np.count_nonzero(point.row_firmness <= 1)
    is_large = max(basis, equations) > (QUICK_BASIS if basis == equations else SMALL_BASIS)  # if equal, it is a vertex
    exact = finish_on_active_set(hinges, point) if is_large else None
    return exact or (finish_at_vertex(hinges, point, budget) if basis <= LARGEST_BASIS else None)
