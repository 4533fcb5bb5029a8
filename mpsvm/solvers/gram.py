"""Weighted Gram matrices and their Cholesky factors. Only lower triangles are filled in, or read."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpotrf, dpotrs

from mpsvm.arrays import Array, Matrix
from mpsvm.capacity import require_memory
from mpsvm.solvers.program import SolverFailure

CACHED_ENTRIES = 2**16


def require_square_system(side: int, copies: int = 5) -> None:
    way_out = "Use fewer features or, with a kernel, a smaller basis, such as basis=2000."
    require_memory(copies * side**2, f"A linear system of {side:,} by {side:,} numbers", way_out)


def weighted_gram(matrix: Matrix, weight: Array) -> Array:
    """``matrix.T @ diag(weight) @ matrix``, for weights that are not negative."""
    rows, columns = matrix.shape
    require_square_system(columns, copies=2)
    if sp.issparse(matrix):
        from mpsvm.solvers.sparse_gram import add_outer_products  # only here is Numba worth its import time

        matrix, gram = matrix.tocsr(), np.zeros((columns, columns))
        matrix.sort_indices()
        add_outer_products(matrix.indptr, matrix.indices.astype(np.uint32), matrix.data, weight, gram)
        return gram
    root, step = np.sqrt(weight)[:, None], max(CACHED_ENTRIES // max(1, columns), 4 * columns)
    half = matrix[:step] * root[:step]
    gram = half.T @ half
    for start in range(step, rows, step):
        half = matrix[start : start + step] * root[start : start + step]
        gram += half.T @ half
    return gram


def cholesky_solver(matrix: Array, diagonal: Array | float) -> Callable[[Array], Array]:
    """Solves with ``matrix + diag(diagonal)``, nudged as far as it takes for rounding to leave it definite."""
    if not len(matrix):
        return lambda target: target
    diagonal = matrix.diagonal() + diagonal
    for nudge in 1e-15, 1e-13, 1e-11, 1e-8, 1e-4:
        matrix.flat[:: len(matrix) + 1] = diagonal + nudge * (np.abs(diagonal) + nudge * diagonal.max())
        factor, failed = dpotrf(matrix.T, clean=False)
        if not failed:
            break
    else:
        raise SolverFailure("a Gram matrix is not positive definite")
    return lambda target: dpotrs(factor, target)[0] if target.size else target
