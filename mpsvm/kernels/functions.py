"""The stock kernels, on dense or sparse points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mpsvm.arrays import Array, Matrix
from mpsvm.solvers.matrices import column_sum_squares, large_offsets, minus_row, to_dense

Kernel = Callable[[Matrix, Matrix], Matrix]


def _dot_products(X: Matrix, Z: Matrix) -> Array:
    return np.asarray(to_dense(X @ Z.T), dtype=float)


@dataclass(frozen=True)
class Linear:
    """x · z"""

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return _dot_products(X, Z)


@dataclass(frozen=True)
class Polynomial:
    """(gamma x · z + coef0) ** degree"""

    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return (_dot_products(self.gamma * X, Z) + self.coef0) ** self.degree


@dataclass(frozen=True)
class Tanh:
    """tanh(gamma x · z + coef0)"""

    gamma: float = 1.0
    coef0: float = 0.0

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        return np.tanh(_dot_products(self.gamma * X, Z) + self.coef0)


@dataclass(frozen=True)
class RBF:
    """exp(-gamma ‖x - z‖²)

    >>> import numpy as np
    >>> RBF(gamma=0.5)(np.array([[1.7e9]]), np.array([[1.7e9], [1.7e9 + 1]])).round(4)
    array([[1.    , 0.6065]])
    """

    gamma: float = 1.0

    def __call__(self, X: Matrix, Z: Matrix) -> Array:
        X, Z = X.astype(float, copy=False), Z.astype(float, copy=False)
        offsets = large_offsets(Z)  # expanding the square far from the origin would lose every digit
        X, Z = minus_row(X, offsets), minus_row(Z, offsets)
        exponent = _dot_products(2 * self.gamma * X, Z)
        exponent -= self.gamma * column_sum_squares(X.T)[:, None]
        exponent -= self.gamma * column_sum_squares(Z.T)
        # Below -300 the value is nothing, and its products would be denormal numbers, which are slow.
        return np.exp(np.clip(exponent, -300, 0, out=exponent), out=exponent)


KERNELS: dict[str, Callable[[float, int, float], Kernel]] = {
    "linear": lambda gamma, degree, coef0: Linear(),
    "poly": Polynomial,
    "rbf": lambda gamma, degree, coef0: RBF(gamma),
    "tanh": lambda gamma, degree, coef0: Tanh(gamma, coef0),
}


def evaluate(kernel: Kernel, X: Matrix, Z: Matrix) -> Array:
    """``kernel(X, Z)`` as a dense matrix of finite numbers, or an error."""
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = np.asarray(to_dense(kernel(X, Z)), dtype=float)
    if matrix.shape != (X.shape[0], Z.shape[0]):
        raise ValueError(
            f"kernel(X, Z) must return one row for each point of X and one column for each point of Z: "
            f"the shape {(X.shape[0], Z.shape[0])}, not {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise ValueError("The kernel gave NaN or infinity. Use standardize=True, or a lower degree or gamma.")
    return matrix
