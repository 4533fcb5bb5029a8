"""The special solver of `RampSVM`: successive linearisation, with each step a warm start of SMO."""

from dataclasses import replace
from functools import partial

import numpy as np

from mpsvm.modelling.certificate import Certificate
from mpsvm.modelling.fit import Fit
from mpsvm.modelling.solving import Solution
from mpsvm.special.smo import DualProblem, DualSolution, solve_each


def solve_ramp_svms(fit: Fit) -> list[Solution]:
    return solve_each(fit, partial(_solve, fit))


def _solve(fit: Fit, problem: DualProblem) -> DualSolution:
    """The tangent of the concave term moves the box of each outlier from 0 ≤ α ≤ C c to -C c ≤ α ≤ 0."""
    from mpsvm.solvers.smo import solve_dual  # imports Numba

    if not problem.is_convex:
        raise ValueError("RampSVM needs a positive definite kernel, such as 'rbf': ‖f‖² has no minimum with this one.")
    rows, members, y, prices = problem.rows, problem.members, problem.y, problem.prices
    s, tol, budget = fit.estimator.s, fit.estimator.tol, fit.budget
    is_outlier, start, products = np.zeros(len(y), bool), None, None  # the first step is the standard SVM
    best: DualSolution | None = None
    while True:
        ends = np.where(is_outlier, -y, y) * prices
        lower, upper = np.minimum(0, ends), np.maximum(0, ends)
        answer = solve_dual(rows, members, y, lower, upper, tol, budget, start, products, may_stretch=False)
        margins = y * (answer.products + answer.b)
        terms = {
            "error": float(prices @ np.maximum(0, 1 - margins)),
            "norm": float(answer.w @ answer.products / 2),
            "outliers": float(-prices @ np.maximum(0, s - margins)),
        }
        objective = sum(terms.values())
        # No point does better on this step's convex model, which touches the true objective at the last point.
        bound = (1 - s) * prices @ is_outlier - answer.objective
        if best is not None and objective >= best.objective:
            return _certified(best, bound, fit)
        history = (*best.history, objective) if best else (objective,)
        unproved = Certificate("inaccurate", np.inf, answer.violation, "smo")
        best = DualSolution(answer.w, answer.b, terms, {}, unproved, history, len(history), products=answer.products)
        if np.array_equal(margins < s, is_outlier):
            return _certified(best, bound, fit)
        if budget.spent:
            return _certified(best, -np.inf, fit)
        is_outlier, start, products = margins < s, answer.w, answer.products


def _certified(solution: DualSolution, bound: float, fit: Fit) -> DualSolution:
    """The minimum principle: the point is as good as the `bound` on the model that is linearised there."""
    gap = float(abs(solution.objective - bound) / max(abs(solution.objective), 1e-300))
    certificate = Certificate.judged(gap, solution.certificate.violation, "smo", fit.estimator.tol, fit.budget, "local")
    return replace(solution, certificate=certificate)
