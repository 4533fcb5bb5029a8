"""Adding, retiring and merging blocks against a fresh fit, and leave-one-out against brute force."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from mpsvm import ProximalSVM, ProximalSVMCV
from tests.oracles import M_LABELS, G, M, standardized

pytestmark = pytest.mark.filterwarnings("ignore::mpsvm.ConstantClassifierWarning")

SETTINGS = [
    {},
    {"penalize_intercept": False},
    {"standardize": True, "class_weight": "balanced"},
    {"balance": True, "penalize_intercept": False},
    {"multiclass": "ovo", "C": 10},
]


def assert_same(clf, X, y, weight=None):
    fresh = clone(clf).fit(X, y, weight)
    assert clf.classes_.tolist() == fresh.classes_.tolist()
    assert clf.coef_ == pytest.approx(fresh.coef_, abs=1e-8)
    assert clf.objective_ == pytest.approx(fresh.objective_, rel=1e-7)
    assert clf.intercept_ == pytest.approx(fresh.intercept_, rel=1e-6, abs=1e-6)


@given(st.data(), st.sampled_from(SETTINGS), st.sampled_from([0, 1e9]), st.booleans())
def test_any_order_of_adding_and_retiring_is_a_fresh_fit(data, settings, offset, is_sorted):
    X, y = G(60, 3, 3)
    X[:, :2] += offset
    weight = 0.1 + np.arange(60) % 4
    blocks = np.split(np.argsort(y) if is_sorted else np.arange(60), [1, 10, 20, 33, 40])
    clf, held = ProximalSVM(**settings), set()
    for k in data.draw(st.lists(st.integers(0, 5), min_size=1, max_size=12)):
        own = blocks[k]
        (clf.retire if k in held else clf.partial_fit)(X[own], y[own], sample_weight=weight[own])
        held ^= {k}
    rows = np.array([row for k in held for row in blocks[k]], int)
    if len(set(y[rows])) > 1:
        assert_same(clf, X[rows], y[rows], weight[rows])
    else:
        with pytest.raises(NotFittedError, match="fewer than two classes"):
            clf.predict(X)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("columns", [3, 25])
def test_fit_is_the_first_block_and_merge_adds_another(settings, columns):
    X, y = G(60, columns, 3)
    first = X[:20].copy()
    clf = ProximalSVM(**settings).fit(first, y[:20])
    first[:] = 0
    other = ProximalSVM(**settings).fit(X[20:40], y[20:40])
    before = pickle.dumps(other)
    assert_same(clf.merge(other).partial_fit(sp.csr_array(X[40:]), y[40:]), X, y)
    assert pickle.dumps(other) == before
    assert_same(ProximalSVM(**settings).merge(clf), X, y)
    assert_same(clf.fit(X[:30], y[:30]).retire(X[:5], y[:5]), X[5:30], y[5:30])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # while the far block is inside
def test_a_window_forgets_exactly_and_does_not_grow():
    X, y = G(200, 3, 2)
    X[:20] += 1e9
    clf, sizes = ProximalSVM(window=3), []
    for start in range(0, 200, 20):
        clf.partial_fit(X[start : start + 20], y[start : start + 20])
        sizes.append(len(pickle.dumps(clf)))
    assert_same(clf, X[140:], y[140:])
    assert sizes[-1] <= sizes[4] + 50
    assert_same(clf.retire(X[160:180], y[160:180]), np.r_[X[140:160], X[180:]], np.r_[y[140:160], y[180:]])
    with pytest.raises(ValueError, match="whole block"):
        clf.retire(X[100:120], y[100:120])


def test_digits_lost_to_retired_rows_are_reported():
    X, y = G(60, 2, 2)
    X[:20, 0] *= 1e7
    with pytest.warns(ConvergenceWarning):
        ProximalSVM().fit(X, y).retire(X[:20], y[:20])


def test_a_kernel_stream_keeps_its_first_basis():
    X, y = G(90, 2, 2)
    clf = ProximalSVM(kernel="rbf", gamma=0.5, basis=10, random_state=0).partial_fit(X[:30], y[:30])
    other = ProximalSVM(kernel="rbf", gamma=0.5, basis=clf.basis_)
    clf.partial_fit(X[30:60], y[30:60]).merge(clone(other).fit(X[60:], y[60:]))
    assert clf.decision_function(X) == pytest.approx(other.fit(X, y).decision_function(X))
    with pytest.raises(ValueError, match="same basis"):
        clf.merge(clone(clf).fit(X[60:], y[60:]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda clf, X, y: clf.partial_fit(X * np.nan, y), "NaN"),
        (lambda clf, X, y: clf.partial_fit(X, y[1:]), "inconsistent"),
        (lambda clf, X, y: clf.partial_fit(X[:0], y[:0]), "0 sample"),
        (lambda clf, X, y: clf.partial_fit(X, y.astype(str)), "text and numbers"),
        (lambda clf, X, y: clf.partial_fit(X, y, sample_weight=-y), "sample_weight"),
        (lambda clf, X, y: clf.partial_fit(X[["r", "q", "p"]], y), "feature names"),
        (lambda clf, X, y: clf.retire(X[["r", "q", "p"]], y), "feature names"),
        (lambda clf, X, y: clf.retire(pd.concat([X, X[:1]]), np.append(y, 0)), "cannot be retired"),
        (lambda clf, X, y: clf.retire(X[:2], [0, 5]), "cannot be retired"),
        (lambda clf, X, y: clf.retire(X[:2], y[:2], sample_weight=[50, 1]), "cannot be retired"),
        (lambda clf, X, y: clf.retire(X[:2] + 100, y[:2]), "cannot be retired"),
        (lambda clf, X, y: clf.retire(X + 0.01, y), "cannot be retired"),
        (lambda clf, X, y: clf.merge(ProximalSVM()), "no rows"),
        (lambda clf, X, y: clf.merge(ProximalSVM().fit(X[["p"]], y)), "features"),
        (lambda clf, X, y: clf.merge(ProximalSVM(kernel="rbf").fit(X, y)), "kernel"),
    ],
)
def test_a_bad_call_changes_nothing(call, message):
    X, y = G(60, 3, 2)
    X = pd.DataFrame(X, columns=list("pqr"))
    clf = ProximalSVM().fit(X, y)
    before = pickle.dumps(clf)
    with pytest.raises(ValueError, match=message):
        call(clf, X, y)
    assert pickle.dumps(clf) == before


@pytest.mark.parametrize(("change", "message"), [("refine", "all the rows"), ("balance", "another setting")])
def test_a_stream_refuses_what_its_sums_cannot_give(change, message):
    with pytest.raises(ValueError, match=message):
        ProximalSVM().fit(M, M_LABELS).set_params(**{change: True}).partial_fit(M, M_LABELS)


def brute_force(clf, X, y, weight):
    fits = (clone(clf).fit(X, y, weight * (np.arange(len(y)) != i)) for i in range(len(y)))
    return np.array([fit.decision_function(X[[i]])[0] for i, fit in enumerate(fits)])


@pytest.mark.parametrize("penalize", [True, False])
@pytest.mark.parametrize("columns", [4, 17, 40])
@pytest.mark.parametrize(
    "settings",
    [{"C": 1e3}, {"C": 0.01, "class_weight": {0: 3}}, {"multiclass": "ovo"}, {"kernel": "rbf", "gamma": 0.05}],
)
def test_leave_one_out_is_brute_force(penalize, columns, settings):
    (X, y), weight = G(18, columns, 3), np.arange(18) % 5
    X = X + 3 if "kernel" in settings else X * np.logspace(-1, 1, columns) + 3
    basis = None if "kernel" not in settings else X[:7] if columns == 4 else np.r_[X, X + 1]
    clf = ProximalSVM(penalize_intercept=penalize, basis=basis, **settings)
    assert clf.leave_one_out(X, y, weight) == pytest.approx(brute_force(clf, X, y, weight), abs=1e-8)
    assert not hasattr(clf, "n_features_in_")


def test_leave_one_out_with_columns_of_every_size():
    X, y = G(30, 6, 2)
    X, clf = X * np.logspace(-4, 6, 6), ProximalSVM(C=100)
    assert clf.leave_one_out(sp.csr_array(X), y) == pytest.approx(brute_force(clf, X, y, 1), abs=1e-8)


def test_leave_one_out_keeps_the_units_and_a_fitted_basis():
    X, y = G(30, 3, 2)
    expected = ProximalSVM().leave_one_out(standardized(X), y)
    assert ProximalSVM(standardize=True).leave_one_out(X * 7 + 1e5, y) == pytest.approx(expected, abs=1e-8)
    clf = ProximalSVM(kernel="rbf", gamma=1, basis=5).fit(X, y)
    assert clf.leave_one_out(X, y) == pytest.approx(brute_force(clone(clf).set_params(basis=clf.basis_), X, y, 1))


@pytest.mark.parametrize(("shape", "classes"), [((30, 5), 2), ((18, 30), 2), ((24, 5), 3)])
def test_the_search_takes_the_fewest_errors_then_the_least_residual(shape, classes):
    (X, y), Cs, weight = G(*shape, classes), [1e-4, 0.1, 1, 1e4], 1 + np.arange(shape[0]) % 2
    clf = ProximalSVMCV(Cs=Cs).fit(X, y, weight)
    targets, figures = np.where(y[:, None] == np.arange(classes), 1, -1), []
    for C in Cs:
        scores = brute_force(ProximalSVM(C=C), X, y, weight)
        scores = np.c_[-scores, scores] if classes == 2 else scores
        squares = ((scores - targets) ** 2).sum(axis=1) / (2 if classes == 2 else 1)
        figures.append((np.average(scores.argmax(axis=1) != y, weights=weight), np.average(squares, weights=weight)))
    assert np.c_[clf.loo_errors_, clf.loo_residuals_] == pytest.approx(np.array(figures), abs=1e-8)
    assert Cs[figures.index(min(figures))] == clf.C_
    assert clf.coef_ == pytest.approx(ProximalSVM(C=clf.C_).fit(X, y, weight).coef_)
