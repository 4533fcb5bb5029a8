"""Validate the rows that an estimator is given, to learn from or to classify."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import validate_data

from mpsvm.arrays import Array, Matrix
from mpsvm.kernels import takes_objects

TOO_LARGE = "Input X contains values whose squares overflow. Scale the features down."

_MATRICES = np.ndarray, sp.csr_array, sp.csr_matrix


def checked_points(estimator: Any, X: Any, reset: bool = False) -> Matrix:
    """X in float64, or as objects if the kernel takes them, with the columns that the estimator was fitted on."""
    if has_object_kernel(estimator) and not sp.issparse(X):
        objects = _as_objects(X)
        validate_data(estimator, X if hasattr(X, "columns") else objects, reset=reset, skip_check_array=True)
        return objects
    return check_values(estimator, as_numbers(estimator, X, reset, np.float64))


def check_values(estimator: Any, X: Matrix) -> Matrix:
    if not _is_moderate(X.data if sp.issparse(X) else X):
        assert_all_finite(X, input_name="X", estimator_name=type(estimator).__name__)
        raise ValueError(TOO_LARGE)
    return X


def as_numbers(estimator: Any, X: Any, reset: bool, dtype: Any) -> Matrix:
    """X as a matrix, with its shape and its columns' names checked, but not its values."""
    if _is_plain(estimator, X, reset):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        return X.to_numpy() if type(X) is pd.DataFrame else canonical(X)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    try:
        X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=dtype, ensure_all_finite=False)
    except (ValueError, TypeError) as error:
        if isinstance(X, pd.DataFrame) and (odd := [name for name, values in X.items() if not _are_numbers(values)]):
            cause = f"The columns {odd[:5]} of X hold text, dates or gaps"
        elif "could not convert string" in str(error):
            cause = str(error)
        else:
            raise
        raise ValueError(
            f"{cause}. Encode them as numbers, or use a kernel that takes them: mpsvm.kernels.BagOfWords(), or your "
            "own function as mpsvm.kernels.Custom(function, takes_objects=True)."
        ) from None
    return canonical(X)


def _are_numbers(values: pd.Series) -> bool:
    try:
        values.astype(float)
    except (ValueError, TypeError):
        return False
    return True


def _is_plain(estimator: Any, X: Any, reset: bool) -> bool:
    """Whether X is doubles in the fitted columns. It can then skip scikit-learn's checks, which outlast small fits."""
    names = getattr(estimator, "feature_names_in_", None)
    if type(X) is pd.DataFrame:
        is_plain = not reset and names is not None and X.columns.tolist() == names.tolist()
        return is_plain and len(X) > 0 and all(dtype == np.float64 for dtype in X.dtypes.tolist())
    if type(X) not in _MATRICES or X.ndim != 2 or 0 in X.shape or X.dtype != np.float64 or names is not None:
        return False
    return reset or X.shape[1] == getattr(estimator, "n_features_in_", None)


def _is_moderate(values: Array) -> bool:
    """False for NaN, for infinity, and for values whose squares overflow. BLAS would leave threads spinning."""
    axes = list(range(values.ndim))
    return bool(np.einsum(values, axes, values, axes, []) < np.inf)


def has_object_kernel(estimator: Any) -> bool:
    return any(map(takes_objects, getattr(estimator, "kernels", [estimator.kernel])))


def _as_objects(X: Any) -> Array:
    """A table keeps its columns. Any other sequence is one column, whatever its items are."""
    if isinstance(X, str | bytes) or not isinstance(X, Collection) or not len(X):
        raise ValueError(f"X must be a list with a document or other object for each row; got {X!r:.40}.")
    return np.asarray(X, object) if getattr(X, "ndim", 1) == 2 else np.fromiter(X, object)[:, None]


def canonical(X: Matrix) -> Matrix:
    """If X is sparse, a CSR array that holds each entry once."""
    if sp.issparse(X):
        is_canonical = X.format == "csr" and X.has_canonical_format  # SciPy remembers the answer, but only on X itself
        X = sp.csr_array(X, copy=X.format == "csr" and not is_canonical)
        X.has_canonical_format = is_canonical
        X.sum_duplicates()
    return X
