"""Try solvers on a program until one's answer is certified."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mpsvm.capacity import TooLarge
from mpsvm.modelling.certificate import Certificate
from mpsvm.modelling.refusals import confirmed, infeasibility
from mpsvm.modelling.solver_choice import Solver
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.duality import with_exact_zeros
from mpsvm.solvers.program import Answer, Program, SolverFailure

Judge = Callable[[Program, Answer], tuple[float, float]]  # gives the gap and the violation


class NoSolution(Exception):
    """The program is infeasible or unbounded, as `answer` claims."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


def best_answer(
    program: Program, solvers: dict[str, Solver], judge: Judge, tol: float, budget: Budget
) -> tuple[Answer, Certificate]:
    """The first certified answer, or else the best one, with a status that says so."""
    attempts: list[tuple[Answer, Certificate]] = []
    failures = []
    for name, solve in solvers.items():
        try:
            for answer in _answers(program, solve, tol, budget):
                attempts.append((answer, Certificate.judged(*judge(program, answer), name, tol, budget)))
                if attempts[-1][1].status == "optimal":
                    return attempts[-1]
        except SolverFailure as failure:
            failures.append(f"{name}: {failure}")
        except TooLarge:
            if not attempts:  # else an uncertified answer is better than none
                raise
        if attempts and budget.spent:
            break
    if not attempts:
        raise SolverFailure(f"No solver could solve the model ({'; '.join(failures)}). Try standardize=True.")
    answer, certificate = min(attempts, key=lambda attempt: attempt[1].error)
    if certificate.violation > tol and not budget.spent:  # a solver may stall on a model that has no solution
        with suppress(SolverFailure, TooLarge):
            if refusal := infeasibility(program, answer, budget):
                raise NoSolution(refusal)
    return answer, replace(certificate, status="time_limit") if budget.spent else certificate


def _answers(program: Program, solve: Solver, tol: float, budget: Budget) -> Iterator[Answer]:
    """A solver's answer with near-zeros made exact, then as it is, then both again at another scale.

    Solvers' tolerances are absolute near zero, so a small optimum is found only in units of itself.
    """
    prices = program.prices
    unit = max(np.sqrt(prices.min() * prices.max()), 1e-4 * prices.max())
    answer = solve(program.in_units_of(unit), tol / 100, budget).scaled_by(unit)
    if answer.claim != "point":
        if refusal := confirmed(program.in_units_of(unit), answer, budget):
            raise NoSolution(refusal)
        unit = 100 * prices.max()  # large prices are what misleads a solver
        answer = solve(program.in_units_of(unit), tol / 100, budget).scaled_by(unit)
    if answer.claim != "point":
        raise SolverFailure(f"it calls the model {answer.claim}, and a check does not bear that out")
    yield from _tidied_first(program, answer)
    size = abs(program.objective(answer.x))
    if not budget.spent and (0 < size < unit or 1e6 * unit < size < np.inf):
        unit = max(size / 100, 1e-12 * unit)
        answer = solve(program.in_units_of(unit), tol / 100, budget).scaled_by(unit)
        yield from _tidied_first(program, answer) if answer.claim == "point" else ()


def _tidied_first(program: Program, answer: Answer) -> Iterator[Answer]:
    if not np.isfinite(answer.x).all():
        raise SolverFailure("its answer holds a NaN or an infinity")
    if (tidied := with_exact_zeros(program, answer)) is not answer:
        yield tidied
    yield answer
