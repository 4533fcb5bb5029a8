"""The linear system behind each interior-point step, reduced to a small dense one.

With a positive weight for each row and for each column, it finds dx and du such that::

    du = row_weight * (A @ dx + row_target)        column_weight * dx + A.T @ du = column_target
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dgetrf, dgetrs

from mpsvm.arrays import Array, Matrix
from mpsvm.solvers.engine.hinge_program import HingeProgram
from mpsvm.solvers.matrices import scale_columns, scale_rows, submatrix, to_dense

Solve = Callable[[Array, Array], tuple[Array, Array]]


def dense_part(program: HingeProgram) -> tuple[Array, Array]:
    """The rows and columns that stay in the dense system, as few as can be found.

    Every other row holds at most one of the other columns, so eliminating them all takes only divisions.
    Tall data keeps its features, wide data its rows, and a constraint that ties the slacks together adds one.
    """
    A, (rows, columns) = program.matrix, program.shape
    is_free = (program.column_low == program.column_high) & (program.curvature == 0)
    choices = [(np.zeros(rows, bool), np.ones(columns, bool))]
    if not sp.issparse(A):
        choices.append((np.ones(rows, bool), is_free))
    else:
        pattern = sp.csr_array((np.ones(A.nnz, np.float32), A.indices, A.indptr), shape=A.shape)
        lengths = np.bincount(A.indices, minlength=columns)
        for core in lengths > 2 * np.median(lengths) + 2, is_free:
            choices.append((pattern @ (~core).astype(np.float32) > 1, core))
    sizes = [kept.sum() + core.sum() for kept, core in choices]
    sizes[0] *= 0.7  # the plain normal equations are cheaper for their size
    return choices[int(np.argmin(sizes))]


class NewtonSystem:
    def __init__(self, program: HingeProgram) -> None:
        A = self._A = program.matrix
        self._At = A.T
        kept, core = self._kept, self._core = dense_part(program)
        self._is_plain = bool(core.all())
        if not self._is_plain:
            self._outer_core, self._outer_local = submatrix(A, ~kept, core), sp.csr_array(A[~kept][:, ~core])
            self._kept_core = to_dense(submatrix(A, kept, core))
            self._kept_local = submatrix(A, kept, ~core)
            self._local_outer = self._outer_local.T.tocsr()
            self._local_outer_squared = self._local_outer.power(2)

    def factor(self, row_weight: Array, column_weight: Array) -> Solve:
        return (self._plain if self._is_plain else self._bordered)(row_weight, column_weight)

    def _plain(self, row_weight: Array, column_weight: Array) -> Solve:
        solve_dense = _factor(_gram(self._A, row_weight), column_weight)

        def solve(row_target: Array, column_target: Array) -> tuple[Array, Array]:
            dx = solve_dense(column_target - self._At @ (row_weight * row_target))
            return dx, row_weight * (self._A @ dx + row_target)

        return solve

    def _bordered(self, row_weight: Array, column_weight: Array) -> Solve:
        kept, core, local, size = self._kept, self._core, ~self._core, self._kept_core.shape[1]
        weight, has_outer = row_weight[~kept], not kept.all()
        pivot, top, side = column_weight[local], np.zeros((size, size)), self._kept_core
        if has_outer:
            pivot = pivot + self._local_outer_squared @ weight
            coupling = scale_columns(self._local_outer, weight) @ self._outer_core
            top = _gram(self._outer_core, weight) - _gram(coupling, 1 / pivot)
            side = side - to_dense(self._kept_local @ scale_rows(coupling, 1 / pivot))
        bottom = -_gram(self._kept_local.T, 1 / pivot)
        diagonal = np.concatenate([column_weight[core], -1 / row_weight[kept]])
        solve_dense = _factor(np.block([[top, side.T], [side, bottom]]), diagonal)

        def solve(row_target: Array, column_target: Array) -> tuple[Array, Array]:
            if has_outer:
                column_target = column_target - self._At @ np.where(kept, 0, row_weight * row_target)
            alone = column_target[local] / pivot
            core_target = column_target[core] - (coupling.T @ alone if has_outer else 0)
            dense = solve_dense(np.concatenate([core_target, -row_target[kept] - self._kept_local @ alone]))
            dx, push = np.empty(len(core)), self._kept_local.T @ dense[size:]
            dx[core] = dense[:size]
            dx[local] = alone - (push + (coupling @ dense[:size] if has_outer else 0)) / pivot
            du = row_weight * (self._A @ dx + row_target) if has_outer else np.empty(len(kept))
            du[kept] = dense[size:]
            return dx, du

        return solve


def _factor(matrix: Array, diagonal: Array) -> Callable[[Array], Array]:
    """Solve with ``matrix + diag(diagonal)``, nudged so that repeated features do not make it singular."""
    if not len(diagonal):
        return lambda target: target
    matrix.flat[:: len(matrix) + 1] = (matrix.diagonal() + diagonal) * (1 + 1e-14)
    factors, pivots, _ = dgetrf(matrix.T, overwrite_a=True)
    return lambda target: dgetrs(factors, pivots, target)[0]


def _gram(matrix: Matrix, weight: Array) -> Array:
    half = scale_rows(matrix, np.sqrt(weight))
    return to_dense(half.T @ half)
