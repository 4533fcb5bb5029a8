import numpy as np
import pytest
from sklearn.svm import SVC

from mpsvm import OneNormSVM, TwoNormSVM
from tests.oracles import L_LABELS, G, L, one_norm_optimum, signs, two_norm_optimum

ORACLES = {OneNormSVM: one_norm_optimum, TwoNormSVM: two_norm_optimum}
each_method = pytest.mark.parametrize("method", ORACLES)
each_solver = pytest.mark.parametrize("solver", ["auto", "highs", "osqp", "clarabel", "scs"])


@each_method
@each_solver
@pytest.mark.parametrize(("shape", "C"), [((60, 3), 1), ((60, 3), 0.1), ((15, 30), 10), ((15, 30), np.inf)])
def test_optimum(method, solver, shape, C):
    X, y = G(*shape, 2)
    weight = 1.0 + np.arange(len(y)) % 3
    clf = method(C=C, solver=solver).fit(X, y, weight)
    assert clf.certificate_.status == "optimal"
    assert clf.objective_ == pytest.approx(ORACLES[method](X, y, C, weight), rel=1e-6)
    assert solver in ("auto", clf.certificate_.solver)


@each_method
@each_solver
def test_multipliers_meet_the_optimality_conditions(method, solver):
    X, y = G(60, 3, 2)
    clf = method(C=2, solver=solver).fit(X, y)
    u, s, w = clf.duals_["margin"], signs(y), clf.coef_[0]
    margin = s * clf.decision_function(X)
    assert u @ s == pytest.approx(0, abs=1e-5)
    assert u[margin < 0.999] == pytest.approx(2, abs=1e-4)
    assert not u[margin > 1.001].any()
    assert X.T @ (u * s) == pytest.approx(np.sign(w) if method is OneNormSVM else w, abs=1e-4)
    assert clf.support_.tolist() == np.flatnonzero(u > 0).tolist()


@each_solver
def test_unused_features_have_a_weight_of_exactly_zero(solver):
    X, y = G(40, 20, 2)
    w = OneNormSVM(C=0.15, solver=solver).fit(X, y).coef_[0]
    assert 0 < np.count_nonzero(w) < 10
    assert np.abs(w[w != 0]).min() > 1e-4


def test_two_norm_is_the_usual_svm():
    X, y = G(60, 3, 2)
    ours, theirs = TwoNormSVM(C=3).fit(X, y), SVC(kernel="linear", C=3, tol=1e-9).fit(X, y)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-4)
    assert ours.support_.tolist() == sorted(theirs.support_)


@pytest.mark.parametrize(("method", "norm"), [(OneNormSVM, 1), (TwoNormSVM, 0.5)])
@pytest.mark.parametrize("offset", [0, 100, 1e6, 1.7e9])
@pytest.mark.parametrize("C", [10, np.inf])
def test_shifting_the_data_moves_only_the_intercept(method, norm, offset, C):
    clf = method(C=C).fit(L + offset, L_LABELS)
    assert clf.coef_ == pytest.approx(np.ones((1, 1)))
    assert clf.decision_function(L + offset) == pytest.approx([-2, -1, 1, 2], abs=1e-5)
    assert clf.terms_ == pytest.approx({"error": 0, "norm": norm}, abs=1e-6)
    assert clf.history_.tolist() == [clf.objective_]
    assert clf.n_iter_ == 1 or clf.certificate_.solver == "hinge"
