"""Annotated fields as scikit-learn parameters, and the values that the shared ones may take."""

import copy
import dataclasses
import inspect
import math
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, dataclass_transform

from sklearn.base import BaseEstimator

from mpsvm.kernels import KERNELS


@dataclass_transform(kw_only_default=True, eq_default=False)
class AnnotatedEstimator(BaseEstimator):
    """An estimator whose annotated class attributes are its keyword parameters."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # A plain `C = 10` in a subclass must change the default, which a dataclass would not do.
        inherited = getattr(cls, "__dataclass_fields__", {})
        changed = {name: field.type for name, field in inherited.items() if name in vars(cls)}
        cls.__annotations__ = changed | inspect.get_annotations(cls)
        for name, default in list(vars(cls).items()):
            if _is_parameter(cls, name) and not isinstance(default, Hashable):  # a dataclass would refuse it
                setattr(cls, name, dataclasses.field(default_factory=partial(copy.deepcopy, default)))
        dataclasses.dataclass(cls, kw_only=True, repr=False, eq=False)
        super().__init_subclass__(**kwargs)


def _is_parameter(cls: type, name: str) -> bool:
    return name in cls.__annotations__ and "ClassVar" not in str(cls.__annotations__[name])


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_positive(value: Any) -> bool:
    return _is_number(value) and value > 0


def _is_one_of(value: Any, *choices: str | None) -> bool:
    return (value is None or isinstance(value, str)) and value in choices


def _is_kernel(value: Any) -> bool:
    return (callable(value) and not isinstance(value, type)) or _is_one_of(value, *KERNELS, "precomputed")


def _is_basis(value: Any) -> bool:
    if _is_number(value):
        return 0 < value <= (math.inf if _is_number(value, Integral) else 1)
    return value is None or hasattr(value, "shape") or isinstance(value, list | tuple)


ALLOWED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "C": (_is_positive, "a positive number, or inf for a hard margin"),
    "kernel": (
        _is_kernel,
        f"one of {[*KERNELS, 'precomputed']}, a function k(X, Z), or a kernel object such as RBF(gamma=1)",
    ),
    "gamma": (
        lambda value: _is_one_of(value, "scale") or (_is_positive(value) and value < math.inf),
        "'scale' or a positive number",
    ),
    "degree": (lambda value: _is_number(value, Integral) and value >= 1, "a whole number, 1 or more"),
    "coef0": (lambda value: _is_number(value) and math.isfinite(value), "a number"),
    "basis": (_is_basis, "None, a count of rows, a fraction of them in (0, 1], or an array of points"),
    "knowledge": (
        lambda value: not isinstance(value, Iterator),
        "a Rule or a list of Rules: the first fit would use a generator up, so wrap it in list(...)",
    ),
    "knowledge_weight": (lambda value: _is_one_of(value, "auto") or _is_positive(value), "'auto', positive or inf"),
    "standardize": (lambda value: isinstance(value, Hashable) and value in (True, False), "True or False"),
    "multiclass": (lambda value: _is_one_of(value, "ovr", "ovo"), "'ovr' or 'ovo'"),
    "class_weight": (
        lambda value: isinstance(value, dict) or _is_one_of(value, None, "balanced"),
        "None, 'balanced' or a dict from labels to weights",
    ),
    "solver": (lambda value: isinstance(value, str), "'auto' or a solver's name"),
    "tol": (lambda value: _is_positive(value) and value < 1, "a number between 0 and 1"),
    "time_limit": (lambda value: value is None or _is_positive(value), "None or a positive number of seconds"),
    "n_jobs": (lambda value: value is None or (_is_number(value, Integral) and value != 0), "None, a count or -1"),
}


def check_parameters(estimator: BaseEstimator) -> None:
    for name, (is_allowed, allowed) in ALLOWED.items():
        if hasattr(estimator, name) and not is_allowed(value := getattr(estimator, name)):
            raise ValueError(f"The parameter {name} of {type(estimator).__name__} must be {allowed}; got {value!r}.")
