import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel

from mpsvm import LASVM, InfeasibleError, KernelSVM, datasets
from tests.online.data import G


def test_the_steps_are_the_papers():
    X, labels = G(300, 2, 2)
    K, y, w, kept = rbf_kernel(X, gamma=0.5), 2.0 * labels - 1, np.zeros(300), []
    lower, upper = np.minimum(0, 5 * y), np.maximum(0, 5 * y)

    def extremes():
        g = y - K @ w
        rising = max((k for k in kept if w[k] < upper[k] - 1e-9), key=lambda k: (round(g[k], 8), k), default=None)
        falling = max((k for k in kept if w[k] > lower[k] + 1e-9), key=lambda k: (-round(g[k], 8), k), default=None)
        return rising, falling, g

    def step(i, j, g):
        if None not in (i, j) and g[i] - g[j] > 1e-3:
            length = min((g[i] - g[j]) / (2 - 2 * K[i, j]), upper[i] - w[i], w[j] - lower[j])
            w[[i, j]] += length, -length

    for new in range(300):
        i, j, g = extremes()
        kept.append(new)
        step(*((new, j) if y[new] > 0 else (i, new)), g)
        while True:
            step(*extremes())
            i, j, g = extremes()
            if not w.any() or g[i] - g[j] <= 2:
                break
        if w.any():
            low, high = sorted(g[[i, j]])
            kept = [k for k in kept if abs(w[k]) > 1e-9 or (g[k] >= low if y[k] > 0 else g[k] <= high)]
    clf = LASVM(C=5, gamma=0.5).partial_fit(X, labels)
    assert clf.decision_function(X) == pytest.approx(K @ w + (g[i] + g[j]) / 2, abs=1e-6)


@settings(max_examples=15)
@given(
    st.integers(20, 500), st.sampled_from([0.1, 1, 100]), st.sampled_from(["rbf", "linear", "poly"]), st.integers(2, 3)
)
def test_enough_passes_reach_the_batch_optimum(rows, C, kernel, classes):
    X, y = G(rows, 3, classes)
    weight = np.arange(rows) % 5
    best = KernelSVM(C=C, kernel=kernel).fit(X, y, weight).objective_
    once, often = (LASVM(C=C, kernel=kernel, max_iter=passes).fit(X, y, weight) for passes in (1, 50))
    assert often.objective_ == pytest.approx(best, 2e-6)
    assert often.n_iter_ < 50
    assert -2e-6 <= best / once.objective_ - 1 <= once.certificate_.gap + 2e-6
    assert weight[often.support_].all()


def test_the_cache_and_the_form_of_the_kernel_do_not_matter():
    X, y = G(2500, 3, 2)
    expected = LASVM(C=30, gamma=0.5).fit(X, y).objective_
    for options, rows in [
        ({"gamma": 0.5, "cache_size": 0.01}, sp.csr_array(X)),
        ({"kernel": "precomputed"}, rbf_kernel(X, gamma=0.5)),
        ({"kernel": lambda A, B: rbf_kernel(A, B, gamma=0.5)}, X),
    ]:
        assert LASVM(C=30, **options).fit(rows, y).objective_ == pytest.approx(expected)


def test_finish_optimises_over_the_kept_rows():
    X, y = G(500, 2, 2)
    clf = LASVM(C=10, gamma=0.5).partial_fit(X, y)
    before = clf.objective_
    support = np.isin(X[:, 0], clf.finish().basis_[:, 0])
    assert before > clf.objective_ == pytest.approx(KernelSVM(C=10, gamma=0.5).fit(X[support], y[support]).objective_)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_large_offset_changes_nothing(kernel):
    X, y = np.array([[0.0], [1], [3], [4]]), [0, 0, 1, 1]
    near, far = (LASVM(kernel=kernel, C=10, gamma=0.5).fit(Z, y).decision_function(Z) for Z in (X, X + 1.7e9))
    assert far == pytest.approx(near, abs=1e-5)


def test_inseparable_classes_are_refused():
    with pytest.raises(InfeasibleError, match="finite C"):
        LASVM(kernel="linear", C=np.inf).fit(*G(60, 3, 2))


def test_active_selection_uses_only_the_labels_that_it_names():
    X, y = datasets.make_checkerboard(2000, squares=2)
    clf = LASVM(C=100, selection="active").fit(X, y)
    assert len(clf.queried_) < 400
    assert clf.score(X, y) > 0.98
    assert set(clf.support_) <= set(clf.queried_)
    y[np.setdiff1d(np.arange(2000), clf.queried_)] *= -1
    assert np.array_equal(LASVM(C=100, selection="active").fit(X, y).dual_coef_, clf.dual_coef_)


def test_the_ramp_leaves_flipped_labels_out():
    X, y = datasets.make_checkerboard(3000, squares=2)
    noisy = np.where(np.arange(3000) % 8, y, -y)
    hinge, ramp = (LASVM(C=10, s=s).fit(X, noisy) for s in (None, 0))
    assert len(ramp.support_) < len(hinge.support_) / 2
    assert ramp.score(X, y) > 0.95
