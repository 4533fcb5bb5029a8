"""How a file is refused, and the tests that its contents must pass."""

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp


class Refused(ValueError):
    """Its message completes "Cannot load FILE: "."""


class Damaged(Refused):
    def __str__(self) -> str:
        return f"it is damaged: {self.args[0]}"


def expect(condition: object, what: str) -> None:
    if not condition:
        raise Damaged(f"{what} is not valid")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def is_array(value: Any, dtype: Any, *shape: int | None) -> bool:
    """`dtype` may be a family, such as np.integer. None allows any length."""
    if not (type(value) is np.ndarray and np.issubdtype(value.dtype, dtype) and value.ndim == len(shape)):
        return False
    return all(wanted in (None, found) for wanted, found in zip(shape, value.shape, strict=True))


def is_finite(value: Any, *shape: int | None) -> bool:
    return is_array(value, float, *shape) and bool(np.isfinite(value).all())


def is_index(value: Any, end: int, *shape: int | None) -> bool:
    return is_array(value, np.integer, *shape) and bool(((value >= 0) & (value < end)).all())


def is_points(value: Any, columns: int) -> bool:
    if isinstance(value, sp.csr_array):
        return value.shape[1] == columns and is_finite(value.data, None)
    return is_finite(value, None, columns) or is_array(value, object, None, columns)


def is_classes(value: Any, fewest: int) -> bool:
    if not (is_array(value, np.generic, None) and len(value) >= fewest):
        return False
    is_plain = value.dtype != object or all(isinstance(label, str | Real | np.generic) for label in value)
    return is_plain and bool((value[:-1] < value[1:]).all())
