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
from mpsvm.modelling.compiling.affine import Affine, constant, flat
from mpsvm.modelling.compiling.cones import Block
from mpsvm.modelling.compiling.expressions import Expressions, value_of
from mpsvm.solvers.matrices import Entries, to_dense


def price_and_priced(expression: Any) -> tuple[Array, cp.Expression] | None:
    """The price and the thing priced, if `expression` is their entrywise or dot product."""
    if isinstance(expression, cp.multiply) or (isinstance(expression, MulExpression) and expression.size == 1):
        for price, priced in expression.args, expression.args[::-1]:
            is_matched = price.shape == priced.shape or (expression.size == 1 and price.size == priced.size)
            if is_matched and priced.variables() and not price.variables():
                return np.asarray(to_dense(value_of(price)), float).reshape(priced.shape), priced
    return None


class Objective:
    """A sum of `linear` functions, and of `quadratic` entries of P.

    A square that is reached through sums and prices goes into P. Any other one becomes a cone.
    """

    def __init__(self, expressions: Expressions, scores: int) -> None:
        self._expressions, self._scores = expressions, scores
        self.linear: list[Affine] = []
        self.quadratic: list[Entries] = []

    def add(self, node: Any, price: Any = 1.0) -> None:
        """Add ``sum(price * node)``."""
        if not node.size:
            return
        price = np.broadcast_to(price, node.shape)
        args = node.args
        if isinstance(node, AddExpression) and all(arg.shape == node.shape for arg in args):
            for arg in args:
                self.add(arg, price)
        elif product := price_and_priced(node):
            self.add(product[1], (price.item() if node.size == 1 else price) * product[0])
        elif isinstance(node, DivExpression) and args[0].shape == node.shape:
            self.add(args[0], price / value_of(args[1]))
        elif isinstance(node, NegExpression):
            self.add(args[0], -price)
        elif isinstance(node, Sum) and node.size == 1:
            self.add(args[0], price.item())
        elif not (node.variables() and self._add_square(node, price)):
            self.linear.append(self._expressions.affine(node) * flat(price))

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
        is_simple = np.array_equal(entries.row, np.arange(len(affine))) and (entries.column >= self._scores).all()
        if not is_simple:  # P would fill in
            copy = self._expressions.new_columns(len(affine))
            self._expressions.blocks.append(Block("zero", copy - affine))
            affine, entries = copy, copy.entries
        own = Entries(entries.row, entries.row, form) if form.ndim == 1 else Entries.of(sp.csr_array(form + form.T) / 2)
        value = 2 * own.value * entries.value[own.row] * entries.value[own.column]
        self.quadratic.append(Entries(entries.column[own.row], entries.column[own.column], value))
        if affine.constant.any():
            slope = own.times(affine.constant, len(affine))
            self.linear += [affine * (2 * slope), constant(-slope * affine.constant)]
