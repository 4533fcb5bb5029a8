"""Try solvers on a program until one's answer is certified."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from mpsvm.modelling.certificate import Certificate
from mpsvm.modelling.solver_choice import Solver
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.duality import proves_infeasible, with_exact_zeros
from mpsvm.solvers.general import solve_with_clarabel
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
                if answer.claim == "point":
                    attempts.append((answer, Certificate.judged(*judge(program, answer), name, tol, budget)))
                    if attempts[-1][1].status == "optimal":
                        return attempts[-1]
                elif name != "engine" or proves_infeasible(program, answer.u):  # its claim counts only with a proof
                    raise NoSolution(_with_ray(program, answer, budget))
        except SolverFailure as failure:
            failures.append(f"{name}: {failure}")
        if attempts and budget.spent:
            break
    if not attempts:
        raise SolverFailure(f"No solver could solve the model ({'; '.join(failures)}). Try standardize=True.")
    answer, certificate = min(attempts, key=lambda attempt: attempt[1].error)
    return answer, replace(certificate, status="time_limit") if budget.spent else certificate


def _answers(program: Program, solve: Solver, tol: float, budget: Budget) -> Iterator[Answer]:
    """A solver's answer with near-zeros made exact, then as it is, then both again at another scale.

    Solvers' tolerances are absolute near zero, so a small optimum is found only in units of itself.
    """
    prices = program.prices
    unit = max(np.sqrt(prices.min() * prices.max()), 1e-4 * prices.max())
    for _ in range(2):
        answer = solve(program.in_units_of(unit), tol / 100, budget).scaled_by(unit)
        if answer.claim == "point" and (tidied := with_exact_zeros(program, answer)) is not answer:
            yield tidied
        yield answer
        size = abs(program.objective(answer.x))
        if answer.claim != "point" or budget.spent or not (0 < size < unit or 1e6 * unit < size < np.inf):
            return
        unit = max(size / 100, 1e-12 * unit)


def _with_ray(program: Program, refusal: Answer, budget: Budget) -> Answer:
    """Clarabel supplies the ray, which shows what is at fault, if the solver gave none."""
    if refusal.x.any() or refusal.u.any():
        return refusal
    relaxed = solve_with_clarabel(program, 1e-6, budget)
    return refusal if relaxed.claim == "point" else relaxed
