"""Errors that name the part of a model that is at fault."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from mpsvm.errors import InfeasibleError, UnboundedError
from mpsvm.modelling.model import Model


def _parts(model: Model) -> dict[str, Any]:
    terms = {f"term {name!r}": term for name, term in model.terms.items()}
    return terms | {f"constraint {name!r}": constraint for name, constraint in model.constraints.items()}


def not_convex(model: Model) -> ValueError:
    for name, term in model.terms.items():
        if not term.is_convex():
            curvature = "concave" if term.is_concave() else "neither convex nor concave by CVXPY's rules"
            return ValueError(
                f"The term {name!r} is {curvature}, so its minimum cannot be certified. Build it from convex "
                "atoms, such as cp.pos, cp.abs, cp.norm or cp.sum_squares, with non-negative prices."
            )
    names = [name for name, constraint in model.constraints.items() if not constraint.is_dcp()]
    return ValueError(
        f"The constraint {_listed(names)} is not convex by CVXPY's rules. Write it as convex <= concave, "
        "or as affine == affine."
    )


def not_finite(model: Model) -> ValueError:
    def is_finite(leaf: Any) -> bool:
        value = leaf.value
        return value is not None and bool(np.isfinite(value.data if sp.issparse(value) else value).all())

    parts = _parts(model).items()
    names = [name for name, part in parts if not all(map(is_finite, part.constants() + part.parameters()))]
    return ValueError(
        f"The {' and the '.join(names) or 'model'} holds a NaN, an infinity or a parameter with no value. "
        "Check what formulate computes; only a term's price, or an inequality's limit, may be infinite."
    )


def infeasible(constraints: list[str], hard_terms: list[str]) -> InfeasibleError:
    what = f"No classifier satisfies the constraint{'s' * (len(constraints) != 1)} {_listed(constraints)}"
    if not hard_terms:
        return InfeasibleError(f"{what}. Remove or loosen one of them, or give it a slack.", constraints)
    return InfeasibleError(
        f"{what} with the term {_listed(hard_terms)} held at zero by its infinite price. If that is a hard "
        "margin, the classes cannot be separated: use a finite C.",
        constraints,
    )


def unbounded(terms: list[str]) -> UnboundedError:
    return UnboundedError(
        f"The objective has no minimum: the term {_listed(terms)} can fall without limit. Add a constraint or "
        "a penalty that stops it; a slack variable needs nonneg=True."
    )


def _listed(names: list[str]) -> str:
    return " and ".join(map(repr, names))
