"""Solve a declared model: compile, condition, and try solvers until one's answer is certified."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from mpsvm.arrays import Array
from mpsvm.modelling import diagnosis
from mpsvm.modelling.certificate import Certificate, relative_gap, worst_violation
from mpsvm.modelling.compiling import Compiled, NotFinite
from mpsvm.modelling.hard_terms import without_infinite_prices
from mpsvm.modelling.model import Model
from mpsvm.modelling.solver_choice import Solver, solvers_for
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.conditioning import condition
from mpsvm.solvers.duality import proves_infeasible, with_exact_zeros
from mpsvm.solvers.general import solve_with_clarabel
from mpsvm.solvers.program import Answer, SolverFailure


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
        self._model = model = replace(model, terms=terms)
        self._constraints = [*model.constraints.values(), *(c for held in self._held.values() for c in held)]
        self._variables = model.variables()
        if not (all(term.is_convex() for term in terms.values()) and all(c.is_dcp() for c in self._constraints)):
            raise diagnosis.not_convex(model)
        try:
            self._compiled = Compiled(list(terms.values()), self._constraints)
        except NotFinite:
            raise diagnosis.not_finite(model) from None
        self._conditioned = condition(self._compiled.program)
        self._program = self._conditioned.program

    def solve(self, solver: str, tol: float, budget: Budget) -> Solution:
        """The first certified answer, or else the best one, with a status that says so."""
        attempts: list[Solution] = []
        refusal: Answer | None = None
        failures = []
        for name, solve in solvers_for(self._program, solver).items():
            try:
                for answer in self._answers(solve, tol, budget):
                    if answer.claim == "point":
                        attempts.append(self._evaluate(answer, name, tol))
                        if attempts[-1].certificate.status == "optimal":
                            return attempts[-1]
                    elif answer.claim == "infeasible" and proves_infeasible(self._program, answer.u):
                        raise self._infeasible(answer)
                    elif name != "engine":  # its claims count only with a proof
                        refusal = refusal or answer
            except SolverFailure as failure:
                failures.append(f"{name}: {failure}")
            if refusal or (attempts and budget.spent):
                break
        if refusal:
            raise self._explain(refusal, budget)
        if not attempts:
            raise SolverFailure(f"No solver could solve the model ({'; '.join(failures)}). Try standardize=True.")
        best = min(attempts, key=lambda attempt: attempt.certificate.error)
        return replace(best, certificate=replace(best.certificate, status="time_limit")) if budget.spent else best

    def _answers(self, solve: Solver, tol: float, budget: Budget) -> Iterator[Answer]:
        """A solver's answer with near-zeros made exact, then as it is, then both again at another scale.

        Solvers' tolerances are absolute near zero, so a small optimum is found only in units of itself.
        """
        prices = self._program.prices
        unit = max(np.sqrt(prices.min() * prices.max()), 1e-4 * prices.max())
        for _ in range(2):
            answer = solve(self._program.in_units_of(unit), tol / 100, budget).scaled_by(unit)
            if answer.claim == "point" and (tidied := with_exact_zeros(self._program, answer)) is not answer:
                yield tidied
            yield answer
            size = abs(self._program.objective(answer.x))
            if answer.claim != "point" or budget.spent or not (0 < size < unit or 1e6 * unit < size < np.inf):
                return
            unit = max(size / 100, 1e-12 * unit)

    def _evaluate(self, answer: Answer, solver: str, tol: float) -> Solution:
        """Check an answer against what the user declared."""
        model, u = self._model, self._assign(answer)
        with np.errstate(all="ignore"):  # a failed solve may leave any numbers at all
            terms = {name: float(term.value) for name, term in model.terms.items()}
            gap = relative_gap(sum(terms.values()), self._program, answer)
            violation = worst_violation(self._constraints, self._program, answer)
        status = "optimal" if max(gap, violation) <= tol else "inaccurate"
        named = {name: self._compiled.multipliers(c, u)[()] for name, c in model.constraints.items()}
        w, b = np.array(model.w.value, float) + 0.0, float(model.b.value) + 0.0
        return Solution(w, b, terms, named, Certificate(status, gap, violation, solver))

    def _assign(self, answer: Answer) -> Array:
        """Give the model's variables an answer's values, and return its multipliers, unscaled."""
        x, u = self._conditioned.original(answer.x, answer.u)
        for variable in self._variables:
            variable.save_value(variable.project(self._compiled.value(variable, x), strict=False))
        return u

    def _explain(self, refusal: Answer, budget: Budget) -> ValueError:
        """The error for a model with no solution. Clarabel supplies the ray if the solver gave none."""
        if not (refusal.x.any() or refusal.u.any()):
            relaxed = solve_with_clarabel(self._program, 1e-6, budget)
            refusal = refusal if relaxed.claim == "point" else relaxed
        return self._infeasible(refusal) if refusal.claim == "infeasible" else self._unbounded(refusal)

    def _infeasible(self, answer: Answer) -> ValueError:
        ray = np.where(np.abs(answer.u) > 1e-4 * np.abs(answer.u).max(initial=0), answer.u, 0)
        u = self._assign(Answer("infeasible", np.zeros_like(answer.x), ray))

        def takes_part(constraint: cp.Constraint) -> bool:
            return not ray.any() or bool(self._compiled.multipliers(constraint, u).any())

        return diagnosis.infeasible(
            [name for name, constraint in self._model.constraints.items() if takes_part(constraint)],
            [name for name, held in self._held.items() if any(map(takes_part, held))],
        )

    def _unbounded(self, answer: Answer) -> ValueError:
        values, direction = [], answer.x / max(np.abs(answer.x).max(), 1e-300)
        for distance in 1e3, 2e3:
            self._assign(replace(answer, x=distance * direction))
            values.append(np.array([term.value for term in self._model.terms.values()], float))
        fall = values[0] - values[1]
        falling = [name for name, by in zip(self._model.terms, fall, strict=True) if by > 1e-6 * fall.max()]
        return diagnosis.unbounded(falling or list(self._model.terms))
