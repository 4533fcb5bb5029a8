import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

from mpsvm.kernels import KERNELS, RBF, Linear, Polynomial, kernel_times
from mpsvm.kernels.rows import KernelRows


def points(rng, rows, width, density):
    return rng.normal(size=(rows, width)) * (rng.random((rows, width)) < density)


def oracle(name, X, Z):
    return pairwise_kernels(X, Z, name.replace("tanh", "sigmoid"), filter_params=True, gamma=0.02, degree=3, coef0=0.5)


@given(
    name=st.sampled_from(list(KERNELS)),
    size=st.integers(1, 150),
    width=st.sampled_from([1, 5, 300]),
    density=st.sampled_from([0, 0.1, 1]),
    form=st.sampled_from([np.asarray, np.asfortranarray, sp.csr_array]),
    seed=st.integers(0, 99),
)
def test_compiled_values(name, size, width, density, form, seed):
    rng = np.random.default_rng(seed)
    X = points(rng, size, width, density)
    K, rows = oracle(name, X, X), KernelRows(KERNELS[name](0.02, 3, 0.5), form(X), rng.integers(3, size=size))
    sources, targets = (rng.permutation(size)[: rng.integers(1, size + 1)] for _ in range(2))
    w = rng.normal(size=len(sources))
    assert np.allclose(rows.block(sources, targets), K[np.ix_(sources, targets)], rtol=1e-12, atol=1e-12)
    assert np.allclose(rows.times(sources, w, targets), w @ K[np.ix_(sources, targets)], rtol=1e-11, atol=1e-11)


def test_exp_is_accurate_over_its_whole_range():
    X, everything = np.linspace(-8, 8, 257)[:, None], np.arange(257)  # their squares are exact
    values = KernelRows(RBF(1), X).block(everything, everything)
    assert np.allclose(values, np.exp(-cdist(X, X, "sqeuclidean")), rtol=2e-14, atol=0)


def test_stored_rows_and_threads_change_no_bit():
    rng = np.random.default_rng(0)
    X, sources, targets, w = rng.normal(size=(600, 200)), np.arange(0, 600, 2), np.arange(600), rng.normal(size=300)
    afresh, rows = KernelRows(RBF(0.01), X, cache_bytes=1), KernelRows(RBF(0.01), X, threads=3)
    for _ in range(6):
        assert np.array_equal(rows.times(sources, w, targets), afresh.times(sources, w, targets))
    rows.close()
    assert rows._caches[0].values[:300].all(), "the rows should have been stored by now"


@pytest.mark.parametrize(("capacity", "is_computed_once"), [(1, False), (7, False), (40, True)])
def test_the_cache_is_right_at_any_size(capacity, is_computed_once):
    rng, computed = np.random.default_rng(0), []
    X = rng.normal(size=(40, 3))

    def kernel(A, B):
        computed.append(len(A) * len(B))
        return A @ B.T

    rows = KernelRows(kernel, X, np.arange(40) % 3, cache_bytes=8 * 40 * capacity)
    for _ in range(30):
        sources, targets, w = rng.permutation(40)[:10], rng.permutation(40)[:20], rng.normal(size=10)
        assert rows.times(sources, w, targets) == pytest.approx(w @ X[sources] @ X[targets].T)
    assert (sum(computed) <= 40 * 40) == is_computed_once


@pytest.mark.parametrize("kernel", [RBF(0.1), RBF(0.1, columns=[1, 2]), Polynomial(0.1), RBF(0.1) + Linear()])
@pytest.mark.parametrize("density", [0.1, 1])
@pytest.mark.parametrize(("left", "right"), [(np.asarray, sp.csr_array), (sp.csr_array, np.asarray)])
def test_kernel_times(kernel, density, left, right):
    rng = np.random.default_rng(0)
    X, Z, coefficients = points(rng, 701, 9, 0.5), points(rng, 333, 9, density), rng.normal(size=(3, 333)).T
    assert np.allclose(kernel_times(kernel, left(X), right(Z), coefficients, 2), kernel(X, Z) @ coefficients)


def test_kernel_times_far_from_the_origin():
    X, coefficients = np.arange(400.0)[:, None], np.ones((400, 1))
    expected = np.exp(-0.5 * cdist(X, X, "sqeuclidean")) @ coefficients
    assert np.allclose(kernel_times(RBF(0.5), X + 1.7e9, X + 1.7e9, coefficients), expected)
