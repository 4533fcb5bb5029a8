"""Three ways to solve with S + I/C, where S is the rows' weighted scatter about their mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from mpsvm.arrays import Array, Matrix
from mpsvm.solvers.gram import cholesky_solver
from mpsvm.solvers.matrices import column_sum_squares


@dataclass
class RidgeSystem:
    C: float
    total: float  # the rows' weight
    mean: Array

    def solve(self, targets: Array) -> Array:
        raise NotImplementedError

    def solve_with_row(self, targets: Array, row: Array, weight: float, wanted: Array) -> tuple[Array, Array]:
        """Solve with one more row, which asks for ``row @ d == wanted``. Gives d and that row's weighted residual.

        Sherman and Morrison's formula keeps the row out of the matrix, where a huge one would swamp the rest.
        """
        solved = self.solve(np.column_stack([targets, row]))
        plain, response = solved[:, :-1], solved[:, -1]
        pull = (wanted - row @ plain) / (1 / weight + row @ response)
        return plain + np.outer(response, pull), pull


@dataclass
class PrimalSystem(RidgeSystem):
    """A matrix of columns by columns."""

    scatter: Array

    @cached_property
    def _solver(self) -> Callable[[Array], Array]:
        return cholesky_solver(self.scatter.copy(), 1 / self.C)

    def solve(self, targets: Array) -> Array:
        return self._solver(targets)


@dataclass
class DualSystem(RidgeSystem):
    """A matrix of rows by rows, through the Sherman-Morrison-Woodbury formula."""

    X: Matrix
    weight: Array
    products: Array  # X @ X.T

    @property
    def centred_products(self) -> Array:
        with_mean = self.X @ self.mean - self.mean @ self.mean / 2
        return self.products - with_mean - with_mean[:, None]

    @cached_property
    def _solver(self) -> Callable[[Array], Array]:
        return cholesky_solver(self.centred_products, 1 / (self.C * self.weight))

    def solve(self, targets: Array) -> Array:
        u = self._solver(self.X @ targets - self.mean @ targets)
        return self.C * (targets - self.X.T @ u + np.outer(self.mean, u.sum(axis=0)))


@dataclass
class IterativeSystem(RidgeSystem):
    """No matrix: conjugate gradients on sparse rows, as far as one inexact Newton step needs."""

    X: Matrix
    weight: Array
    accuracy: float

    def solve(self, targets: Array) -> Array:
        return self._iterate(targets, np.zeros(len(self.mean)), self.accuracy**2)

    def solve_with_row(self, targets: Array, row: Array, weight: float, wanted: Array) -> tuple[Array, Array]:
        if (row != self.mean).any():  # it may be huge
            return super().solve_with_row(targets, row, weight, wanted)
        d = self._iterate(targets + np.outer(row, weight * wanted), np.sqrt(weight) * row, self.accuracy)
        return d, weight * (wanted - row @ d)

    def _iterate(self, targets: Array, row: Array, accuracy: float) -> Array:
        X, transposed, shape = self.X, self.X.T, (len(row), len(row))
        diagonal = np.maximum(column_sum_squares(X, self.weight) - self.total * self.mean**2, 0) + 1 / self.C

        def times(d: Array) -> Array:
            return transposed @ (self.weight * (X @ d - self.mean @ d)) + d / self.C + row * (row @ d)

        matrix = LinearOperator(shape, times, dtype=float)
        scaling = LinearOperator(shape, lambda d: d / diagonal, dtype=float)
        return np.column_stack([cg(matrix, target, rtol=accuracy, M=scaling, maxiter=1000)[0] for target in targets.T])
