import tracemalloc
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from mpsvm import InfeasibleError, KernelSVM, RampSVM, WarmGridSearchCV, datasets
from mpsvm.kernels import RBF
from mpsvm.kernels.rows import KernelRows
from mpsvm.solvers.budget import Budget
from mpsvm.solvers.smo import solve_dual
from tests.oracles import L_LABELS, G, L, signs, standardized


def primal_and_dual(K, y, prices, w, b):
    """Both objectives of a fit, from the whole matrix. They meet only at the optimum."""
    norm = w @ K @ w / 2
    return norm + prices @ np.maximum(0, 1 - y * (K @ w + b)), y @ w - norm


def coefficients(clf, rows):
    w = np.zeros(rows)
    w[clf.support_] = clf.dual_coef_[0]
    return w


@pytest.mark.parametrize(
    ("kernel", "solver"),
    [*product(["rbf", "poly"], ["clarabel", "osqp"]), ("linear", "clarabel"), ("linear", "auto")],
)
def test_smo_solves_the_declared_model(kernel, solver):
    X, y = G(60, 3, 2)
    smo, other = (KernelSVM(kernel=kernel, C=3, solver=s).fit(X, y, 1 + np.arange(60) % 3) for s in ("smo", solver))
    assert (smo.certificate_.solver, smo.certificate_.status, other.certificate_.status) == ("smo", *["optimal"] * 2)
    assert smo.terms_ == pytest.approx(other.terms_, rel=1e-4)
    assert smo.decision_function(X) == pytest.approx(other.decision_function(X), abs=1e-3)
    assert smo.duals_.keys() == other.duals_.keys()
    for name, multipliers in smo.duals_.items():
        assert multipliers == pytest.approx(other.duals_[name], abs=1e-3)


@pytest.mark.parametrize(("rows", "gamma", "C"), [(3000, 0.3, 1), (3000, 0.05, 1000), (2500, 30, 10)])
def test_the_gap_is_true_with_shrinking_and_more_free_rows_than_the_working_set_holds(rows, gamma, C):
    X, y = G(rows, 3, 2)
    clf = KernelSVM(C=C, gamma=gamma).fit(X, y)
    w, prices = coefficients(clf, rows), np.full(rows, C)
    primal, dual = primal_and_dual(rbf_kernel(X, X, gamma), signs(y), prices, w, clf.intercept_[0])
    assert ((signs(y) * w >= 0) & (np.abs(w) <= C)).all()
    assert w.sum() == pytest.approx(0, abs=1e-9 * C)
    assert clf.objective_ == pytest.approx(-dual, rel=1e-9)
    assert primal == pytest.approx(dual, rel=2e-5)
    assert clf.certificate_.status == "optimal"


@given(st.integers(0, 999), st.sampled_from([2, 9, 80, 500]), st.integers(1, 30), st.integers(-3, 4), st.booleans())
def test_any_boxes_rank_and_start(seed, size, rank, exponent, is_warm):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size + 5, rank)).round(seed % 3)  # with repeated rows
    members, y = rng.permutation(size + 5)[:size], rng.choice([-1.0, 1.0], size)
    ends = y * rng.choice([1, 1, 1, -1], size) * rng.uniform(0.1, 1, size) * 10.0**exponent
    lower, upper, K = np.minimum(0, ends), np.maximum(0, ends), X @ X.T
    start = rng.normal(size=size) * ends if is_warm else None
    answer = solve_dual(KernelRows(None, K), members, y, lower, upper, 1e-7, Budget(), start, may_stretch=False)
    w, products = answer.w, K[np.ix_(members, members)] @ answer.w
    error = y - products - answer.b
    assert ((lower <= w) & (w <= upper)).all()
    assert abs(w.sum()) <= 1e-11 * upper.sum() + 1e-15
    assert np.maximum(upper * error, lower * error).sum() - w @ error <= 1e-6 * abs(answer.objective) + 1e-9
    assert answer.products == pytest.approx(products, abs=1e-7)


def test_a_warm_start_at_the_optimum_takes_no_step():
    X, y = G(900, 3, 2)
    y = signs(y)
    problem = KernelRows(RBF(0.3), X), np.arange(900), y, np.minimum(0, y), np.maximum(0, y), 1e-6, Budget()
    cold = solve_dual(*problem)
    assert cold.steps > 0 == solve_dual(*problem, cold.w).steps


@pytest.mark.parametrize("class_weight", [None, {0: 0.3, 1: 1}])
def test_a_warm_search_scores_as_cold_fits_do(class_weight):
    X, y = G(900, 3, 2)
    grid = {"C": [0.01, 0.07, 3, 100, 5000], "class_weight": [class_weight, {0: 1, 1: 2}]}
    options = {"cv": 2, "scoring": lambda clf, X, y: clf.objective_, "refit": False}
    warm, cold = (search(KernelSVM(), grid, **options).fit(X, y) for search in (WarmGridSearchCV, GridSearchCV))
    assert warm.cv_results_["mean_test_score"] == pytest.approx(cold.cv_results_["mean_test_score"], rel=1e-6)


@pytest.mark.parametrize("classes", [2, 4])
def test_agreement_with_libsvm(classes):
    X, y = G(1200, 5, classes)
    ours, theirs = KernelSVM(C=3).fit(X, y), SVC(C=3, tol=1e-7, decision_function_shape="ovo").fit(X, y)
    scores = [part.decision_function(X) for part in getattr(ours, "estimators_", [ours])]
    expected = theirs.decision_function(X).T * (1 if classes == 2 else -1)
    assert np.allclose(scores, expected, atol=2e-3)


@pytest.mark.parametrize(("classes", "multiclass"), [(2, "ovo"), (3, "ovo"), (3, "ovr")])
def test_threads_and_cache_change_no_bit(classes, multiclass):
    X, y = G(1200, 150, classes)
    first = KernelSVM(C=10, multiclass=multiclass, n_jobs=1, cache_size=0.1).fit(X, y)
    second = KernelSVM(C=10, multiclass=multiclass, n_jobs=3).fit(X, y)
    assert np.array_equal(first.dual_coef_, second.dual_coef_)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("method", [KernelSVM, RampSVM])
def test_sparse_standardised_and_weighted(kernel, method):
    X, y = G(60, 8, 2)
    X, weight = np.where(X > 0.6, X, 0), np.arange(60) % 4
    clf = method(kernel=kernel, standardize=True).fit(sp.csr_array(X), y, weight)
    Z = standardized(X, weight)
    repeated = method(kernel=kernel).fit(Z.repeat(weight, axis=0), y.repeat(weight))
    assert clf.decision_function(X) == pytest.approx(repeated.decision_function(Z), abs=1e-5)


@pytest.mark.parametrize("C", [10, np.inf])
@pytest.mark.parametrize("X", [L + 1.7e9, (L + 1e4).astype(np.float32)])
def test_far_from_the_origin(X, C):
    assert KernelSVM(kernel="linear", C=C).fit(X, L_LABELS).decision_function(X) == pytest.approx([-2, -1, 1, 2])
    assert KernelSVM(gamma=0.5, C=C).fit(X, L_LABELS).decision_function(X) == pytest.approx([-1, -1, 1, 1])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_rbf_on_clusters_that_no_centre_is_near(form):
    X, y = G(300, 2, 2)
    X, far = X.round(1) * 10, np.where(np.arange(300) < 150, 0, 1)[:, None]
    plain, spread = (KernelSVM(gamma=0.01).fit(form(X + distance * far), y) for distance in (1e3, 1e10))
    assert spread.objective_ == pytest.approx(plain.objective_)
    assert spread.decision_function(X + 1e10 * far) == pytest.approx(plain.decision_function(X + 1e3 * far), abs=1e-5)


def test_a_huge_price_is_the_hard_margin():
    X, y = G(600, 12, 2)
    hard, huge = (KernelSVM(C=C).fit(X, y) for C in (np.inf, 1e15))
    assert huge.objective_ == pytest.approx(hard.objective_)
    assert (signs(y) * hard.decision_function(X)).min() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "tanh"])
def test_no_hard_margin(kernel):
    with pytest.raises(InfeasibleError, match="finite C"):
        KernelSVM(kernel=kernel, C=np.inf).fit([[0], [1], [1], [2]], [0, 0, 1, 1])


@pytest.mark.parametrize("parameters", [{"C": 1e15, "gamma": 1e-4}, {"degree": 12, "gamma": 100}])
def test_hopeless_scales_end_with_advice(parameters):
    X, y = G(500, 2, 2)
    with pytest.warns(ConvergenceWarning, match="standardize"):
        assert KernelSVM(kernel="poly", **parameters).fit(X * 100, y).certificate_.status == "inaccurate"


def test_bad_kernels():
    X, y = G(40, 3, 2)
    with pytest.raises(ValueError, match="lower degree"):
        KernelSVM(kernel="poly", degree=400, gamma=10).fit(X, y)
    with pytest.raises(ValueError, match="not symmetric"):
        KernelSVM(kernel="precomputed").fit(np.triu(X @ X.T), y)
    with pytest.raises(ValueError, match="positive definite"):
        RampSVM(kernel="tanh").fit(X, y)
    assert KernelSVM(kernel="tanh").fit(X, y).certificate_.status == "local"
    assert KernelSVM(kernel="precomputed").fit(np.tanh(X @ X.T), y).certificate_.status == "local"


@pytest.mark.parametrize("method", [KernelSVM, RampSVM])
def test_time_limit(method):
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        clf = method(time_limit=1e-9).fit(*G(3000, 3, 2))
    assert clf.certificate_.gap > clf.tol


def test_an_edit_is_not_ignored():
    class Capped(KernelSVM):
        def formulate(self, X, y, weight):
            model = super().formulate(X, y, weight)
            model.constraints["cap"] = model.w <= 0.25
            return model

    assert Capped().fit(*G(40, 3, 2)).dual_coef_.max() == pytest.approx(0.25)


def test_memory_stays_within_the_cache():
    X, y = G(5000, 3, 2)  # the whole matrix takes 200 MB
    KernelSVM().fit(X[:500], y[:500])
    tracemalloc.start()
    try:
        KernelSVM(kernel=RBF(0.3) + RBF(0.1), cache_size=8).fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("s", [-1, 0, 0.5])
def test_ramp_steps_are_those_of_the_declared_model(s):
    X, y = G(60, 2, 2)
    weight = 1 + np.arange(60) % 3
    smo, general = (RampSVM(C=10, s=s, solver=solver).fit(X, y, weight) for solver in ("auto", "clarabel"))
    assert (smo.certificate_.status, smo.certificate_.solver) == ("local", "smo")
    assert smo.terms_ == pytest.approx(general.terms_, rel=1e-4)
    assert smo.history_ == pytest.approx(general.history_[: smo.n_iter_], rel=1e-4)
    assert smo.n_iter_ > 1
    assert (np.diff(smo.history_) < 0).all()
    assert (signs(y) * smo.decision_function(X))[smo.support_].min() >= s


@pytest.mark.parametrize("parameters", [{"s": 1}, {"s": "low"}, {"C": np.inf}, {"cache_size": 0}])
def test_ramp_parameters(parameters):
    with pytest.raises(ValueError, match=f"parameter {next(iter(parameters))} "):
        RampSVM(**parameters).fit(L, L_LABELS)


@pytest.mark.usefixtures("real_data")
def test_ramp_halves_the_support_vectors_of_banana():
    banana = datasets.load("banana")
    X, y = banana.data, banana.target
    plain, ramp = (method(C=316, gamma=0.5).fit(X[:4000], y[:4000]) for method in (KernelSVM, RampSVM))
    assert len(ramp.support_) < len(plain.support_) / 2
    assert ramp.score(X[4000:], y[4000:]) > plain.score(X[4000:], y[4000:]) - 0.01
