"""Turn solutions into an estimator's fitted attributes: arrays and small records, in the user's units."""

import copy
from typing import Any, Self

import numpy as np

from mpsvm.arrays import Array, Matrix
from mpsvm.modelling.certificate import Certificate
from mpsvm.modelling.kernel_map import KernelMap
from mpsvm.modelling.solving import Solution
from mpsvm.modelling.standardizing import Standardizer
from mpsvm.modelling.training_set import TrainingSet
from mpsvm.multiclass import code_for


class FittedAttributes:
    """For type checkers. Annotations on an estimator itself would become its parameters."""

    n_features_in_: int
    feature_names_in_: Array
    classes_: Array
    coef_: Array
    intercept_: Array
    basis_: Matrix
    dual_coef_: Array
    support_: Array
    objective_: float
    terms_: dict[str, float]
    duals_: dict[str, Any]
    certificate_: Certificate
    history_: Array
    n_iter_: int
    estimators_: list[Self]
    _code: Array
    _kernel_map: KernelMap | None


def store(
    estimator: Any,
    data: TrainingSet,
    code: Array,
    solutions: list[Solution],
    weights: Array,
    standardizer: Standardizer,
    mapping: KernelMap | None,
) -> None:
    """`weights` has a row for each solution, and a column for each feature or each point of the basis."""
    intercepts = np.array([solution.b for solution in solutions])
    if mapping is None:
        weights = weights / standardizer.scale
        intercepts -= weights @ standardizer.mean
    is_multiclass = len(solutions) > 1
    parts = [copy.copy(estimator) for _ in solutions] if is_multiclass else [estimator]
    support = np.zeros(len(data.given_labels), bool)
    for p, (part, sides, solution) in enumerate(zip(parts, code.T, solutions, strict=True)):
        _store_functions(part, weights[[p]], intercepts[[p]], mapping)
        is_own = np.append(sides != 0, not is_multiclass or sides.all())[data.given_labels]
        _store_evidence(part, solution, data.subset(sides[data.labels] != 0), sides, is_own)
        support[np.flatnonzero(is_own)[part.support_]] = True
        part._code = code_for(2, "ovo")
        if is_multiclass:
            part.classes_ = np.array([False, True]) if sides.all() else data.classes[sides != 0]
            part.knowledge = None  # its labels are not this part's
    estimator.classes_, estimator._code = data.classes, code
    if is_multiclass:
        _store_functions(estimator, weights, intercepts, mapping)
        _store_totals(estimator, parts)
        estimator.support_ = np.flatnonzero(support)


def _store_functions(estimator: Any, weights: Array, intercepts: Array, mapping: KernelMap | None) -> None:
    estimator.intercept_ = intercepts
    if mapping is None:
        estimator._kernel_map, estimator.coef_ = None, weights
    else:
        is_used = np.flatnonzero(weights.any(axis=0))
        estimator._kernel_map, estimator.dual_coef_ = mapping.keeping(is_used), weights[:, is_used]
        estimator.basis_ = estimator._kernel_map.basis


def _store_evidence(part: Any, solution: Solution, data: TrainingSet, sides: Array, is_own: Array) -> None:
    """Rows are numbered as in a fit on this problem's classes alone, with the rows of weight zero counted."""
    part.objective_, part.terms_, part.duals_ = solution.objective, solution.terms, dict(solution.duals)
    part.certificate_, part.n_iter_ = solution.certificate, solution.steps
    part.history_ = np.array(solution.history or [solution.objective])
    numbers = (np.cumsum(is_own) - 1)[data.rows]
    multipliers: Any = solution.duals.get("margin")
    if is_per_row := np.shape(multipliers) == numbers.shape:
        part.duals_["margin"] = np.bincount(numbers, multipliers, is_own.sum()).astype(float)
    if is_per_row and multipliers.any():  # some mixed-integer solvers give none
        part.support_ = numbers[multipliers != 0]
    else:
        part.classes_ = np.array([False, True])
        part.support_ = numbers[sides[data.labels] * part._scores(data.X)[:, 0] <= 1 + part.tol]


def _store_totals(estimator: Any, parts: list[Any]) -> None:
    estimator.estimators_ = parts
    estimator.objective_ = sum(part.objective_ for part in parts)
    estimator.history_, estimator.n_iter_ = (np.array([estimator.objective_]), sum(part.n_iter_ for part in parts))
    estimator.certificate_ = Certificate.worst_of([part.certificate_ for part in parts])
    terms = dict.fromkeys(name for part in parts for name in part.terms_)
    estimator.terms_ = {name: sum(part.terms_.get(name, 0.0) for part in parts) for name in terms}
    constraints = dict.fromkeys(name for part in parts for name in part.duals_)
    estimator.duals_ = {name: [part.duals_.get(name) for part in parts] for name in constraints}
