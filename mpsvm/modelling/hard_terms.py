"""Infinite prices, as in ``C=inf``: what costs infinitely much is held at zero instead."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.elementwise.power import Power

from mpsvm.arrays import Array

ZERO_WITH_THEIR_ARGUMENT = (cp.quad_over_lin, cp.norm1, cp.norm_inf, cp.Pnorm, cp.abs, cp.huber)


def without_infinite_prices(term: Any, held: list[cp.Constraint]) -> cp.Expression:
    """The finite part of `term`. The constraints that replace the rest are appended to `held`."""
    if (product := _priced(term)) and (infinite := product[0] == np.inf).any():
        price, priced = product
        held += _held_at_zero(priced, infinite)
        if infinite.all():
            return cp.Constant(np.zeros(term.shape))
        finite = cp.multiply(np.where(infinite, 0, price), priced)
        return finite if finite.shape == term.shape else cp.sum(finite)
    if product or isinstance(term, AddExpression | Sum | DivExpression):
        before = len(held)
        args = [without_infinite_prices(arg, held) for arg in term.args]
        return term.copy(args) if len(held) > before else term
    return term


def _priced(expression: Any) -> tuple[Array, cp.Expression] | None:
    """The price and the thing priced, if `expression` is their entrywise or dot product."""
    if isinstance(expression, MulExpression):
        for price, priced in expression.args, expression.args[::-1]:
            is_entrywise = isinstance(expression, cp.multiply) or price.ndim == 1
            if (
                is_entrywise
                and price.shape == priced.shape
                and price.is_constant()
                and not priced.is_constant()
            ):
                return np.asarray(price.value), priced
    return None


def _held_at_zero(expression: Any, where: Array) -> list[cp.Constraint]:
    """One constraint for each entry: a single one on their sum would leave solvers no interior to work in."""
    if not where.all():
        expression = expression[where]
    elif (product := _priced(expression)) and (product[0] >= 0).all():
        return _held_at_zero(product[1], product[0] > 0)
    elif isinstance(expression, (Sum, *ZERO_WITH_THEIR_ARGUMENT)) or (
        isinstance(expression, Power) and expression.p.value >= 1
    ):
        return _held_at_zero(expression.args[0], where.all())
    return [expression == 0 if expression.is_affine() else expression <= 0]
