"""Split an objective into its linear and its quadratic part."""

from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.huber import HuberAtom
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.quad_form import QuadForm

from mpsvm.arrays import Array, Matrix
from mpsvm.matrices import to_dense
from mpsvm.modelling.compiling.affine import Affine, constant, flat
from mpsvm.modelling.compiling.cones import Block
from mpsvm.modelling.compiling.expressions import Expressions, value_of
from mpsvm.solvers.entries import Entries

Part = tuple[Any, Array]  # an expression, and the price of each of its entries


def price_and_priced(expression: Any) -> tuple[Array, cp.Expression] | None:
    """The price and the thing priced, if `expression` is their entrywise or dot product."""
    if isinstance(expression, cp.multiply) or (isinstance(expression, MulExpression) and expression.size == 1):
        for price, priced in expression.args, expression.args[::-1]:
            is_matched = price.shape == priced.shape or (expression.size == 1 and price.size == priced.size)
            if is_matched and priced.variables() and not price.variables():
                return np.asarray(to_dense(value_of(price)), float).reshape(priced.shape), priced
    return None


def priced_parts(node: Any, price: Array) -> list[Part]:
    """``sum(price * node)`` as a sum over its arguments, if `node` only adds or prices them. Else nothing."""
    args, each = node.args, price.item() if node.size == 1 else price
    if isinstance(node, AddExpression) and all(arg.size == node.size for arg in args):
        return [(arg, price.reshape(arg.shape)) for arg in args]
    if product := price_and_priced(node):
        return [(product[1], np.asarray(each * product[0]))]
    if isinstance(node, DivExpression) and args[0].size == node.size and not args[1].variables():
        return [(args[0], np.reshape(price / to_dense(value_of(args[1])), args[0].shape))]
    if isinstance(node, NegExpression):
        return [(args[0], np.asarray(-price))]
    return [(args[0], np.full(args[0].shape, each))] if isinstance(node, Sum) and node.size == 1 else []


class NotConvex(ValueError):
    """A part of the model is beyond CVXPY's rules of curvature."""


class Objective:
    """One term, as a sum of `linear` functions, `quadratic` entries of P, and `concave` parts.

    A square that is reached through sums and prices goes into P. Any other one becomes a cone.
    """

    def __init__(self, term: cp.Expression, expressions: Expressions) -> None:
        self._expressions = expressions
        self.linear: list[Affine] = []
        self.quadratic: list[Entries] = []
        self.concave: list[Part] = []
        self.add(term, np.ones(term.shape))
        del self._expressions  # it holds every node's matrix, which can outweigh the data

    def add(self, node: Any, price: Array) -> None:
        """Add ``sum(price * node)``."""
        if not node.size:
            return
        if parts := priced_parts(node, price):
            for part in parts:
                self.add(*part)
        elif node.is_affine():
            self.linear.append(self._expressions.affine(node) * flat(price))
        elif node.is_convex() or node.is_concave():
            convex_price = np.asarray(np.maximum(price, 0) if node.is_convex() else np.minimum(price, 0))
            if convex_price.any() and not self._add_square(node, convex_price):
                self.linear.append(self._expressions.affine(node) * flat(convex_price))
            if (price != convex_price).any():
                self.concave.append((node, np.asarray(price - convex_price)))
        else:
            raise NotConvex

    def _add_square(self, node: Any, price: Array) -> bool:
        match node:
            case Power() if node.p.value == 2:
                self._add_form(node.args[0], flat(price))
            case cp.quad_over_lin() if node.size == 1 and not node.args[1].variables():
                self._add_form(node.args[0], np.full(node.args[0].size, price.item() / value_of(node.args[1])))
            case QuadForm() if not node.args[1].variables():
                self._add_form(node.args[0], price.item() * value_of(node.args[1]))
            case HuberAtom():
                near, far = cp.Variable(node.shape), cp.Variable(node.shape)
                self._expressions.constrain(near + far == node.args[0])
                self.add(cp.square(near) + 2 * node.M * cp.abs(far), price)
            case _:
                return False
        return True

    def _add_form(self, arg: Any, form: Matrix) -> None:
        """Add ``arg @ form @ arg``, where a vector `form` is a diagonal."""
        affine = self._expressions.affine(arg)
        entries = affine.entries
        holds_data = (entries.column < self._expressions.scores).any()
        if holds_data or not np.array_equal(entries.row, np.arange(len(affine))):  # P would fill in
            copy = self._expressions.new_columns(len(affine))
            self._expressions.blocks.append(Block("zero", copy - affine))
            affine, entries = copy, copy.entries
        own = Entries(entries.row, entries.row, form) if form.ndim == 1 else Entries.of(sp.csr_array(form + form.T) / 2)
        value = 2 * own.value * entries.value[own.row] * entries.value[own.column]
        self.quadratic.append(Entries(entries.column[own.row], entries.column[own.column], value))
        if affine.constant.any():
            slope = own.times(affine.constant, len(affine))
            self.linear += [affine * (2 * slope), constant(-slope * affine.constant)]
