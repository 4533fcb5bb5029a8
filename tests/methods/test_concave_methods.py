import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel

from mpsvm import FeatureSelectionSVM, MinimalKernelSVM, MinimalSupportSVM, OneNormSVM, SemiSupervisedSVM
from tests.oracles import G, minimum, signs

pytestmark = pytest.mark.filterwarnings("ignore::mpsvm.ConstantClassifierWarning")

POUND = {MinimalKernelSVM: (10, 10), MinimalSupportSVM: (10, 0), FeatureSelectionSVM: (0, 2)}  # mu on rows, weights


@pytest.mark.parametrize("make", POUND)
def test_the_objective_is_the_papers_and_the_answer_is_stationary(make):
    X, y = G(70, 4, 2)
    K, weight, (row_mu, weight_mu) = rbf_kernel(X, gamma=0.2), 1 + np.arange(70) % 3, POUND[make]
    clf = make(C=2, kernel="precomputed").fit(K, y, sample_weight=weight)
    size = np.bincount(clf.basis_, np.abs(clf.dual_coef_[0]), 70)
    slack = np.maximum(0, 1 - signs(y) * clf.decision_function(K))

    def pound(t, mu):
        return t + mu * (1 - np.exp(-5 * t))

    assert clf.objective_ == pytest.approx(2 * weight @ pound(slack, row_mu) + pound(size, weight_mu).sum())
    row_price, price = 2 * weight * (1 + 5 * row_mu * np.exp(-5 * slack)), 1 + 5 * weight_mu * np.exp(-5 * size)
    w, b = cp.Variable(70), cp.Variable()
    tangent = row_price @ cp.pos(1 - cp.multiply(signs(y), K @ w + b)) + price @ cp.abs(w)
    assert minimum(tangent) == pytest.approx(row_price @ slack + price @ size, rel=1e-6)
    assert clf.certificate_.status == "local"


def test_a_minimal_classifier_evaluates_only_the_kernel_functions_that_it_uses():
    sizes = []

    def kernel(X, Z):
        sizes.append(len(Z))
        return rbf_kernel(X, Z, gamma=0.2)

    X, y = G(150, 2, 2)
    clf = MinimalKernelSVM(kernel=kernel).fit(X, y)
    clf.predict(X)
    assert sizes[-1] == len(clf.basis_) == np.count_nonzero(clf.dual_coef_) < 20


@pytest.mark.parametrize("make", POUND)
def test_a_hard_margin(make):
    X, y = G(20, 30, 2)
    clf = make(C=np.inf).fit(X, y)
    assert (signs(y) * clf.decision_function(X)).min() == pytest.approx(1)
    assert clf.terms_["error"] == 0


@pytest.mark.parametrize("bad", [{"mu": -1}, {"alpha": 0}, {"alpha": "5"}])
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        MinimalKernelSVM(**bad).fit(*G(20, 2, 2))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_semi_supervised_objective(form, standardize):
    X, y = G(120, 3, 2)
    clf = SemiSupervisedSVM(C_unlabeled=0.3, standardize=standardize)
    clf.fit(form(X[:20]), y[:20], X_unlabeled=form(X[20:]))
    inside = np.maximum(0, 1 - np.abs(clf.decision_function(X[20:]))).sum()
    assert clf.terms_["unlabeled"] == pytest.approx(0.3 * inside, abs=1e-8)
    first = OneNormSVM(standardize=standardize).fit(X[:20], y[:20])
    inside = np.maximum(0, 1 - np.abs(first.decision_function(X[20:]))).sum()
    assert clf.history_[0] == pytest.approx(first.objective_ + 0.3 * inside)


def test_the_unlabelled_points_never_all_land_on_one_side():
    X, y = G(300, 2, 2)
    labelled = np.r_[np.flatnonzero(y == 0)[:9], 1]
    assert len(set(OneNormSVM(C=0.2).fit(X[labelled], y[labelled]).predict(X))) == 1
    assert (
        len(set(SemiSupervisedSVM(C=0.2, C_unlabeled=10).fit(X[labelled], y[labelled], X_unlabeled=X).predict(X))) == 2
    )
