"""Infinite prices, as in ``C=inf``: what costs infinitely much is held at zero instead."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power

from mpsvm.modelling.compiling.objective import price_and_priced


def without_infinite_prices(term: Any, held: list[cp.Constraint]) -> cp.Expression:
    """The finite part of `term`. The constraints that replace the rest are appended to `held`."""
    if (product := price_and_priced(term)) and (infinite := product[0] == np.inf).any():
        price, priced = product
        if not (priced.is_convex() or priced.is_concave()):
            return term  # to be refused under its own name
        held += _held_at_zero(priced if infinite.all() else priced[infinite])
        if infinite.all():
            return cp.Constant(np.zeros(term.shape))
        finite = cp.multiply(np.where(infinite, 0, price), priced)
        return finite if finite.shape == term.shape else cp.sum(finite)
    if product or isinstance(term, AddExpression) or _is_zero_with_its_argument(term):
        before = len(held)
        args = [without_infinite_prices(arg, held) for arg in term.args]
        return term.copy(args) if len(held) > before else term
    return term


def _is_zero_with_its_argument(expression: Any) -> bool:
    """A sum counts too, since the entries that a hard term adds up are never negative."""
    if isinstance(expression, Power):
        return expression.p.value >= 1
    norms = cp.abs, cp.norm1, cp.norm_inf, cp.Pnorm, cp.quad_over_lin, HuberAtom
    return isinstance(expression, (Sum, DivExpression, *norms))


def _held_at_zero(expression: Any) -> list[cp.Constraint]:
    """One constraint for each entry: a single one on their sum would leave solvers no interior to work in."""
    if (product := price_and_priced(expression)) and (product[0] >= 0).all() and product[0].any():
        price, priced = product
        return _held_at_zero(priced if price.all() else priced[price > 0])
    if _is_zero_with_its_argument(expression) and expression.is_convex():
        return _held_at_zero(expression.args[0])
    if isinstance(expression, AddExpression) and all(arg.is_nonneg() for arg in expression.args):
        return [constraint for arg in expression.args for constraint in _held_at_zero(arg)]
    return [expression == 0 if expression.is_affine() else expression <= 0]
