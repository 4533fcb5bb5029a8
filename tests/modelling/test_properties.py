"""Two ways to say the same thing give the same fit."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from mpsvm import OneNormSVM, TwoNormSVM
from tests.oracles import G

pytestmark = pytest.mark.filterwarnings("ignore::mpsvm.ConstantClassifierWarning")
few = settings(max_examples=25)

estimators = st.builds(
    lambda method, **parameters: method(**parameters),
    st.sampled_from([OneNormSVM, TwoNormSVM]),
    C=st.sampled_from([0.1, 1, 30]),
    kernel=st.sampled_from(["linear", "rbf", "poly"]),
    standardize=st.booleans(),
    multiclass=st.sampled_from(["ovr", "ovo"]),
    class_weight=st.sampled_from([None, "balanced"]),
)


@st.composite
def data_sets(draw):
    """Rows with many zeros, their labels, and whole weights that leave every class present."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    rows, columns, classes = draw(st.integers(6, 25)), draw(st.integers(1, 5)), draw(st.integers(2, 3))
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.6) * 3.0 ** rng.integers(-1, 2, columns)
    return X, np.arange(rows) % classes, np.r_[1, 2, 1, rng.integers(0, 4, rows - 3)]


@few
@given(estimators, data_sets())
def test_a_weight_is_a_number_of_repeats(clf, data):
    X, y, weight = data
    clf.set_params(basis=X[:5])  # a repeated point would be a repeated column of the kernel
    weighted = clf.fit(X, y, weight).objective_
    assert clf.fit(X.repeat(weight, axis=0), y.repeat(weight)).objective_ == pytest.approx(weighted, rel=3e-6)


@few
@given(estimators, data_sets())
def test_a_weight_of_zero_removes_the_row(clf, data):
    X, y, weight = data
    kept = weight > 0
    scores = clf.fit(np.where(kept[:, None], X, 1e9), y, weight).decision_function(X)
    assert clf.fit(X[kept], y[kept], weight[kept]).decision_function(X) == pytest.approx(scores)


@few
@given(estimators, data_sets())
def test_sparse_dense_and_frame_agree(clf, data):
    X, y, weight = data
    objective = clf.fit(X, y, weight).objective_
    for form in sp.csr_array, pd.DataFrame:
        assert clf.fit(form(X), y, weight).objective_ == pytest.approx(objective, rel=3e-6)


@few
@given(estimators, data_sets(), st.permutations(["a", "m", "z"]))
def test_the_names_of_labels_do_not_matter(clf, data, names):
    X, y, weight = data
    objective = clf.fit(X, y, weight).objective_
    assert clf.fit(X, np.array(names)[y], weight).objective_ == pytest.approx(objective, rel=3e-6)


@pytest.mark.parametrize("method", [OneNormSVM, TwoNormSVM])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("parameters", [{"gamma": 0.5}, {"class_weight": "balanced"}, {"standardize": True}])
def test_repeats_give_the_same_decision_values(method, kernel, parameters):
    (X, y), weight = G(60, 3, 2), np.arange(60) % 4
    # A 2-norm penalty is lower where a repeated point of the basis can share its weight.
    clf = method(kernel=kernel, basis=X if method is TwoNormSVM else None, **parameters)
    weighted = clf.fit(X, y, weight).decision_function(X)
    assert clf.fit(X.repeat(weight, axis=0), y.repeat(weight)).decision_function(X) == pytest.approx(weighted, abs=1e-6)
