"""Read the LIBSVM format in blocks. The training file alone sets the first index and the width."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from mpsvm.arrays import Array
from mpsvm.files import tables
from mpsvm.files.rows import Rows, as_labels, check_labels

MOST_FEATURES = 100_000_000  # each vector of weights then takes 800 MB


class SparseBlock(NamedTuple):
    path: Path
    X: Any  # index j is column j
    y: Array


@dataclass(frozen=True)
class SparseCoding:
    labels: dict[str, int]  # each one's count
    first_index: int
    width: int
    size: int  # how many numbers the training rows take, with their indices
    bounds: list[float]  # of all the values, and of 0
    whole: bool  # whether all the values are whole numbers

    def is_whole(self, feature: str) -> bool:
        return self.whole

    def rows(self, block: SparseBlock, missing: str, training: bool) -> Iterator[Rows]:
        if self.first_index and (block.X.indices == 0).any():
            raise ValueError(f"{block.path} uses the index 0, but the training file's indices began at 1.")
        X, end = sp.csr_array(block.X, copy=True), self.first_index + self.width
        if X.shape[1] > end:
            warnings.warn(f"{block.path}: indices above the training file's {end - 1} are left out.", stacklevel=1)
        X.resize(X.shape[0], end)
        distinct, codes = np.unique(block.y, return_inverse=True)
        yield Rows(X[:, self.first_index :], as_labels(list(map(_spell, distinct)), codes))

    def filled(self, rows: Rows) -> Any:
        return rows.X  # the format has no missing values

    def measured_on(self, rows: Rows) -> Self:
        return replace(self, bounds=_widened([0.0, 0.0], rows.X))


def read_libsvm(path: Path) -> Iterator[SparseBlock]:
    def blocks() -> Iterator[SparseBlock]:
        done = 0
        while lines := file.readlines(8 * tables.BLOCK_CELLS):
            if not done:
                lines[0] = lines[0].removeprefix("\ufeff".encode())
            try:
                X, y = _parse(b"".join(lines))
            except (ValueError, OverflowError):
                raise _first_fault(path, lines, done) from None
            done += len(lines)
            if len(y):
                yield SparseBlock(path, X, y)

    with tables.opened(path) as file:
        yield from tables.at_least_one(path, blocks())


def survey_libsvm(path: Path, blocks: Iterable[SparseBlock]) -> SparseCoding:
    labels: Counter[str] = Counter()
    first_index, end, size, bounds, whole = 1, 0, 0, [0.0, 0.0], True
    for _, X, y in blocks:
        labels.update({_spell(label): int(count) for label, count in zip(*np.unique_counts(y), strict=True)})
        first_index, end = int(X.indices.min(initial=first_index)), max(end, int(X.indices.max(initial=-1)) + 1)
        size, bounds = size + 2 * X.nnz, _widened(bounds, X)
        whole = whole and bool((X.data == X.data.round()).all())
    check_labels(path, "the first field", labels)
    if end > MOST_FEATURES:
        raise ValueError(f"{path} uses the index {end - 1:,}, and the limit is {MOST_FEATURES:,}. Renumber them.")
    if not end:
        raise ValueError(f"{path} has labels, but no INDEX:VALUE pairs. If it is a table, give its --target.")
    return SparseCoding(dict(sorted(labels.items())), first_index, end - first_index, size, bounds, whole)


def _widened(bounds: list[float], X: Any) -> list[float]:
    return [float(X.data.min(initial=bounds[0])), float(X.data.max(initial=bounds[1]))]


def _parse(text: bytes) -> tuple[Any, Array]:
    from sklearn.datasets import load_svmlight_file  # slow to import

    X, y = load_svmlight_file(BytesIO(text), zero_based=True)
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("a value is not finite")
    return X, y


def _first_fault(path: Path, lines: list[bytes], done: int) -> ValueError:
    for number, line in enumerate(lines, start=done + 1):
        try:
            _parse(line)
        except (ValueError, OverflowError) as error:
            return ValueError(
                f"{path}, line {number}, is not LABEL INDEX:VALUE ... as in the LIBSVM format ({str(error)[:100]}). "
                "If the file is a table, give the column of labels as --target."
            )
    return ValueError(f"{path} is not in the LIBSVM format.")


def _spell(label: float) -> str:
    """The format's labels are numbers, so +1, 1 and 1.0 are one class."""
    return repr(float(label) + 0.0).removesuffix(".0")
