"""The evidence that an answer is optimal, computed from the answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import TYPE_CHECKING, Self

import numpy as np

from mpsvm.matrices import to_dense
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.duality import lower_bound
from mpsvm.solvers.program import Answer, Program

if TYPE_CHECKING:
    import cvxpy as cp

BEST_TO_WORST = ("optimal", "local", "approximate", "inaccurate", "time_limit")


@dataclass(frozen=True)
class Certificate:
    """How near to optimal a fit is.

    Attributes
    ----------
    status : str
        "optimal" if `gap` and `violation` are both within the estimator's `tol`. With a concave term it is
        "local" instead, and the gap is that of the model linearised at the answer. Otherwise "time_limit" if
        time ran out, and "inaccurate" if the solvers could do no better; both come with a `ConvergenceWarning`.
        An online learner's is "approximate".
    gap : float
        The relative distance from the declared objective to the lower bound that the multipliers prove.
    violation : float
        The most that any constraint is broken by, relative to the size of its two sides.
    error : float
        The larger of `gap` and `violation`.
    solver : str
        The solver that found the answer.
    """

    status: str
    gap: float
    violation: float
    solver: str

    def __str__(self) -> str:
        return f"{self.status}: gap {self.gap:.1e}, violation {self.violation:.1e}, by {self.solver}"

    @property
    def error(self) -> float:
        return max(self.gap, self.violation)

    @classmethod
    def judged(
        cls, gap: float, violation: float, solver: str, tol: float, budget: Budget, best: str = "optimal"
    ) -> Self:
        """The certificate whose status these figures earn."""
        is_met = gap <= tol and violation <= tol
        return cls(best if is_met else "time_limit" if budget.spent else "inaccurate", gap, violation, solver)

    @classmethod
    def worst_of(cls, parts: Sequence[Self]) -> Self:
        return cls(
            max((part.status for part in parts), key=BEST_TO_WORST.index),
            max(part.gap for part in parts),
            max(part.violation for part in parts),
            ", ".join(sorted({part.solver for part in parts})),
        )


@np.errstate(all="ignore")  # a failed solve may leave any numbers at all
def relative_gap(objective: float, program: Program, answer: Answer) -> float:
    """The gap between the declared `objective` and the bound that `answer` proves on the whole `program`."""
    if answer.search_bound is None:
        bound, doubt = lower_bound(program, answer.x, answer.u)
    else:
        bound, doubt = answer.search_bound, 0.0
    if not np.isfinite([objective, bound, doubt]).all():
        return np.inf
    negligible = 1e-3 * program.prices.min()  # an optimum of 0 has no size of its own to be measured against
    return float((abs(objective - bound) + doubt) / max(abs(objective), abs(bound), negligible))


@np.errstate(all="ignore")
def worst_violation(constraints: Iterable[tuple["cp.Constraint", float]], program: Program, answer: Answer) -> float:
    """Measured on the declared constraints, at the values that their variables hold. Each comes with its unit.

    The conditioned program's rows count too: in the user's units, weights may be so small that all pass.
    """
    excess = program.linear_excess(answer.x) / np.maximum(1, np.abs(program.rhs[: program.cones.linear_rows]))
    worst = np.max([excess.max(initial=0) / max(1, np.abs(answer.x).max()), *starmap(_violation, constraints)])
    return float(worst) if np.isfinite(worst) else np.inf


def _violation(constraint: "cp.Constraint", unit: float) -> float:
    import cvxpy as cp  # a saved model has a certificate, and predicts without CVXPY

    if 0 in constraint.shape:
        return 0.0
    sides = [to_dense(side.value) for side in constraint.args]
    if isinstance(constraint, cp.constraints.Inequality | cp.constraints.Equality):
        size = np.maximum(np.abs(sides[0]), np.abs(sides[1]))
        excess = (sides[0] - sides[1]) / np.clip(size, unit, np.finfo(float).max)  # a limit may be infinite
        return np.max(np.abs(excess) if isinstance(constraint, cp.constraints.Equality) else excess)
    return np.max(constraint.violation()) / max(unit, *(np.abs(side).max() for side in sides))
