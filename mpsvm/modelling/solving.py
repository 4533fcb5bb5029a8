"""Solve a declared model: compile and condition it once, solve, and check the answer against what was declared."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from mpsvm.arrays import Array
from mpsvm.matrices import to_dense
from mpsvm.modelling import diagnosis
from mpsvm.modelling.attempts import NoSolution, best_answer
from mpsvm.modelling.certificate import Certificate, relative_gap, worst_violation
from mpsvm.modelling.compiling import Compiled, NotFinite
from mpsvm.modelling.compiling.objective import NotConvex
from mpsvm.modelling.hard_terms import without_infinite_prices
from mpsvm.modelling.model import Model
from mpsvm.modelling.solver_choice import Solver, solvers_for
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.conditioning import condition
from mpsvm.solvers.program import Answer, Program

MAX_LINEARISATIONS = 500


@dataclass(frozen=True)
class Solution:
    """A model's answer, as plain numbers."""

    w: Array
    b: float
    terms: dict[str, float]
    duals: dict[str, Any]
    certificate: Certificate
    history: tuple[float, ...] = ()  # the objective after each linearisation, if there were several
    steps: int = 1

    @property
    def objective(self) -> float:
        return sum(self.terms.values(), 0.0)


class CompiledModel:
    def __init__(self, model: Model) -> None:
        self._held: dict[str, list[cp.Constraint]] = {name: [] for name in model.terms}
        terms = {name: without_infinite_prices(term, self._held[name]) for name, term in model.terms.items()}
        self._model = finite = replace(model, terms=terms)
        self._variables = model.variables()
        held = [constraint for constraints in self._held.values() for constraint in constraints]
        # A concave price on slacks that another hard term holds at zero is only checked.
        imposed = [constraint for constraint in held if constraint.is_dcp()]
        if held and not imposed:
            raise diagnosis.hard_and_concave([name for name in terms if self._held[name]])
        try:
            self._compiled = Compiled(list(terms.values()), [*model.constraints.values(), *imposed])
        except NotConvex:
            raise diagnosis.not_convex(finite) from None
        except NotFinite:
            raise diagnosis.not_finite(finite) from None
        self._conditioned = condition(self._compiled.program)
        self._assigned: Array | None = None
        constraints = [*model.constraints.values(), *held]
        self._constraints = list(zip(constraints, self._units_of(constraints), strict=True))

    @np.errstate(all="ignore")
    def _units_of(self, constraints: list[cp.Constraint]) -> list[float]:
        """How much each constraint's sides move with the variables that the data makes small, and at most 1.

        Beside huge features, any weights would meet ``norm(w) <= 1e-9`` to within a millionth of 1.
        Linear rows need no such unit, as they are checked in the conditioned program too.
        """
        program, is_small = self._conditioned.program, self._conditioned.column_scale < 1
        if program.cones.all_linear or not is_small.any():
            return [1.0] * len(constraints)
        sides = []
        for x in np.zeros(len(is_small)), is_small * np.random.default_rng(0).uniform(1, 2, len(is_small)):
            self._assign(Answer("point", x, np.zeros(len(program.rhs))))
            sides.append([np.concatenate([np.ravel(to_dense(arg.value)) for arg in c.args]) for c in constraints])
        moves = [np.nanmax(np.abs(after - before), initial=0) for before, after in zip(*sides, strict=True)]
        return [move if 0 < move < 1 else 1.0 for move in moves]

    def solve(self, solver: str, tol: float, budget: Budget, memory: dict[str, Any] | None = None) -> Solution:
        """`memory` carries a starting point from one model to the next of the same shape."""
        program = self._conditioned.program
        solvers = solvers_for(program, solver, {} if memory is None else memory)
        try:
            if not self._compiled.is_convex:
                return self._linearise_successively(solvers, tol, budget)
            return self._solution(*best_answer(program, solvers, self._judge_as_declared, tol, budget))
        except NoSolution as error:
            explain = self._infeasible if error.answer.claim == "infeasible" else self._unbounded
            raise explain(error.answer) from None

    def _linearise_successively(self, solvers: dict[str, Solver], tol: float, budget: Budget) -> Solution:
        """Minimise each tangent model in turn, until the point at which it was made is already its minimum.

        A tangent model lies above the true objective and touches it there, so the objective never rises.
        """
        for start in self._compiled.convex_terms_alone(), self._compiled.program.without_objective():
            try:
                program = self._conditioned.with_objective_of(start)
                point, step = best_answer(program, solvers, _judge_as_compiled, tol, budget)
                break
            except NoSolution as error:
                if error.answer.claim == "infeasible":  # else the terms that were left out may be what bounds it
                    raise
        if step.solver not in ("engine", "highs"):
            # Away from a vertex, a variable that only the concave terms price is left at any value at all.
            # A hint of their slopes near zero settles it.
            self._assign(replace(point, x=point.x / 1000))
            hint = 1e-5 * (self._compiled.linearised().cost - self._compiled.program.cost)
            program = self._conditioned.with_objective_of(replace(start, cost=start.cost + hint))
            point, step = best_answer(program, solvers, _judge_as_compiled, tol, budget)
        answer, history, gap = point, [self._objective_at(point)], np.inf
        while len(history) < MAX_LINEARISATIONS and not budget.spent:
            program = self._conditioned.with_objective_of(self._compiled.linearised())
            answer, step = best_answer(program, solvers, _judge_as_compiled, tol, budget)
            gap, objective = relative_gap(history[-1], program, answer), self._objective_at(answer)
            if gap <= tol / 10 or not (objective < history[-1] and step.violation <= tol):
                history.append(history[-1])
                break
            point, gap = answer, np.inf
            history.append(objective)
        answer = replace(point, u=answer.u)
        self._assign(answer)
        violation = worst_violation(self._constraints, program, answer)
        certificate = Certificate.judged(gap, violation, step.solver, tol, budget, best="local")
        return replace(self._solution(answer, certificate), history=tuple(history), steps=len(history))

    def _judge_as_declared(self, program: Program, answer: Answer) -> tuple[float, float]:
        gap = relative_gap(self._objective_at(answer), program, answer)
        return gap, worst_violation(self._constraints, program, answer)

    def _objective_at(self, answer: Answer) -> float:
        self._assign(answer)
        return sum(self._terms.values(), 0.0)

    def _solution(self, answer: Answer, certificate: Certificate) -> Solution:
        model, u = self._model, self._assign(answer)
        duals = {name: self._compiled.multipliers(c, u)[()] for name, c in model.constraints.items()}
        w, b = np.array(model.w.value, float) + 0.0, float(model.b.value) + 0.0
        return Solution(w, b, self._terms, duals, certificate)

    def _assign(self, answer: Answer) -> Array:
        """Give the model's variables an answer's values, evaluate its terms, and return the multipliers."""
        x, u = self._conditioned.original(answer.x, answer.u)
        if answer.x is not self._assigned:
            for variable in self._variables:
                variable.save_value(to_dense(variable.project(self._compiled.value(variable, x), strict=False)))
            with np.errstate(all="ignore"):  # a failed solve may leave any numbers at all
                self._terms = {name: float(term.value) for name, term in self._model.terms.items()}
            self._assigned = answer.x
        return u

    def _infeasible(self, answer: Answer) -> ValueError:
        ray = np.where(np.abs(answer.u) > 1e-4 * np.abs(answer.u).max(initial=0), answer.u, 0)
        u = self._assign(Answer("infeasible", np.zeros_like(answer.x), ray))

        def takes_part(constraint: cp.Constraint) -> bool:
            return not ray.any() or (constraint.is_dcp() and bool(self._compiled.multipliers(constraint, u).any()))

        return diagnosis.infeasible(
            [name for name, constraint in self._model.constraints.items() if takes_part(constraint)],
            [name for name, held in self._held.items() if any(map(takes_part, held))],
        )

    def _unbounded(self, answer: Answer) -> ValueError:
        values, direction = [], answer.x / max(np.abs(answer.x).max(), 1e-300)
        for distance in 1e3, 2e3:
            self._assign(replace(answer, x=distance * direction))
            values.append(np.array(list(self._terms.values())))
        fall = values[0] - values[1]
        falling = [name for name, by in zip(self._model.terms, fall, strict=True) if by > 1e-6 * fall.max()]
        return diagnosis.unbounded(falling or list(self._model.terms))


def _judge_as_compiled(program: Program, answer: Answer) -> tuple[float, float]:
    return relative_gap(program.objective(answer.x), program, answer), worst_violation((), program, answer)
