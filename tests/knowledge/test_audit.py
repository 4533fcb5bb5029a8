from itertools import combinations

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mpsvm.knowledge import Rule, audit_linear, resolve_rules

NAMES = ["a", "b", "c"]
TWO_CLASSES = [[-1], [1]]
ONE_AGAINST_ONE = np.array([[-1, -1, 0], [1, 0, -1], [0, 1, 1]])
seeds = st.integers(0, 10_000)


def audit(text, w, b, label=1, domain=None):
    regions = resolve_rules(Rule(text, label), NAMES, [0, 1], domain)
    [record] = audit_linear(regions, NAMES, [w], [b], TWO_CLASSES)
    return record


def inequalities(region):
    B = np.vstack([region.B, np.eye(3), -np.eye(3)])
    return B, np.concatenate([region.d, region.upper, -region.lower])


def vertices(region):
    B, d = inequalities(region)
    bases = [list(rows) for rows in combinations(range(len(B)), 3) if abs(np.linalg.det(B[list(rows)])) > 1e-9]
    points = np.array([np.linalg.solve(B[rows], d[rows]) for rows in bases])
    return points[(points @ B.T <= d + 1e-9).all(axis=1)]


def contains(region, point):
    B, d = inequalities(region)
    return np.isfinite(point).all() and (B @ point <= d + 1e-9 * (1 + np.abs(B) @ np.abs(point))).all()


def random_region(rng, label, unit=1.0, radius=1.0):
    """A box cut by up to three planes, in features of the given sizes."""
    count = rng.integers(4)
    B = np.vstack([rng.normal(size=(count, 3)) * (rng.random((count, 3)) < 0.8), [1, 0, 0]])
    rule = Rule.polyhedron(B / unit, rng.random(count + 1), label)
    return resolve_rules(rule, NAMES, [0, 1, 2], (-radius * unit, radius * unit))[0]


@given(seeds, st.lists(st.sampled_from([1e-6, 1.0, 1e9]), min_size=3, max_size=3), st.integers(0, 1))
def test_two_classes_agree_with_the_vertices_in_any_units(seed, unit, label):
    unit = np.array(unit)
    plain, region = (random_region(np.random.default_rng(seed), label, size) for size in (1.0, unit))
    *w, b = np.random.default_rng(seed + 1).normal(size=4) * [1, 1, 1, 3]
    [record] = audit_linear([region], NAMES, [w / unit], [b], TWO_CLASSES)
    assert record.worst_margin == pytest.approx(min((2 * label - 1) * (vertices(plain) @ w + b)))
    assert record.proved
    assert record.holds == (record.counterexample is None)
    if not record.holds:
        assert contains(plain, record.counterexample / unit)
        assert (record.counterexample / unit @ w + b > 0) != label


@given(seeds, st.lists(st.sampled_from([1e-6, 1.0, 1e9]), min_size=3, max_size=3))
def test_an_open_region_is_the_limit_of_large_ones(seed, unit):
    unit = np.array(unit)
    large, larger = (random_region(np.random.default_rng(seed), 1, radius=radius) for radius in (1e4, 1e5))
    region = random_region(np.random.default_rng(seed), 1, unit, np.inf)
    rng = np.random.default_rng(seed + 1)
    w = -rng.choice([1, 1, 1, -1], len(large.B)) @ large.B
    [record] = audit_linear([region], NAMES, [w / unit], [1.0], TWO_CLASSES)
    least, lesser = (min(vertices(box) @ w + 1) for box in (large, larger))
    assert record.worst_margin == pytest.approx(least if lesser > least - 1e-3 else -np.inf)
    if not record.holds:
        assert contains(region, record.counterexample)
        assert record.counterexample / unit @ w + 1 < 0


@given(seeds, st.integers(0, 2))
def test_one_against_the_rest_agrees_with_the_vertices(seed, label):
    rng = np.random.default_rng(seed)
    region, coef, intercept = random_region(rng, label), rng.normal(size=(3, 3)), 4 * rng.normal(size=3)
    [record] = audit_linear([region], NAMES, coef, intercept, 2 * np.eye(3) - 1)
    scores = vertices(region) @ coef.T + intercept
    assert record.worst_margin == pytest.approx(np.min(scores[:, [label]] - np.delete(scores, label, axis=1)))
    if not record.holds:
        assert contains(region, record.counterexample)
        assert np.argmax(coef @ record.counterexample + intercept) != label


def audit_votes(region, coef, intercept):
    def decide(points):
        f = points @ np.transpose(coef) + intercept
        votes = (np.where(f > 0, 1, -1)[:, None] == ONE_AGAINST_ONE).sum(axis=2)
        return votes + np.tanh(f @ ONE_AGAINST_ONE.T / 100) / 3

    [record] = audit_linear([region], NAMES, coef, intercept, ONE_AGAINST_ONE, decide)
    return record, lambda points: decide(np.atleast_2d(points)).argmax(axis=1)


@given(seeds, st.integers(0, 2))
@example(6120, 2)  # broken only where each class wins one contest
def test_one_against_one_agrees_with_a_dense_sample(seed, label):
    rng = np.random.default_rng(seed)
    region = random_region(rng, label)
    intercept = rng.normal(size=3) + 2 * ONE_AGAINST_ONE[label]
    record, predict = audit_votes(region, rng.normal(size=(3, 3)), intercept)
    corners = vertices(region)
    if record.holds:
        assert (predict(rng.dirichlet(np.full(len(corners), 0.1), 2000) @ corners) == label).all()
    else:
        assert record.proved
        assert contains(region, record.counterexample)
        assert predict(record.counterexample) != label


def test_a_vote_won_only_on_summed_values_holds_unproved():
    [region] = resolve_rules(Rule("a >= 0", 0), NAMES, [0, 1, 2])
    record, _ = audit_votes(region, np.zeros((3, 3)), [-9, 1, -1])
    assert (record.holds, record.proved, record.counterexample) == (True, False, None)
    assert "not proved" in str(record)


def test_a_vote_lost_far_away_is_found():
    [region] = resolve_rules(Rule("a >= 0", 0), NAMES, [0, 1, 2])
    record, predict = audit_votes(region, [[0, 0, 0], [1, 0, 0], [0.001, 0, 0]], [-1e6, -1, -5])
    assert (record.holds, record.proved) == (False, True)
    assert predict(record.counterexample) == 2


@pytest.mark.parametrize(
    ("text", "w", "margin"),
    [
        ("a >= 2", [1, 0, 0], 1),
        ("a >= 2", [1, 1e-12, 0], -np.inf),
        ("a + 3*b >= 2", [1, 3 + 3e-9, 0], 1),
        ("a + 3*b >= 2", [1, 3 + 3e-6, 0], -np.inf),
        ("a + 3*b == 2", [1 - 1e-9, 3, 0], 1),
        ("a + 0.1 + 0.2 >= b + 0.3 and b + c >= 2", [1, 0, 1], 1),
        ("a + b >= 2 and a - b >= 1 and -1e12 <= a <= 1e12 and b <= 1e12", [1, 0, 0], 0.5),
        ("a - b >= 60 and 1.7e9 <= b <= 1.8e9", [1, -1, 0], 59),
    ],
)
def test_only_a_real_slope_is_unbounded(text, w, margin):
    record = audit(text, w, -1)
    assert record.worst_margin == pytest.approx(margin)
    assert record.holds or record.counterexample @ w - 1 < 0


def test_a_tie_has_a_counterexample_only_if_the_other_class_wins_it():
    lost, won = audit("a >= 1", [1, 0, 0], -1, label=1), audit("a <= 1", [1, 0, 0], -1, label=0)
    assert (lost.worst_margin, lost.holds, lost.counterexample.tolist()) == (0, False, [1, 0, 0])
    assert (won.worst_margin, won.holds, won.counterexample) == (0, False, None)
    assert "tie" in str(won)


def test_each_rule_gets_one_record_from_its_worst_branch():
    either, other = Rule("a >= 3 or a == -2 or a == -1", 1), Rule("a <= -5", 0)
    regions = resolve_rules([either, either, other], NAMES, [0, 1])
    records = audit_linear(regions, NAMES, [[1, 0, 0]], [0], TWO_CLASSES)
    assert [(record.rule, record.worst_margin) for record in records] == [
        (either, -2),
        (either, -2),
        (other, 5),
    ]
    assert "broken at a = -2, b = 0, c = 0" in str(records[0])


def test_a_wide_counterexample_is_shown_by_its_non_zero_features():
    names = [f"x{j}" for j in range(1000)]
    regions = resolve_rules(Rule("x500 >= 1", 1), names, [0, 1], (0, 1))
    [record] = audit_linear(regions, names, np.zeros((1, 1000)), [-1], TWO_CLASSES)
    assert "broken at x500 = 1, all else 0," in str(record)
