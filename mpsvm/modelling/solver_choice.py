"""Which solvers to try on a program, in order."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp

from mpsvm.modelling.cvxpy_solvers import solve_through_cvxpy
from mpsvm.solvers import engine, general
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.program import Answer, Program

Solver = Callable[[Program, float, Budget], Answer]

GENERAL: dict[str, tuple[Solver, tuple[str, ...]]] = {
    "clarabel": (general.solve_with_clarabel, ("linear", "quadratic", "conic")),
    "highs": (general.solve_with_highs, ("linear", "quadratic", "mixed-integer linear")),
    "osqp": (general.solve_with_osqp, ("linear", "quadratic")),
}


def solvers_for(program: Program, requested: str, memory: dict[str, Any]) -> dict[str, Solver]:
    name = requested.lower()
    fitting = {name: solve for name, (solve, kinds) in GENERAL.items() if program.kind in kinds}
    if name == "auto":
        fitting.pop("osqp", None)  # a first-order method does not succeed where the others have failed
        first = {"engine": engine.Engine(memory)} if engine.suits(program) else {}
        return first | fitting or {"cvxpy": partial(solve_through_cvxpy, None)}
    if name in fitting:
        return {name: fitting[name]}
    if name in GENERAL:
        others = " or ".join(f"solver={other!r}" for other in ["auto", *fitting])
        raise ValueError(f"solver={requested!r} cannot take this model, a {program.kind} program. Use {others}.")
    installed = [solver.lower() for solver in cp.installed_solvers()]
    if name not in installed:
        raise ValueError(f"solver={requested!r} is not installed. Choose 'auto' or one of {installed}.")
    return {name: partial(solve_through_cvxpy, name.upper())}
