import pickle

import cvxpy as cp
import numpy as np
import pytest

from mpsvm import (
    ConstantClassifierWarning,
    InfeasibleError,
    Model,
    ModelClassifier,
    OneNormSVM,
    UnboundedError,
)
from tests.modelling.edits import Edited
from tests.oracles import G, one_norm_optimum

X, y = G(20, 3, 2)
each_solver = pytest.mark.parametrize("solver", ["auto", "highs", "osqp", "clarabel", "scs", "scipy"])


@each_solver
def test_infeasible_names_only_the_constraints_in_conflict(solver):
    clf = Edited(constraints=lambda w, b: {"low": w >= 1, "high": cp.sum(w) <= 1, "b": b <= 9}, solver=solver)
    with pytest.raises(InfeasibleError, match=r"constraints 'low' and 'high'\. Remove") as caught:
        clf.fit(X, y)
    assert pickle.loads(pickle.dumps(caught.value)).constraints == ("low", "high")


@each_solver
def test_unbounded_names_the_term_that_falls(solver):
    with pytest.raises(UnboundedError, match=r"the term 'reward' can fall.*Add a constraint"):
        Edited(terms=lambda w, b: {"reward": -1000 * w[0]}, solver=solver).fit(X, y)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda w: w[0] * w[1], "term 'extra' is neither convex nor concave"),
        (lambda w: cp.sqrt(cp.norm1(w)), "term 'extra' is neither convex nor concave"),
        (lambda w: cp.abs(w), r"term 'extra' has the shape \(3,\).*cp.sum"),
        (lambda w: np.array([1, np.nan, 1]) @ w, "term 'extra' holds a NaN"),
        (lambda w: np.nan * cp.norm1(w), "term 'extra' holds a NaN"),
        (lambda w: cp.sum_squares(np.nan * w), "term 'extra' holds a NaN"),
        (lambda w: cp.norm1(np.full((40, 3), np.inf) @ w), "term 'extra' holds a NaN, an infinity"),
        (lambda w: cp.norm1(w) + np.nan, "term 'extra' holds a NaN"),
        (lambda w: cp.pos(np.inf * w[0]) + cp.pos(-np.inf * w[1]), "term 'extra' holds a NaN, an infinity"),
        (lambda w: np.inf, "term 'extra' holds a NaN, an infinity"),
        (lambda w: cp.Parameter(nonneg=True) * cp.norm1(w), "term 'extra' holds .* parameter with no value"),
    ],
)
def test_bad_terms(term, message):
    with pytest.raises(ValueError, match=message):
        Edited(terms=lambda w, b: {"extra": term(w)}).fit(X, y)


@pytest.mark.parametrize(
    ("constraint", "error", "message"),
    [
        (lambda w: cp.norm1(w) >= 1, ValueError, "constraint 'extra' is not convex"),
        (lambda w: cp.norm1(w) == 1, ValueError, "constraint 'extra' is not convex"),
        (lambda w: w <= np.nan, ValueError, "constraint 'extra' holds a NaN"),
        (lambda w: w >= np.inf, ValueError, "constraint 'extra' holds a NaN, an infinity"),
        (lambda w: [w >= 0], TypeError, "'extra' is a list.*a name of its own"),
        (lambda w: True, TypeError, "'extra' is a bool"),
    ],
)
def test_bad_constraints(constraint, error, message):
    with pytest.raises(error, match=message):
        Edited(constraints=lambda w, b: {"extra": constraint(w)}).fit(X, y)


def test_an_infinite_limit_is_no_limit():
    clf = Edited(constraints=lambda w, b: {"cap": w <= [0, np.inf, np.inf], "floor": b >= -np.inf}, C=5)
    assert clf.fit(X, y).objective_ == pytest.approx(one_norm_optimum(X[:, 1:], y, C=5))


def test_an_infinite_limit_is_not_blamed_for_a_nan_elsewhere():
    clf = Edited(terms=lambda w, b: {"extra": np.nan * b}, constraints=lambda w, b: {"cap": w <= np.inf})
    with pytest.raises(ValueError, match="The term 'extra' holds"):
        clf.fit(X, y)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (None, TypeError, "'return' missing"),
        (Model(cp.Variable(2), 0), ValueError, r"use X.shape\[1\]"),
        (Model(cp.Variable(3), cp.Variable(2)), ValueError, "b has the shape"),
        (Model(cp.abs(cp.Variable(3)), 0), ValueError, "affine"),
        (Model(cp.Variable(3), None), TypeError, "b must be a CVXPY expression"),
        (Model(cp.Variable(3), 0, constraints=[]), TypeError, "constraints are a dict"),
        (Model(cp.Variable(3), 0), ValueError, "no terms and no constraints"),
    ],
)
def test_malformed_models(model, error, message):
    class Fixed(ModelClassifier):
        def formulate(self, X, y, weight):
            return model

    with pytest.raises(error, match=message):
        Fixed().fit(X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_constant_classifier_warns_at_the_callers_line(kernel):
    with pytest.warns(ConstantClassifierWarning, match="Raise C") as caught:
        clf = OneNormSVM(C=1e-3, kernel=kernel).fit(X[1:], y[1:])
    assert caught[0].filename == __file__
    assert clf.predict(X).tolist() == [1] * 20
