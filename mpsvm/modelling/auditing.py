"""Audit a fitted estimator against rules."""

from collections.abc import Iterable
from typing import Any

from mpsvm.knowledge import Rule, RuleAudit, audit_linear, resolve_rules
from mpsvm.modelling.training_set import feature_names


def audit(estimator: Any, rules: Rule | Iterable[Rule] | None) -> list[RuleAudit]:
    if estimator._kernel_map is not None:
        raise ValueError("Rules can be audited only on a linear classifier: use kernel='linear'.")
    if rules is None:
        return []
    names = feature_names(estimator)
    regions = resolve_rules(rules, names, estimator.classes_, estimator.domain)
    return audit_linear(regions, names, estimator.coef_, estimator.intercept_, estimator._code, estimator._scores)
