"""A support vector machine as an optimisation model."""

from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np


@dataclass
class Model:
    """Minimise the sum of `terms` under `constraints`, and classify by the sign of ``X @ w + b``.

    Parameters
    ----------
    w, b : CVXPY expressions
        The weights, one for each column of X, and the intercept. `b` may be a number, such as 0.
    terms : dict of scalar CVXPY expressions
        Their values come back, under the same names, in the estimator's ``terms_``.
    constraints : dict of CVXPY constraints
        Their multipliers come back in ``duals_``. The one named "margin" defines ``support_``.

    Examples
    --------
    >>> import cvxpy as cp
    >>> w, b = cp.Variable(3), cp.Variable()
    >>> model = Model(w, b, terms={"norm": cp.norm1(w)})
    >>> model.constraints["monotone"] = model.w >= 0
    """

    w: Any
    b: Any
    terms: dict[str, Any] = field(default_factory=dict)
    constraints: dict[str, Any] = field(default_factory=dict)

    def variables(self) -> list[cp.Variable]:
        parts = [self.w, self.b, *self.terms.values(), *self.constraints.values()]
        return list({variable.id: variable for part in parts for variable in part.variables()}.values())


def checked(model: object, columns: int) -> Model:
    """A copy of what `formulate` returned, with numbers as constants, or an error that says what is off."""
    if not isinstance(model, Model):
        raise TypeError(f"formulate must return a Model, not {type(model).__name__}. Is its 'return' missing?")
    for kind in "terms", "constraints":
        if not isinstance(getattr(model, kind), dict):
            raise TypeError(f"A Model's {kind} are a dict from names to CVXPY objects: {kind}={{'name': ...}}.")
    w, b = _expression(model.w, "w"), _scalar(model.b, "b")
    if w.shape != (columns,):
        raise ValueError(f"The model's w has the shape {w.shape}, but X has {columns} columns: use X.shape[1].")
    if not (w.is_affine() and b.is_affine()):
        raise ValueError("The model's w and b must be variables, or affine expressions of variables.")
    if not (model.terms or model.constraints):
        raise ValueError("The model has no terms and no constraints. Give it terms={'name': ...} to minimise.")
    terms = {name: _scalar(term, f"term {name!r}") for name, term in model.terms.items()}
    for name, constraint in model.constraints.items():
        if not isinstance(constraint, cp.Constraint):
            raise TypeError(
                f"The constraint {name!r} is a {type(constraint).__name__}, not a CVXPY constraint. "
                "Write each as one comparison of a variable, such as w >= 0, under a name of its own."
            )
    return Model(w, b, terms, dict(model.constraints))


def _expression(value: object, name: str) -> cp.Expression:
    if isinstance(value, cp.Expression):
        return value
    if isinstance(value, int | float | np.number | np.ndarray):
        return cp.Constant(value)
    raise TypeError(f"The model's {name} must be a CVXPY expression, not {type(value).__name__}.")


def _scalar(value: object, name: str) -> cp.Expression:
    expression = _expression(value, name)
    if expression.size != 1:
        raise ValueError(f"The model's {name} has the shape {expression.shape}. Make it one number, as cp.sum does.")
    return cp.sum(expression) if expression.shape else expression
