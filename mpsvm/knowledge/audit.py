"""Does a classifier give every point of a rule's region the rule's label?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mpsvm.arrays import Matrix
from mpsvm.knowledge.extent import samplers_for
from mpsvm.knowledge.geometry import find_point, minimize
from mpsvm.knowledge.region import Region, describe_point
from mpsvm.knowledge.rule import Rule
from mpsvm.knowledge.sampling import Sampler

Decide = Callable[[np.ndarray], np.ndarray]

_MIXTURES = 200
_CLEAR_WIN = 1e-6
_SEARCHES = 2


@dataclass(frozen=True, eq=False)
class RuleAudit:
    """What a classifier does on a rule's region, within the domain.

    `worst_margin` is the least lead of the rule's class there, or -inf; the rule `holds` if it is positive.
    Otherwise `counterexample` is a point of the region that gets another label. The one exception is a rule
    that only reaches a tie, which its own class wins: it does not hold, yet has no counterexample.
    `proved` is False where the verdict rests on a search that found no counterexample. `feature_names` names the
    counterexample's entries. A record prints as a sentence.

    >>> from mpsvm.knowledge import Rule, RuleAudit
    >>> print(RuleAudit(Rule("a >= 5", "R"), worst_margin=1.0, counterexample=None, proved=True))
    if a >= 5 then R: holds, with a worst margin of 1
    """

    rule: Rule
    worst_margin: float
    counterexample: np.ndarray | None
    proved: bool
    feature_names: Sequence[str] = field(default=(), repr=False)

    @property
    def holds(self) -> bool:
        return self.worst_margin > 0

    def __str__(self) -> str:
        if self.counterexample is not None:
            verdict = f"broken at {describe_point(self.counterexample, self.feature_names)}"
        elif not self.holds:
            verdict = "met only by a tie that goes to its class"
        else:
            verdict = "holds" if self.proved else "holds at every point searched (not proved)"
        return f"{self.rule}: {verdict}, with a worst margin of {self.worst_margin + 0.0:.4g}"


class _Finding(NamedTuple):
    margin: float
    counterexample: np.ndarray | None
    proved: bool = True


def audit_linear(
    regions: Sequence[Region],
    feature_names: Sequence[str],
    coef: ArrayLike,
    intercept: ArrayLike,
    codes: ArrayLike,
    decide: Decide | None = None,
) -> list[RuleAudit]:
    """Audit each rule, in order, against the two-class functions f = coef @ x + intercept.

    `codes[k, p]` is the side of class k in problem p: +1, -1, or 0 where it takes no part. With two classes
    the margin is ±f, and one against the rest it is the least f_label - f_other; both are exact. Any other
    code needs `decide`, which maps points to scores whose arg max is the prediction. There a rule is proved
    by winning all its own problems; failing that, its margin is the least lead in score that a search finds.

    >>> from mpsvm.knowledge import Rule, audit_linear, resolve_rules
    >>> regions = resolve_rules([Rule("a >= 5", "R"), Rule("a <= 3", "N")], ["a"], ["N", "R"])
    >>> for record in audit_linear(regions, ["a"], coef=[[0.4]], intercept=[-1], codes=[[-1], [1]]):
    ...     print(record)
    if a >= 5 then R: holds, with a worst margin of 1
    if a <= 3 then N: broken at a = 3, with a worst margin of -0.2
    """
    planes, sides = np.column_stack([coef, intercept]).astype(float), np.asarray(codes)

    def examine(region: Region) -> _Finding:
        if sides.shape[1] == 1:
            return _examine_scores(region, (sides > 0) * planes)  # the scores are 0 and f
        if np.array_equal(sides, 2 * np.eye(len(sides)) - 1):
            return _examine_scores(region, planes)
        if decide is None:
            raise TypeError("These codes predict by votes, so the audit needs `decide`.")
        return _examine_votes(region, planes, sides, decide)

    return _verdicts(regions, [examine(region) for region in regions], feature_names)


def audit_by_search(
    regions: Sequence[Region],
    feature_names: Sequence[str],
    decide: Decide,
    extent: np.ndarray | None = None,
    rows: Matrix | None = None,
) -> list[RuleAudit]:
    """Audit each rule, in order, by a search that can find a counterexample but cannot prove that there is none.

    `decide` maps points to a score for each class, whose arg max is the prediction. `extent` holds the least and
    the greatest value of each feature in the data, around which an unbounded region is cut. The search also
    looks near `rows`, such as the points of a basis.

    >>> import numpy as np
    >>> from mpsvm.knowledge import Rule, audit_by_search, resolve_rules
    >>> regions = resolve_rules(Rule("a**2 <= 1", "R"), ["a"], ["N", "R"])
    >>> [record] = audit_by_search(regions, ["a"], lambda X: np.hstack([0 * X, 2 - X**4]))
    >>> record.holds, record.proved, round(record.worst_margin, 2)
    (True, False, 1.0)
    """
    if not regions:
        return []
    samplers, _ = samplers_for(regions, extent, np.random.default_rng(1))  # not the points that a fit has seen
    findings = [_examine_by_search(sampler, decide, rows) for sampler in samplers]
    return _verdicts([sampler.region for sampler in samplers], findings, feature_names)


def leads(scores: np.ndarray, label: int) -> np.ndarray:
    """By how much a class's score exceeds all the others, in each row."""
    return scores[:, label] - np.delete(scores, label, axis=1).max(axis=1)


def _verdicts(regions: Sequence[Region], found: Sequence[_Finding], feature_names: Sequence[str]) -> list[RuleAudit]:
    records = []
    for (_, rule), group in groupby(zip(regions, found, strict=True), lambda pair: (pair[0].rule_index, pair[0].rule)):
        findings = [finding for _, finding in group]
        broken = [finding for finding in findings if finding.counterexample is not None]
        counterexample = min(broken, key=lambda finding: finding.margin).counterexample if broken else None
        margin = min(finding.margin for finding in findings)
        proved = bool(broken) or all(finding.proved for finding in findings)
        records.append(RuleAudit(rule, margin, counterexample, proved, feature_names))
    return records


def _examine_scores(region: Region, scores: np.ndarray) -> _Finding:
    """The prediction is the arg max of affine scores, each a row (w, b)."""
    margins, points = _least_values(region, scores[region.label] - np.delete(scores, region.label, axis=0))
    if margins.min() > 0:
        return _Finding(float(margins.min()), None)
    predictions = np.argmax(points @ scores[:, :-1].T + scores[:, -1], axis=1)
    return _Finding(float(margins.min()), _worst(points, margins, predictions != region.label))


def _examine_votes(region: Region, planes: np.ndarray, sides: np.ndarray, decide: Decide) -> _Finding:
    """The prediction is by votes, so the set that a class wins is not convex."""
    contests = [(side[:, None] * planes)[side != 0] for side in sides]
    margins, minimizers = _least_values(region, contests[region.label])
    if margins.min() > 0:
        return _Finding(float(margins.min()), None)

    corners = list(minimizers)
    for rival in contests[: region.label] + contests[region.label + 1 :]:
        corners += list(_least_values(region, -rival)[1])
        outright_win = find_point(region.cut(-rival[:, :-1], rival[:, -1] - _CLEAR_WIN))
        if outright_win is not None:
            corners.append(outright_win)
    # Where it loses a contest, equal votes go to the larger sum of values. With three classes nothing else is left.
    sums = sides @ planes
    for contest in contests[region.label][margins < -_CLEAR_WIN]:
        lost = region.cut(contest[None, :-1], -contest[-1:] - _CLEAR_WIN)
        corners += list(_least_values(lost, sums[region.label] - np.delete(sums, region.label, axis=0))[1])
    # A small concentration keeps most mixtures near an edge, where a lead is most often lost.
    shares = np.random.default_rng(0).dirichlet(np.full(len(corners), 2 / len(corners)), _MIXTURES)
    points = np.clip(np.vstack([corners, shares @ corners]), region.lower, region.upper)
    return _examine_points(points, region.label, decide)


def _examine_by_search(sampler: Sampler, decide: Decide, rows: Matrix | None) -> _Finding:
    label = sampler.region.label
    lowest = [sampler.search(lambda points: leads(decide(points), label), rows)[0][0] for _ in range(_SEARCHES)]
    return _examine_points(np.array(lowest), label, decide)


def _examine_points(points: np.ndarray, label: int, decide: Decide) -> _Finding:
    scores = np.asarray(decide(points))
    margins = leads(scores, label)
    counterexample = _worst(points, margins, scores.argmax(axis=1) != label)
    return _Finding(float(margins.min()), counterexample, proved=counterexample is not None)


def _least_values(region: Region, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each affine function's least value, and its minimiser; for -inf, a point where it is at most -1."""
    values, points = [], []
    for w, b in zip(planes[:, :-1], planes[:, -1], strict=True):
        point, ray = minimize(region, w)
        value = w @ point + b
        values.append(value if ray is None else -np.inf)
        # Overshoot in proportion to the value, so that rounding cannot undo the step.
        points.append(point if ray is None else point + ray * (value + abs(value) + 1) / -(w @ ray))
    return np.array(values), np.clip(points, region.lower, region.upper)


def _worst(points: np.ndarray, margins: np.ndarray, mispredicted: np.ndarray) -> np.ndarray | None:
    return points[mispredicted][np.argmin(margins[mispredicted])] if mispredicted.any() else None
