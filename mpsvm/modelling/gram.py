"""Models that are declared on the kernel matrix of the training rows: classes that set ``gram = True``."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.linalg
from cvxpy.atoms.quad_form import QuadForm

from mpsvm.arrays import Array
from mpsvm.capacity import require_memory
from mpsvm.modelling.model import Model, checked
from mpsvm.modelling.solving import Solution
from mpsvm.modelling.two_class import TwoClassProblem

ROUNDING = float(np.finfo(np.float32).eps)  # a precomputed kernel may have come in single precision


@dataclass(frozen=True)
class GramSolution(Solution):
    """`w` has an entry for each row."""

    coef: Array | None = None  # with a linear kernel, the features' weights, if the solver has them
    kernel_weights: Array | None = None
    is_dual: bool = True


@dataclass(frozen=True)
class GramProblem(TwoClassProblem):
    """The basis is the problem's own rows, so the kernel map gives their square matrix, or a list of them."""

    def model(self, estimator: Any) -> Model:
        rows, kernels = len(self.data.rows), len(getattr(estimator, "kernels", [None]))
        what = f"A declared model on the kernel matrix of {rows:,} rows"
        way_out = "Use fewer rows, a primal model with a basis, or the unedited stock class with solver='auto'."
        require_memory(20 * kernels * rows**2, what, way_out)
        return super().model(estimator)

    def declared(self, estimator: Any, X: Any, keywords: dict[str, Any]) -> Model:
        is_list = isinstance(X, list)
        X = [symmetric(matrix) for matrix in X] if is_list else symmetric(X)
        model = estimator.formulate(X, self.y, self.data.weight.copy(), **keywords)
        model = checked(model, self.y.shape, gram=True, kernels=len(X) if is_list else 0)
        if self.knowledge.regions and _is_dual(model):
            raise ValueError(
                f"{type(estimator).__name__} is a dual model, and rules constrain the primal. Give the knowledge "
                "to TwoNormSVM or OneNormSVM, which take a kernel too."
            )
        if self.knowledge.regions and is_list:
            raise ValueError("Rules need a single kernel, which is fixed before the fit. Use kernel, not kernels.")
        return model

    def solvable(self, model: Model) -> Model:
        """Kernel weights that are not multipliers follow `w`."""
        constraints = dict(model.constraints)
        w, b = model.w, model.b
        if isinstance(b, cp.Constraint):
            constraints[_name_of(b, model, "intercept")], b = b, cp.Constant(0)
        if isinstance(weights := model.kernel_weights, cp.Constraint):
            constraints[_name_of(weights, model, "kernels")] = weights
        elif weights is not None:
            w = cp.hstack([w, weights])
        terms = {name: _with_tested_forms(term, f"term {name!r}") for name, term in model.terms.items()}
        constraints = {name: _with_tested_forms(part, f"constraint {name!r}") for name, part in constraints.items()}
        return Model(w, b, terms, constraints)

    def read_back(self, model: Model, solution: Solution) -> GramSolution:
        (w, kernel_weights), b = np.split(solution.w, [model.w.size]), solution.b
        if isinstance(model.b, cp.Constraint):
            b = float(solution.duals[_name_of(model.b, model, "intercept")].item() * _multiple_of_sum(model.b, model.w))
        if isinstance(model.kernel_weights, cp.Constraint):
            kernel_weights = solution.duals[_name_of(model.kernel_weights, model, "kernels")]
        answer = GramSolution(**vars(solution), is_dual=_is_dual(model))
        return replace(answer, w=w, b=b, kernel_weights=kernel_weights if kernel_weights.size else None)


def _is_dual(model: Model) -> bool:
    """A primal model solves for its intercept. In a dual one it is a multiplier, or is fixed."""
    return isinstance(model.b, cp.Constraint) or not model.b.variables()


def symmetric(matrix: Array) -> Array:
    if np.abs(matrix - matrix.T).max() > 100 * ROUNDING * np.abs(matrix).max():
        raise ValueError("The kernel matrix of the training rows is not symmetric. A kernel has k(x, z) = k(z, x).")
    return (matrix + matrix.T) / 2


def is_semidefinite(matrix: Array) -> bool:
    """Up to rounding. CVXPY's own test is slower, and refuses valid kernel matrices."""
    sizes = np.abs(np.diag(matrix))  # each row's own, so that one huge row excuses no other
    sizes = np.maximum(sizes, max(np.median(sizes), 1e-8 * sizes.max()))
    slack = ROUNDING * np.sqrt(len(matrix)) * sizes + np.finfo(float).tiny
    return scipy.linalg.lapack.dpotrf(matrix + np.diag(slack), overwrite_a=True)[1] == 0


def _name_of(constraint: cp.Constraint, model: Model, default: str) -> str:
    name = next((name for name, other in model.constraints.items() if other is constraint), None)
    if name is None and default in model.constraints:
        raise ValueError(f"The name {default!r} is kept for a constraint that Model itself holds. Rename yours.")
    return name or default


def _multiple_of_sum(constraint: Any, w: Any) -> float:
    """The c for which `constraint` fixes c Σ w, so that the intercept does not depend on how it is written."""
    rng, values = np.random.default_rng(0), []
    for _ in range(3):
        for variable in {*w.variables(), *constraint.variables()}:
            variable.save_value(rng.uniform(size=variable.shape))
        values.append([np.sum(constraint.expr.value), np.sum(w.value)])
    sides, sums = np.diff(values, axis=0).T
    multiple = sides @ sums / (sums @ sums)
    if not np.allclose(sides, multiple * sums):
        raise ValueError("The constraint given as b must fix the sum of w, as y @ alpha == 0 does for w = y * alpha.")
    return round(multiple, 12)


def _with_tested_forms(node: Any, where: str) -> Any:
    """`node`, with the matrix of each `cp.quad_form` marked as semidefinite once it has passed our test."""
    if isinstance(node, QuadForm) and not isinstance(node.args[1], cp.psd_wrap):
        x, matrix = node.args[0], node.args[1].value
        if isinstance(matrix, np.ndarray) and np.isfinite(matrix).all():
            if is_semidefinite(matrix):
                return cp.quad_form(x, matrix, assume_PSD=True)
            if is_semidefinite(-matrix):
                return -cp.quad_form(x, -matrix, assume_PSD=True)
            raise ValueError(
                f"The {where} is not convex: the matrix of its quad_form has a negative eigenvalue. Use a "
                "positive definite kernel, such as 'rbf', or a model without gram, which takes any kernel."
            )
    args = [_with_tested_forms(arg, where) for arg in node.args]
    return node if all(new is old for new, old in zip(args, node.args, strict=True)) else node.copy(args)
