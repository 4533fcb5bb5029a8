"""From rules, which name features and classes, to regions, which index them."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mpsvm.errors import InfeasibleError, suggestion
from mpsvm.knowledge.formula import Formula
from mpsvm.knowledge.geometry import find_point
from mpsvm.knowledge.parser import Branch, Indicator, Inequality
from mpsvm.knowledge.region import Region, describe_point
from mpsvm.knowledge.rule import Rule, as_rules, mention
from mpsvm.knowledge.spelling import QUOTED, shorten

Bounds = tuple[ArrayLike | None, ArrayLike | None]
Domain = Bounds | Mapping[str, Bounds | str] | None
ONE_HOT = "one-hot"  # in a domain: of the features `name=category`, exactly one is 1 and the others are 0


def resolve_rules(
    rules: Rule | Iterable[Rule], feature_names: Sequence[str], classes: ArrayLike, domain: Domain = None
) -> list[Region]:
    """One region for each `or` branch of each rule, cut to the domain.

    An empty branch is dropped. A rule whose branches are all empty is refused, since it would say nothing.

    >>> from mpsvm.knowledge import Rule, resolve_rules
    >>> regions = resolve_rules(Rule("a <= 1 or a >= 3 or a >= 9", "R"), ["a"], ["N", "R"], domain=(0, 5))
    >>> [(region.lower.item(), region.upper.item()) for region in regions]
    [(0.0, 1.0), (3.0, 5.0)]
    """
    lower, upper = check_domain(domain, feature_names)
    columns = _columns(feature_names)
    class_list = np.asarray(classes).tolist()
    no_lower, no_upper = check_domain(None, feature_names)
    regions = []
    choices = _choices(rules := as_rules(rules), domain, columns)
    for rule_index, rule in enumerate(rules):
        _check_features(rule, columns, len(feature_names))
        label = _class_index(rule, class_list)
        whole_domain = Region(rule, label, lower, upper, np.empty((0, len(lower))), np.empty(0), rule_index)
        if inside := _nonempty_branches(whole_domain, columns, choices):
            regions += inside
        elif _nonempty_branches(replace(whole_domain, lower=no_lower, upper=no_upper), columns, choices):
            raise ValueError(
                f"The rule {mention(rule)} is empty within the domain: every point that meets its condition "
                "lies outside. Widen the domain, or correct the rule."
            )
        else:
            raise ValueError(
                f"The rule {mention(rule)} is empty: no point meets all its conditions. "
                "Check the direction of each comparison, and whether an 'and' should be an 'or'."
            )
    return regions


def check_domain(domain: Domain, feature_names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper bound of each feature, from None, `(low, high)` or `{name: (low, high)}`.

    A side is a number or one number per feature. None or an infinity leaves it open. In place of bounds,
    "one-hot" declares a text column, whose features are named as `colour=red` is.

    >>> from mpsvm.knowledge import check_domain
    >>> check_domain({"age": (0, None)}, ["age", "change"])
    (array([  0., -inf]), array([inf, inf]))
    """
    lower, upper = _sides((None, None), len(feature_names))
    if isinstance(domain, Mapping):
        columns = _columns(feature_names)
        for name, bounds in domain.items():
            is_text = isinstance(bounds, str) and bounds == ONE_HOT
            where = list(_categories(name, columns).values()) if is_text else [columns[name]] if name in columns else []
            if not where:
                raise _unknown_feature("The domain", f"{name}=..." if is_text else name, columns)
            lower[where], upper[where] = _sides((0, 1) if is_text else bounds, 1)
    elif domain is not None:
        lower, upper = _sides(domain, len(feature_names))
    valid = (lower <= upper) & (lower < np.inf) & (upper > -np.inf)
    if not valid.all():
        j = int(np.argmin(valid))
        raise ValueError(
            f"The domain of {feature_names[j]!r}, ({lower[j]:g}, {upper[j]:g}), holds no number. "
            "Give (low, high) with low <= high, and None for an open side."
        )
    return lower, upper


def check_consistent(
    regions: Sequence[Region], feature_names: Sequence[str], samples: Sequence[np.ndarray] = ()
) -> None:
    """Raise `InfeasibleError` if two regions with different labels share a point, as hard rules must not.

    Where a region has curves, only its `samples` can show that: there is an array of them for each region.

    >>> from mpsvm.knowledge import Rule, check_consistent, resolve_rules
    >>> rules = [Rule("a >= 2", "R"), Rule("a <= 2", "N")]
    >>> check_consistent(resolve_rules(rules, ["a"], ["N", "R"]), ["a"])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    mpsvm.errors.InfeasibleError: The hard rules ... contradict each other at the point a = 2. ...
    """
    for (i, first), (j, second) in combinations(enumerate(regions), 2):
        if first.label == second.label:
            continue
        if first.curves or second.curves:
            shared = (
                [*samples[i][second.contains(samples[i])], *samples[j][first.contains(samples[j])]] if samples else []
            )
            point = shared[0] if shared else None
        else:
            lower, upper = np.maximum(first.lower, second.lower), np.minimum(first.upper, second.upper)
            point = find_point(replace(first, lower=lower, upper=upper).cut(second.B, second.d))
        if point is not None:
            raise InfeasibleError(
                f"The hard rules {mention(first.rule)} and {mention(second.rule)} contradict each other at "
                f"the point {describe_point(point, feature_names)}. Leave a gap between them ('<' and '>' "
                "include the boundary), or make them soft with a finite knowledge_weight."
            )


def _columns(feature_names: Sequence[str]) -> dict[Hashable, int]:
    return {name: j for j, name in enumerate(feature_names)}


def _categories(column: Hashable, columns: Mapping[Hashable, int]) -> dict[str, int]:
    """The categories of a text column, each with the place of its 0/1 feature."""
    prefix = f"{column}="
    return {str(name).removeprefix(prefix): j for name, j in columns.items() if str(name).startswith(prefix)}


def _choices(rules: list[Rule], domain: Domain, columns: Mapping[Hashable, int]) -> list[np.ndarray]:
    """The features of each text column that the domain declares, or that a rule compares with a category."""
    declared = domain.items() if isinstance(domain, Mapping) else ()
    names = {name for name, bounds in declared if isinstance(bounds, str)}
    names |= {name.column for rule in rules for name in _names(rule) if isinstance(name, Indicator)}
    return [np.array(list(found.values())) for name in sorted(names) if (found := _categories(name, columns))]


def _names(rule: Rule) -> list[Any]:
    return [name for branch in rule.branches for inequality in branch for name in inequality.features]


def _sides(bounds: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    def side(values: Any, open_end: float) -> np.ndarray:
        entries = np.asarray(values, dtype=object)
        return np.full(count, np.where(np.equal(entries, np.array(None)), open_end, entries).astype(float))

    try:
        low, high = bounds
        return side(low, -np.inf), side(high, np.inf)
    except (TypeError, ValueError):
        raise ValueError(
            f"A domain is (low, high) or {{name: (low, high)}}, but got {shorten(repr(bounds))}. "
            "Each side is a number or None; in the first form it may also have one entry per feature."
        ) from None


def _check_features(rule: Rule, columns: Mapping[Hashable, int], count: int) -> None:
    if rule.width is None:
        _refuse_name_as_arithmetic(rule, columns)
        if unknown := {name for name in _names(rule) if name not in columns}:
            name = min(unknown, key=lambda name: (not _categories(name, columns), name))  # colour, in colour == red
            raise _unknown_feature(f"The rule {mention(rule)}", name, columns)
    elif rule.width != count:
        raise ValueError(
            f"In the rule {mention(rule)}, B has {rule.width} columns, but there are {count} features. "
            "Give B one column per feature."
        )


def _refuse_name_as_arithmetic(rule: Rule, columns: Mapping[Hashable, int]) -> None:
    """Without backquotes, the feature `dose-1` would be read as the feature dose, less 1."""
    bare = re.sub(QUOTED, "`", rule.text)
    if not (symbols := set(bare) & set("+-*/(")):
        return
    for name in (name for name in map(str, columns) if not symbols.isdisjoint(name) and name in bare):
        if any(map(str.isalpha, name)) and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", bare):
            raise ValueError(
                f"The rule {mention(rule)} reads the feature {name!r} as arithmetic. Write `{name}`, in backquotes; "
                "or, if arithmetic is meant, space it differently."
            )


def _unknown_feature(subject: str, name: Hashable, columns: Mapping[Hashable, int]) -> ValueError:
    column = name.column if isinstance(name, Indicator) else name
    if categories := list(_categories(column, columns)):
        return ValueError(
            f"{subject} gives the text column {column!r} none of its categories, which go in quotes, as in "
            f'{column} == "{categories[0]}". They are {shorten(", ".join(map(repr, categories)), 400)}.'
        )
    if column in columns:
        return ValueError(f"{subject} compares {column!r} with text, but it holds numbers. Leave the quotes out.")
    near = suggestion(str(column), map(str, columns))
    return ValueError(
        f"{subject} names the unknown feature {column!r}. {near}The {len(columns)} features are "
        f"{shorten(', '.join(map(str, columns)))}. In a rule, an unusual name goes in backquotes."
    )


def _class_index(rule: Rule, classes: list[Hashable]) -> int:
    for key in (lambda value: value, str, _number):
        matches = [i for i, candidate in enumerate(classes) if key(candidate) == key(rule.label)]
        if len(matches) == 1:
            return matches[0]
    raise ValueError(
        f"The rule {mention(rule)} has the unknown label {rule.label!r}. "
        f"Use one of the classes {shorten(', '.join(map(repr, classes)), 400)}."
    )


def _number(label: Any) -> float:
    try:
        return float(label)
    except (TypeError, ValueError):
        return np.nan  # equal to nothing


def _nonempty_branches(domain: Region, columns: Mapping[Hashable, int], choices: list[np.ndarray]) -> list[Region]:
    regions = (_choose(_restrict(domain, branch, columns), choices) for branch in domain.rule.branches)
    return [region for region in regions if find_point(region) is not None]


def _choose(region: Region, choices: list[np.ndarray]) -> Region:
    """The part of a region in which each text column has one category."""
    lower, upper, free, bound = region.lower.copy(), region.upper.copy(), [], []
    for group in choices:
        lower[group], upper[group] = np.ceil(np.maximum(lower[group], 0)), np.floor(np.minimum(upper[group], 1))
        if lower[group].sum() == 1:
            upper[group] = np.minimum(lower[group], upper[group])
        elif upper[group].sum() == 1:
            lower[group] = np.maximum(lower[group], upper[group])
        elif upper[group].any() and (lower[group] == 0).all() and not region.tied[group].any():
            free.append(group)
        else:
            bound.append(group)
    return replace(region, lower=lower, upper=upper, choices=tuple(free)).summing_to_one(bound)


def _restrict(box: Region, branch: Branch, columns: Mapping[Hashable, int]) -> Region:
    """The part of a box that meets a branch. A linear condition on a single feature becomes a bound."""
    lower, upper = box.lower.copy(), box.upper.copy()
    rows, d = [], []
    for features, coefficients, bound in (part for part in branch if isinstance(part, Inequality)):
        where = [columns[feature] if isinstance(feature, str) else feature for feature in features]
        if len(where) > 1:
            rows.append(np.bincount(where, coefficients, minlength=len(lower)))
            d.append(bound)
        elif coefficients[0] > 0:
            upper[where[0]] = min(upper[where[0]], bound / coefficients[0])
        else:
            lower[where[0]] = max(lower[where[0]], bound / coefficients[0])
    B = np.reshape(rows, (len(rows), len(lower)))
    curves = tuple(part.in_columns(columns) for part in branch if isinstance(part, Formula))
    return replace(box, lower=lower, upper=upper, B=B, d=np.array(d), curves=curves)
