"""Lay rows out for the compiled loop, as features or as blocks of a kernel matrix, and pass over them."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from mpsvm.arrays import Array, Matrix
from mpsvm.kernels.algebra import finite
from mpsvm.kernels.rows import KernelRows
from mpsvm.online.memory import GRAM, NO_VALUES, Block, Memory, block_of, stored_w
from mpsvm.online.space import fill_squared_lengths

Run = Callable[[Block, Memory, int, int, int], None]

WORK_PER_CALL = 2**25  # entries; Ctrl-C and the time limit wait for one call
POWER_COST = 200  # of one coordinate in an update with p > 2
CHUNK = 256  # rows of a kernel matrix that is not held whole


class Sweep:
    """Passes over the rows from `first` on, in calls that each take a fraction of a second."""

    squared_lengths: Array  # as in a `Block`

    def __init__(self, run: Run, memory: Memory, first: int, rows: int, rows_per_call: int) -> None:
        self._run, self.memory = run, memory
        self._pieces = [(start, min(start + rows_per_call, rows)) for start in range(first, rows, rows_per_call)]
        self.most_passes = max(1, rows_per_call // (rows - first))

    def make(self, passes: int, should_stop: Callable[[], bool]) -> None:
        for start, stop in self._pieces:
            self._visit(start, stop, passes)
            if should_stop():
                return

    def _visit(self, start: int, stop: int, passes: int) -> None:
        raise NotImplementedError

    def products(self) -> Array:
        """Each problem's stored w times each row's x."""
        raise NotImplementedError


class LinearSweep(Sweep):
    def __init__(self, run: Run, memory: Memory, X: Matrix, labels: Array, weights: Array, is_new: bool) -> None:
        self._X, self.squared_lengths = X, np.zeros(0 if is_new else len(labels))
        self._block = block = block_of(X, labels, weights, self.squared_lengths)
        (rows, width), p = X.shape, memory.records["p"][0]
        if not is_new:
            starts = block.starts if sp.issparse(X) else np.arange(rows + 1, dtype=np.uint64) * np.uint64(width)
            fill_squared_lengths(block.values, starts, p, self.squared_lengths)
        work = len(memory.records) * (10 + X.size // rows + (POWER_COST * width if p > 2 else 0))
        super().__init__(run, memory, 0, rows, max(1, WORK_PER_CALL // work))

    def _visit(self, start: int, stop: int, passes: int) -> None:
        self._run(self._block, self.memory, start, stop, passes)

    def products(self) -> Array:
        return np.ascontiguousarray((self._X @ stored_w(self.memory).T).T)


class KernelSweep(Sweep):
    """`memory.own` has a column for each row of `rows`, and the labels are those of the last ones."""

    def __init__(
        self, run: Run, memory: Memory, rows: KernelRows, labels: Array, weights: Array, is_new: bool, room: float
    ) -> None:
        self._rows, self._all = rows, np.arange(memory.own.shape[1])
        size, first = len(self._all), len(self._all) - len(labels)
        self._labels, self._weights = np.pad(labels, (first, 0)), np.pad(weights, (first, 0))
        self._whole = finite(rows.block(self._all, self._all)) if not is_new and 8 * size**2 <= room else None
        self.squared_lengths = NO_VALUES if is_new else np.abs(self._diagonal())
        per_call = CHUNK if self._whole is None else max(1, 8 * WORK_PER_CALL // (size * len(memory.records)))
        super().__init__(run, memory, first, size, per_call)

    def _diagonal(self) -> Array:
        parts = np.array_split(self._all, len(self._all) // 64 + 1)
        return np.concatenate([self._rows.block(part, part).diagonal() for part in parts])

    def _visit(self, start: int, stop: int, passes: int) -> None:
        records, own = self.memory.records, self.memory.own
        if self._whole is not None:
            self._run_on(self._whole, self._all, own, start, stop, passes)
            return
        # The loop gets the chunk and the held rows. The other coefficients follow theirs, as it may rescale all.
        chunk = self._all[start:stop]
        front = np.append(chunk, np.setdiff1d(records["row"][records["sign"] != 0], chunk))
        order = np.append(front, np.setdiff1d(np.flatnonzero(own.any(axis=0)), front))
        place = np.zeros(len(self._all), int)
        place[front] = np.arange(len(front))
        records["row"], moved = place[records["row"]], np.ascontiguousarray(own[:, order])
        self._run_on(finite(self._rows.block(front, front)), front, moved, 0, len(chunk), passes)
        records["row"], own[:, order] = front[records["row"]], moved

    def _run_on(self, K: Array, members: Array, own: Array, start: int, stop: int, passes: int) -> None:
        squares = self.squared_lengths[members] if len(self.squared_lengths) else NO_VALUES
        block = block_of(K, self._labels[members], self._weights[members], squares)._replace(kind=GRAM)
        vectors = np.zeros((len(own), 4, len(members)))
        vectors[:, 0] = self._products(members)
        self._run(block, self.memory._replace(vectors=vectors, own=own), start, stop, passes)

    def _products(self, targets: Array) -> Array:
        if self._whole is not None:
            return self.memory.own @ self._whole
        products = np.zeros((len(self.memory.own), len(targets)))
        for product, own in zip(products, self.memory.own, strict=True):
            if len(sources := np.flatnonzero(own)):
                product[:] = self._rows.times(sources, own[sources], targets)
        return products

    def products(self) -> Array:
        return self._products(self._all)
