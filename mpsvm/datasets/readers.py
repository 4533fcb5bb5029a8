"""Readers of the general formats. Each takes the contents of files and returns a `Bunch`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, safely_cast_index_arrays
from sklearn.utils import Bunch

SPACES = r"\s+"


@dataclass(frozen=True)
class Table:
    """A reader of delimited text: a training file and, if there is one, a test file."""

    features: str = ""  # the names of the columns that remain, separated by spaces
    label: int = -1  # the position of the label
    drop: tuple[int, ...] = ()  # the positions of ids
    separator: str = ","
    header_lines: int = 0
    relabel: Callable[[pd.Series], pd.Series] = lambda labels: labels

    def __call__(self, *contents: bytes) -> Bunch:
        # One table for both files gives them the same one-hot columns.
        parts = [read_fields(content, self.separator, self.header_lines) for content in contents]
        table = pd.concat(parts, keys=range(len(parts)))
        label = table.columns[self.label]
        table = table.dropna(subset=[label, *table.select_dtypes("number")])
        target = as_target(self.relabel(table.pop(label)))
        table = table.drop(columns=list(self.drop))
        if self.features:
            data = one_hot(table.set_axis(self.features.split(), axis="columns"))
        else:
            data = table.to_numpy(float)

        in_test = table.index.get_level_values(0) == 1
        bunch = Bunch(data=_rows(data, ~in_test), target=target[~in_test])
        if in_test.any():
            bunch.update(test_data=_rows(data, in_test), test_target=target[in_test])
        return bunch


def _rows(data: pd.DataFrame | np.ndarray, chosen: np.ndarray) -> pd.DataFrame | np.ndarray:
    return data[chosen].reset_index(drop=True) if isinstance(data, pd.DataFrame) else data[chosen]


def read_fields(content: bytes, separator: str = ",", header_lines: int = 0) -> pd.DataFrame:
    """Parse text in the conventions of the UCI repository: "?" is missing, and "|" starts a comment."""
    return pd.read_csv(
        BytesIO(content),
        sep=separator,
        header=None,
        skiprows=header_lines,
        skipinitialspace=True,
        na_values="?",
        comment="|",
        low_memory=False,
    )


def one_hot(table: pd.DataFrame) -> pd.DataFrame:
    """Give each category a 0/1 column named by an identifier. A missing category has 0 in all of them."""
    coded = pd.get_dummies(table).astype(float)
    return coded.rename(columns=lambda name: re.sub(r"\W+", "_", name).strip("_"))


def as_target(labels: pd.Series) -> np.ndarray:
    """Integers or strings. Some publishers write the class 6 as 6.0000."""
    return labels.to_numpy(int if pd.api.types.is_numeric_dtype(labels) else str)


def sparse_libsvm(*contents: bytes) -> Bunch:
    """Read a training file and perhaps a test file, with one index base and one width for both."""
    from sklearn.datasets import load_svmlight_files  # here, because it is slow to import

    arrays = load_svmlight_files([BytesIO(content) for content in contents])
    bunch = Bunch()
    for prefix, data, target in zip(("", "test_"), arrays[::2], arrays[1::2], strict=False):
        indices = safely_cast_index_arrays(data, np.int32)  # scikit-learn's SVMs refuse 64 bits
        bunch[f"{prefix}data"] = csr_array((data.data, *indices), shape=data.shape)
        bunch[f"{prefix}target"] = target.astype(int)
    return bunch


def dense_libsvm(*contents: bytes) -> Bunch:
    """Keep the columns that training rows use: the publisher's svmguide3 numbers 21 features up to 22."""
    bunch = sparse_libsvm(*contents)
    used = np.unique(bunch.data.nonzero()[1])
    for key in bunch.keys() & {"data", "test_data"}:
        bunch[key] = bunch[key][:, used].toarray()
    return bunch
