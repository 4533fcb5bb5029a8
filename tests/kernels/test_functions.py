import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels

from mpsvm.kernels import KERNELS, RBF, Polynomial, evaluate
from tests.oracles import G, L

FORMATS = [np.asarray, sp.csr_array]


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("left", FORMATS)
@pytest.mark.parametrize("right", FORMATS)
def test_values(name, left, right):
    X, _ = G(12, 3, 2)
    metric = name.replace("tanh", "sigmoid")
    expected = pairwise_kernels(X, X[:5], metric, filter_params=True, gamma=0.3, degree=2, coef0=0.5)
    assert evaluate(KERNELS[name](0.3, 2, 0.5), left(X), right(X[:5])) == pytest.approx(expected)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("X", [L + 1.7e9, (L + 1e4).astype(np.float32), L.astype(np.uint8) + 200])
def test_rbf_far_from_the_origin(form, X):
    assert RBF(0.5)(form(X), form(X))[0] == pytest.approx(np.exp(-0.5 * L[:, 0] ** 2))


def test_a_kernel_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"\(4, 2\), not \(2, 4\)"):
        evaluate(lambda X, Z: Z @ X.T, L, L[:2])


def test_overflow_is_refused():
    with pytest.raises(ValueError, match=r"infinity.*standardize=True"):
        evaluate(Polynomial(degree=400), L, L)
