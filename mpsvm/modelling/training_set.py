"""Validate what `fit` was given, and drop the rows of weight zero."""

import inspect
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from mpsvm.arrays import Array, Matrix
from mpsvm.kernels import takes_objects

POINTS = "X_unlabeled"  # the one keyword of `fit` that holds points, not a value for each row
TOO_LARGE = "Input X contains values whose squares overflow. Scale the features down."


@dataclass(frozen=True)
class TrainingSet:
    """Rows of positive weight. `rows` says where each one stood among the `given_labels`."""

    X: Matrix
    labels: Array  # indices into `classes`
    classes: Array
    sample_weight: Array
    weight: Array  # with the class weights multiplied in
    rows: Array
    given_labels: Array  # of every row that was given, or -1 where its class has no weight
    per_row: dict[str, Any]
    points: dict[str, Matrix]

    def subset(self, keep: Array) -> Self:
        if keep.all():
            return self
        arrays = {name: getattr(self, name)[keep] for name in ("X", "labels", "sample_weight", "weight", "rows")}
        return replace(self, **arrays, per_row={name: values[keep] for name, values in self.per_row.items()})

    @classmethod
    def without_rows(cls, estimator: Any, columns: int, classes: Array) -> Self:
        check_two_classes(classes, "The rules name")
        none, no_weights = np.zeros(0, int), np.zeros(0)
        needed = [name for name, is_required in _keywords(estimator).items() if is_required]
        per_row = {name: no_weights for name in needed if name != POINTS}
        points = {name: np.zeros((0, columns)) for name in needed if name == POINTS}
        return cls(np.zeros((0, columns)), none, classes, no_weights, no_weights, none, none, per_row, points)


def checked_points(estimator: Any, X: Any, reset: bool = False) -> Matrix:
    """X in float64, or as objects if the kernel takes them, with the columns that the estimator was fitted on."""
    if has_object_kernel(estimator) and not sp.issparse(X):
        objects = _as_objects(X)
        validate_data(estimator, X if hasattr(X, "columns") else objects, reset=reset, skip_check_array=True)
        return objects
    if _is_ready(X) and not hasattr(estimator, "feature_names_in_"):  # scikit-learn's checks outlast a small fit
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == getattr(estimator, "n_features_in_", None):
            return X
    return check_values(estimator, as_numbers(estimator, X, reset, np.float64))


def check_values(estimator: Any, X: Matrix) -> Matrix:
    if not _is_moderate(X.data if sp.issparse(X) else X):
        assert_all_finite(X, input_name="X", estimator_name=type(estimator).__name__)
        raise ValueError(TOO_LARGE)
    return X


def as_numbers(estimator: Any, X: Any, reset: bool, dtype: Any) -> Matrix:
    """X as a matrix, with its shape and its columns' names checked, but not its values."""
    if np.ma.isMaskedArray(X):
        X = X.astype(float).filled(np.nan)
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


def _is_ready(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype == np.float64 and _is_moderate(X)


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
        X = sp.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


def training_set(estimator: Any, X: Any, y: Any, sample_weight: Any, keywords: dict[str, Any]) -> TrainingSet:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    X = checked_points(estimator, X, reset=True)
    if X.dtype == object and (estimator.standardize or getattr(estimator, "knowledge", None)):
        raise ValueError("This kernel takes objects, which have no features: use no standardize, and no knowledge.")
    classes, labels = encoded(y)
    if len(labels) != X.shape[0]:
        check_consistent_length(X, labels)
    sample_weight = checked_weights(sample_weight, len(labels))
    class_weight = getattr(estimator, "class_weight", None)
    weight = sample_weight * class_weights(class_weight, classes, labels, sample_weight)[labels]
    is_present = np.bincount(labels, weight) > 0
    check_two_classes(
        classes[is_present],
        "y has" if is_present.all() else "Given sample_weight and class_weight, the rows of positive weight have",
    )
    labels = np.where(is_present, np.cumsum(is_present) - 1, -1)[labels]

    _check_keywords(estimator, keywords)
    given = {name: value for name, value in keywords.items() if value is not None}
    points = {POINTS: checked_points(estimator, given.pop(POINTS))} if POINTS in given else {}
    per_row = {name: _one_per_row(name, value, len(labels)) for name, value in given.items()}
    rows = np.arange(len(labels))
    everything = TrainingSet(X, labels, classes[is_present], sample_weight, weight, rows, labels, per_row, points)
    return everything.subset(weight > 0)


def label_array(y: Any) -> Array:
    """y as a vector. Numbers and truth values keep their type, where scikit-learn would make floats or refuse."""
    if np.ma.isMaskedArray(y):
        y = y.astype(object).filled(np.nan)
    elif isinstance(y, pd.DataFrame | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        y = np.asarray(y)
    if not (isinstance(y, np.ndarray) and y.ndim == 1):
        y = column_or_1d(y, warn=True)
    if y.dtype == object and pd.api.types.infer_dtype(y, skipna=False) in ("integer", "boolean", "floating"):
        return np.array(y.tolist())
    return y.astype(object) if y.dtype.kind == "T" else y


def encoded(y: Any) -> tuple[Array, Array]:
    given, y = y, label_array(y)
    # NumPy turns the numbers and NaNs in a list of text into text.
    given = np.array(given, object).ravel() if y.dtype.kind == "U" and isinstance(given, list | tuple) else y
    if given.dtype.kind in "fO" and (missing := np.flatnonzero(_is_missing(given))).size:
        raise ValueError(f"Input y contains NaN or infinity, first in row {missing[0]}. Drop the rows with no label.")
    if given.dtype == object and len({isinstance(label, str) for label in given}) > 1:
        raise ValueError("y mixes text and numbers. Give every label the same type, as y.astype(str) does.")
    classes = np.unique(y)
    if y.dtype.kind not in "biuU" and not (y.dtype.kind == "f" and (classes % 1 == 0).all()):
        check_classification_targets(classes[:20] if y.dtype == object else y)
    return classes, np.searchsorted(classes, y)


def _is_missing(y: Array) -> Array:
    return pd.isna(y) if y.dtype == object else ~np.isfinite(y)


def check_two_classes(classes: Array, subject: str) -> None:
    if len(classes) < 2:
        found = f"only one class, {classes.tolist()[0]!r}" if len(classes) else "no class"
        raise ValueError(f"{subject} {found}. A classifier needs examples of at least two classes.")


def checked_weights(sample_weight: Any, rows: int) -> Array:
    try:
        weight = np.asarray(1 if sample_weight is None else sample_weight, dtype=np.float64)
    except (ValueError, TypeError):
        raise ValueError(f"sample_weight must hold a number for each row; got {sample_weight!r:.40}.") from None
    weight = np.full(rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weight.shape}, but needs one number for each of {rows} rows.")
    if (bad := np.flatnonzero(~np.isfinite(weight) | (weight < 0))).size:
        raise ValueError(f"sample_weight must be finite and not negative, but is {weight[bad[0]]} in row {bad[0]}.")
    if not weight.any():
        raise ValueError("sample_weight is zero in every row. Give some rows a positive weight.")
    return weight


def class_weights(class_weight: Any, classes: Array, labels: Array, sample_weight: Array) -> Array:
    """As scikit-learn's, which refuses a dict with labels that look like numbers or that a fold lacks."""
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        totals = np.bincount(labels, sample_weight)
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    names = classes.tolist()
    unknown = [label for label in class_weight if label not in names]
    if unknown and any(name not in class_weight for name in names):
        raise ValueError(f"class_weight names {unknown}, which y lacks. Its classes are {names}.")
    weights = [class_weight.get(name, 1) for name in names]
    if not all(isinstance(weight, Real) and 0 <= float(weight) < np.inf for weight in weights):
        raise ValueError(f"The values of class_weight must be finite numbers, 0 or more; got {class_weight}.")
    return np.array(weights, float)


def _keywords(estimator: Any) -> dict[str, bool]:
    """The parameters of `formulate` after X, y and weight, and whether each is required."""
    if not hasattr(estimator, "formulate"):
        return {}
    parameters = list(inspect.signature(estimator.formulate).parameters.values())[3:]
    return {
        "**" if p.kind == p.VAR_KEYWORD else p.name: p.default is p.empty and p.kind != p.VAR_KEYWORD
        for p in parameters
        if p.kind != p.VAR_POSITIONAL
    }


def _check_keywords(estimator: Any, keywords: dict[str, Any]) -> None:
    accepted, name = _keywords(estimator), type(estimator).__name__
    for keyword in keywords:
        if keyword not in accepted and "**" not in accepted:
            raise TypeError(f"fit got the keyword {keyword!r}, but {name}.formulate has no such parameter.")
    for keyword, is_required in accepted.items():
        if is_required and keywords.get(keyword) is None:
            raise TypeError(f"{name}.formulate needs {keyword!r}. Pass it as fit(X, y, {keyword}=...).")


def _one_per_row(name: str, values: Any, rows: int) -> Matrix:
    values = sp.csr_array(values) if sp.issparse(values) else np.asarray(values)
    if values.shape[:1] != (rows,):
        raise ValueError(
            f"{name} has the shape {values.shape}, but a keyword of fit needs one entry for each of the "
            f"{rows} rows. Make anything else a parameter of the class."
        )
    return values


def feature_names(estimator: Any) -> list[str]:
    """The names that rules use: the columns' own, else x0, x1, ..."""
    if hasattr(estimator, "feature_names_in_"):
        return list(estimator.feature_names_in_)
    return [f"x{j}" for j in range(estimator.n_features_in_)]


def name_features(estimator: Any, features: Any) -> None:
    """Do for a fit without data what validating X does for any other."""
    if isinstance(features, Integral) and int(features) > 0:
        estimator.n_features_in_ = int(features)
        return
    names = list(features) if isinstance(features, Iterable) and not isinstance(features, str) else []
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ValueError(f"features must be a list of different names, or a count; got {features!r}.")
    estimator.n_features_in_, estimator.feature_names_in_ = len(names), np.array(names, dtype=object)
