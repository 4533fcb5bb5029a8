"""The moments of dense rows in one reading of them, a cache-sized chunk at a time."""

import numpy as np
from numba import njit

from mpsvm.arrays import Array

CHUNK_ENTRIES = 2**15


def fused_sums(X: Array, shift: Array, labels: Array, weight: Array, classes: int) -> tuple[Array, Array, Array, Array]:
    columns = X.shape[1]
    rows, totals = np.zeros(classes, np.int64), np.zeros(classes)
    sums, squares = np.zeros((classes, columns)), np.zeros((columns, columns))
    step = max(CHUNK_ENTRIES // columns, 2 * columns)
    chunk = np.empty((min(step, len(X)), columns))
    for start in range(0, len(X), step):
        own = slice(start, start + step)
        half = chunk[
            : _gather(np.ascontiguousarray(X[own]), shift, labels[own], weight[own], chunk, rows, totals, sums)
        ]
        squares += half.T @ half
    return rows, totals, sums, squares


@njit(cache=True, nogil=True)
def _gather(
    X: Array, shift: Array, labels: Array, weight: Array, chunk: Array, rows: Array, totals: Array, sums: Array
) -> int:
    """Copy √c (x - shift) of the rows with c > 0 into `chunk`, and add them to their classes' sums."""
    kept = 0
    for i in range(len(X)):
        if weight[i] > 0:
            k, root = labels[i], np.sqrt(weight[i])
            rows[k] += 1
            totals[k] += weight[i]
            for j in range(len(shift)):
                entry = root * (X[i, j] - shift[j])
                chunk[kept, j] = entry
                sums[k, j] += root * entry
            kept += 1
    return kept
