"""The engine: LPs and separable QPs, solved through the structure that every SVM's matrix has.

It folds slacks and absolute values into hinges, gets near the optimum by an interior-point method on working
sets, and finishes exactly: an LP at a vertex with HiGHS, a QP on its active set.
"""

import numpy as np

from mpsvm.arrays import Array
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.engine import working_sets
from mpsvm.solvers.engine.active_set import finish_on_active_set
from mpsvm.solvers.engine.folding import Folding
from mpsvm.solvers.engine.hinge_program import HingeProgram, Point
from mpsvm.solvers.engine.interior import STEEPEST, typical_slope
from mpsvm.solvers.engine.vertex import finish_at_vertex, simplex
from mpsvm.solvers.engine.working_sets import approach
from mpsvm.solvers.program import Answer, Program, SolverFailure

# Up to this much work, rows times columns times the lesser of the two, the simplex method needs no head start.
TINY = 40_000
# HiGHS factors a larger basis far more slowly than LAPACK solves the same equations.
SMALL_BASIS = 400


def suits(program: Program) -> bool:
    quadratic = program.quadratic
    return program.kind in ("linear", "quadratic") and bool((quadratic.row == quadratic.column).all())


def solve(program: Program, accuracy: float, budget: Budget) -> Answer:
    folding = Folding(program)
    hinges = folding.hinge_program
    if hinges.is_linear and np.prod(hinges.shape) * min(hinges.shape) < TINY:
        if point := simplex(hinges, None, budget):
            return Answer("point", *folding.unfold(point.x, point.u))
    point = approach(hinges, 1e-9, budget)
    if point is None:
        raise SolverFailure("the objective seems to have no floor")
    if np.abs(point.u).max(initial=0) > STEEPEST / 10 * typical_slope(hinges):
        return Answer("infeasible", *folding.unfold(point.x, point.u))
    return Answer("point", *folding.unfold(*_finish(hinges, point, budget)))


def _finish(hinges: HingeProgram, point: Point, budget: Budget) -> tuple[Array, Array]:
    exact = None
    if not (budget.spent or (hinges.is_linear and np.count_nonzero(point.column_firmness > 1) <= SMALL_BASIS)):
        exact = finish_on_active_set(hinges, point)
        working_sets.TRACE and print(" polish", exact is not None)
    if exact is None and hinges.is_linear:
        exact = finish_at_vertex(hinges, point, budget)
    point = exact or point
    return point.x, point.u
