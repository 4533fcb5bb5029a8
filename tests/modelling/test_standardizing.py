import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

from mpsvm import OneNormSVM, TwoNormSVM
from tests.modelling.edits import Edited, HingeSVM
from tests.oracles import G, declared_optimum, standardized

X, y = G(50, 4, 2)
X = np.c_[np.maximum(X, 0) * [1, 1e3, 1e-3, 1] + [0, 0, 0, 1e5], np.full(50, 0.1), np.zeros(50)]
WEIGHT = 1.0 + np.arange(50) % 3
each_format = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


class Peeking(OneNormSVM):
    """Reads one column itself, so its model changes when that column is centred."""

    column: int = 0

    def formulate(self, X, y, weight):
        is_high = X @ np.eye(X.shape[1])[self.column] > 0
        return super().formulate(X, y, weight * (1 + is_high))


MODELS = {
    "one norm": OneNormSVM(),
    "two norm": TwoNormSVM(),
    "hinge": HingeSVM(),
    "b squared": Edited(terms=lambda w, b: {"b": 20 * cp.square(b)}),
    "b fixed": Edited(constraints=lambda w, b: {"b": b == 0}),
    "b priced below a limit": Edited(terms=lambda w, b: {"b": 50 * cp.pos(-0.01 - b)}),
    "b within a limit": Edited(constraints=lambda w, b: {"b": cp.maximum(cp.abs(b), 0.01) <= 0.01}),
    **{f"reads column {column}": Peeking(column=column) for column in range(3)},
}


@each_format
@pytest.mark.parametrize("name", MODELS)
def test_the_model_sees_standardised_data(name, form):
    Z = standardized(X, WEIGHT)
    clf = MODELS[name].set_params(standardize=True).fit(form(X), y, WEIGHT)
    assert clf.objective_ == pytest.approx(declared_optimum(clf, Z, y, WEIGHT))
    assert not clf.coef_[0, 4:].any()


@each_format
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_inputs_stay_in_the_users_units(form, kernel):
    Z = standardized(X, WEIGHT)
    expected = TwoNormSVM(kernel=kernel).fit(Z, y, WEIGHT).decision_function(Z)
    clf = TwoNormSVM(kernel=kernel, standardize=True).fit(form(X), y, WEIGHT)
    assert clf.decision_function(X) == pytest.approx(expected, abs=1e-5)
    assert clf.decision_function(sp.csr_array(X)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("method", [OneNormSVM, TwoNormSVM, HingeSVM])
@pytest.mark.parametrize("C", [1, np.inf])
def test_sparse_stays_sparse(standardize, method, C):
    seen = []

    class Watched(method):
        def formulate(self, X, y, weight):
            seen.append(X)
            return super().formulate(X, y, weight)

    X = sp.random_array((30, 300), density=0.02, rng=0, format="csr")
    Watched(standardize=standardize, C=C).fit(X, np.arange(30) % 2)
    assert all(map(sp.issparse, seen))
    assert seen[0].nnz == X.nnz
