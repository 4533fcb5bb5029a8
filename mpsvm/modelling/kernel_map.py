"""Replace each point by its kernel values against a basis, for a model that is declared in the primal."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array, check_random_state, gen_batches

from mpsvm.arrays import Array, Matrix
from mpsvm.kernels import KERNELS, RBF, Kernel, evaluate
from mpsvm.modelling.standardizing import Standardizer, moments
from mpsvm.modelling.training_set import TrainingSet, canonical, checked_points

BLOCK_ENTRIES = 2**21


@dataclass(frozen=True)
class KernelMap:
    """`basis` holds points in the user's units or, if `kernel` is None (precomputed), column numbers."""

    kernel: Kernel | None
    standardizer: Standardizer
    basis: Matrix

    def __call__(self, X: Matrix) -> Array:
        if self.kernel is None:
            return X[:, self.basis]
        # Distances do not depend on the centre, so for them sparse data can stay sparse.
        scaled = self.standardizer.up_to_remainder if type(self.kernel) is RBF else self.standardizer.exactly
        return evaluate(self.kernel, scaled(X), scaled(self.basis))

    def keeping(self, points: Array) -> Self:
        return replace(self, basis=self.basis[points])

    def times(self, X: Matrix, coefficients: Array) -> Array:
        """``self(X) @ coefficients``, without ever holding all of ``self(X)``."""
        product = np.zeros((X.shape[0], coefficients.shape[1]))
        if len(coefficients):
            for block in gen_batches(X.shape[0], max(256, BLOCK_ENTRIES // len(coefficients))):
                product[block] = self(X[block]) @ coefficients
        return product


def kernel_map(estimator: Any, data: TrainingSet, standardizer: Standardizer) -> KernelMap:
    """The map that the estimator's `kernel` and `basis` ask for."""
    kernel, basis, rows = estimator.kernel, estimator.basis, len(data.rows)
    drawn: Any = slice(None)
    if isinstance(basis, Real):
        count = min(rows, int(basis)) if isinstance(basis, Integral) else max(1, round(float(basis) * rows))
        drawn = np.sort(check_random_state(estimator.random_state).choice(rows, count, replace=False))
    has_points = basis is not None and not isinstance(basis, Real)

    if kernel == "precomputed":
        if data.X.shape[1] != len(data.given_labels):
            shape = len(data.given_labels), data.X.shape[1]
            raise ValueError(f"A precomputed kernel must be a square matrix, rows against rows; X is {shape}.")
        if has_points or estimator.standardize:
            raise ValueError("A precomputed kernel hides the features: use no standardize, and no points as basis.")
        return KernelMap(None, standardizer, data.rows[drawn])
    if isinstance(kernel, str):
        gamma = _scale_gamma(data, standardizer) if estimator.gamma == "scale" else estimator.gamma
        kernel = KERNELS[kernel](gamma, estimator.degree, estimator.coef0)
    return KernelMap(kernel, standardizer, _given_points(estimator) if has_points else data.X[drawn])


def _given_points(estimator: Any) -> Matrix:
    basis, columns = estimator.basis, estimator.n_features_in_
    if np.shape(basis)[1:] != (columns,) or not np.shape(basis)[0]:
        raise ValueError(f"basis has the shape {np.shape(basis)}, but must hold points of {columns} columns.")
    points = canonical(check_array(basis, accept_sparse="csr", dtype=np.float64, input_name="basis"))
    return checked_points(estimator, basis) if hasattr(basis, "columns") else points  # names must match


def _scale_gamma(data: TrainingSet, standardizer: Standardizer) -> float:
    """1 / (features * the variance of all entries), with the rows' weights."""
    mean, variance = moments(data.X, data.sample_weight)
    mean, variance = (mean - standardizer.mean) / standardizer.scale, variance / standardizer.scale**2
    total = variance.mean() + mean.var()
    return float(1 / (len(mean) * total)) if total > 0 else 1.0
