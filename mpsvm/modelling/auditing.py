"""Audit a fitted estimator against rules."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from mpsvm.arrays import Array, Matrix
from mpsvm.knowledge import Rule, RuleAudit, audit_by_search, audit_linear, resolve_rules
from mpsvm.matrices import to_dense
from mpsvm.modelling.kernel_map import KernelMap
from mpsvm.modelling.training_set import feature_names


def audit(estimator: Any, rules: Rule | Iterable[Rule] | None) -> list[RuleAudit]:
    """Exact where both the classifier and the rule are linear, and a search otherwise."""
    if rules is None:
        return []
    mapping, extent, basis = estimator._kernel_map, getattr(estimator, "_extent", None), None
    if mapping is not None:
        require_features(basis := mapping.basis, mapping)
        extent = extent_of(basis, mapping) if extent is None else extent  # a stream keeps only its basis
    names, decide = feature_names(estimator), partial(_class_scores, estimator)
    regions = resolve_rules(rules, names, estimator.classes_, estimator.domain)
    inexact = {region.rule_index for region in regions if region.curves or mapping is not None}
    searched = audit_by_search([r for r in regions if r.rule_index in inexact], names, decide, extent, basis)
    if not (exact := [region for region in regions if region.rule_index not in inexact]):
        return searched
    records = audit_linear(exact, names, estimator.coef_, estimator.intercept_, estimator._code, decide)
    for place, record in zip(sorted(inexact), searched, strict=True):
        records.insert(place, record)
    return records


def extent_of(X: Matrix, mapping: KernelMap | None) -> Array | None:
    """Each feature's least and greatest value, if X has rows and features."""
    if not (_has_features(X, mapping) and X.shape[0]):
        return None
    return np.vstack([to_dense(X.min(axis=0)), to_dense(X.max(axis=0))])


def require_features(X: Matrix, mapping: KernelMap | None) -> None:
    if not _has_features(X, mapping):
        raise ValueError(
            "Rules speak of numeric features, which a precomputed kernel or a kernel on objects hides. "
            "Pass the features as X, with a kernel such as 'rbf' or a function k(X, Z)."
        )


def _has_features(X: Matrix, mapping: KernelMap | None) -> bool:
    return (mapping is None or mapping.kernel is not None) and X.dtype != object


def _class_scores(estimator: Any, points: Array) -> Array:
    """A score for each class; for two classes they are 0 and f."""
    scores = estimator._scores(points)
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
