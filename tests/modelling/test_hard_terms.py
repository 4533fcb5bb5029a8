import cvxpy as cp
import numpy as np
import pytest

from mpsvm import InfeasibleError, Model, ModelClassifier, OneNormSVM
from tests.modelling.edits import Edited, HingeSVM
from tests.oracles import G, minimum, one_norm_optimum, signs

X, y = G(16, 20, 2)

SPELLINGS = {
    "(C c)·e": lambda C, c, e: C * c @ e,
    "C (c·e)": lambda C, c, e: C * (c @ e),
    "(e·c) C": lambda C, c, e: e @ c * C,
    "C sum": lambda C, c, e: C * cp.sum(e),
    "sum of C e": lambda C, c, e: cp.sum(C * e),
    "sum of products": lambda C, c, e: cp.sum(cp.multiply(C * c, e)),
    "c·(C e)": lambda C, c, e: c @ (C * e),
    "vdot": lambda C, c, e: cp.vdot(C * c, e),
    "row vector": lambda C, c, e: C * c[None] @ e,
    "mean": lambda C, c, e: C * cp.mean(e),
    "mean of C e": lambda C, c, e: cp.mean(C * e),
    "over m": lambda C, c, e: C * cp.sum(e) / len(c),
    "halved": lambda C, c, e: 0.5 * (C * cp.sum(e)),
    "two prices": lambda C, c, e: C * (cp.sum(e[::2]) + 2 * cp.sum(e[1::2])),
    "python sum": lambda C, c, e: sum(C * e[i] for i in range(len(c))),
    "squares": lambda C, c, e: C / 2 * cp.sum_squares(e),
    "half of squares": lambda C, c, e: C * (cp.sum_squares(e) / 2),
    "squares by class": lambda C, c, e: C * (cp.sum_squares(e[::2]) + cp.sum_squares(e[1::2])),
    "weighted squares": lambda C, c, e: C * c @ e**2,
    "scaled squares": lambda C, c, e: C * cp.sum_squares(cp.multiply(np.sqrt(c), e)),
    "squares of root C": lambda C, c, e: cp.sum_squares(np.sqrt(C) * e),
    "1-norm": lambda C, c, e: C * cp.norm1(e),
    "1-norm of C e": lambda C, c, e: cp.norm1(C * e),
    "2-norm": lambda C, c, e: C * cp.norm(e),
    "max": lambda C, c, e: C * cp.max(e),
    "huber": lambda C, c, e: C * cp.sum(cp.huber(e)),
    "largest": lambda C, c, e: C * cp.sum_largest(e, 3),
    "parameter": lambda C, c, e: cp.Parameter(nonneg=True, value=C) * cp.sum(e),
}


class Spelled(ModelClassifier):
    error: object
    slack: str

    def formulate(self, X, y, weight):
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        margin, constraints = cp.multiply(y, X @ w + b), {}
        if self.slack == "pos":
            slack = cp.pos(1 - margin)
        else:
            slack = cp.Variable(len(y), nonneg=self.slack == "nonneg")
            constraints = {"margin": margin + slack >= 1, "sign": slack >= 0}
        return Model(w, b, {"error": self.error(np.inf, weight, slack), "norm": cp.norm1(w)}, constraints)


@pytest.mark.parametrize("slack", ["nonneg", "constrained", "pos"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_hard_margin_is_the_same_linear_program(spelling, slack):
    clf = Spelled(error=SPELLINGS[spelling], slack=slack, solver="highs").fit(X, y)
    assert clf.objective_ == pytest.approx(one_norm_optimum(X, y, np.inf))
    assert clf.terms_["error"] == 0


def test_only_the_rows_with_an_infinite_price_are_hard():
    X, y = G(40, 3, 2)
    X[:, 0] += y
    clf = Spelled(error=lambda C, c, e: np.where(y == 1, C, 5) @ e, slack="nonneg").fit(X, y)
    w, b = cp.Variable(3), cp.Variable()
    margin = cp.multiply(signs(y), X @ w + b)
    expected = minimum(5 * cp.sum(cp.pos(1 - margin[y == 0])) + cp.norm1(w), [margin[y == 1] >= 1])
    assert clf.objective_ == pytest.approx(expected)


def test_one_term_may_hold_hard_and_finite_parts():
    clf = Spelled(error=lambda C, c, e: C * c @ e + 3, slack="pos").fit(X, y)
    assert clf.terms_["error"] == 3


def test_an_infinite_price_forbids_a_feature():
    clf = Edited(terms=lambda w, b: {"cost": np.r_[np.inf, np.zeros(19)] @ cp.abs(w)}).fit(X, y)
    assert clf.coef_[0, 0] == 0
    assert clf.objective_ == pytest.approx(one_norm_optimum(X[:, 1:], y))


@pytest.mark.parametrize("method", [OneNormSVM, HingeSVM])
@pytest.mark.parametrize("solver", ["auto", "highs", "osqp", "clarabel", "scs", "scipy"])
def test_classes_that_overlap_have_no_hard_margin(method, solver):
    with pytest.raises(InfeasibleError, match=r"term 'error'.*finite C") as caught:
        method(C=np.inf, solver=solver).fit(*G(40, 2, 2))
    assert "  " not in str(caught.value)


def test_an_infinite_price_does_not_hide_a_concave_term():
    with pytest.raises(ValueError, match="term 'error'"):
        Spelled(error=lambda C, c, e: C * cp.sum(cp.sqrt(e)), slack="nonneg").fit(X, y)
