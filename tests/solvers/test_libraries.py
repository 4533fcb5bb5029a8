"""What the solvers and CVXPY are known to get wrong must not reach a user."""

import tracemalloc

import cvxpy as cp
import pytest

from mpsvm import Model, ModelClassifier, OneNormSVM, TwoNormSVM
from tests.oracles import G, one_norm_optimum, two_norm_optimum


class WithPos(ModelClassifier):
    def formulate(self, X, y, weight):
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        error = cp.Parameter(len(y), nonneg=True, value=weight) @ cp.pos(1 - cp.multiply(y, X @ w + b))
        return Model(w, b, {"error": error, "norm": cp.sum(cp.abs(w))})


@pytest.mark.parametrize("solver", ["auto", "highs", "scipy", "osqp", "clarabel"])
def test_pos_gets_no_wrongly_inferred_bounds(solver):
    """CVXPY 1.10 with HiGHS or SciPy calls 4 optimal here."""
    clf = WithPos(solver=solver).fit([[1, 0], [2, 1], [-1, 0], [-2, 1]], [1, 1, -1, -1])
    assert clf.objective_ == pytest.approx(1)


@pytest.mark.parametrize(("make", "oracle"), [(OneNormSVM, one_norm_optimum), (TwoNormSVM, two_norm_optimum)])
def test_osqp_reaches_the_optimum_on_thousands_of_rows(make, oracle):
    X, y = G(2500, 8, 2)
    assert make(solver="osqp").fit(X, y).objective_ == pytest.approx(oracle(X, y), rel=1e-7)


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_coefficients_that_highs_would_drop_still_count(solver):
    X, y = G(60, 3, 2)
    clf = OneNormSVM(C=1e13, solver=solver).fit(X * 1e-13, y)
    assert clf.objective_ == pytest.approx(1e13 * one_norm_optimum(X, y), rel=1e-7)


def test_a_long_parameter_does_not_make_memory_quadratic():
    X, y = G(20_000, 10, 2)
    tracemalloc.start()
    WithPos().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * X.nbytes  # rows squared would be 2,000 times
