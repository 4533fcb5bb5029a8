"""Find ``X @ w`` in a model and put a fresh variable in its place, since CVXPY would copy X many times over."""

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap

from mpsvm.arrays import Matrix

Product = tuple[cp.Expression, Matrix, cp.Expression]  # a node, its matrix and its vector


class DataProducts:
    """`scores`, laid end to end, stand for ``data @ weights``.

    `data` is the largest matrix in the model. Other large ones that multiply the same vector, such as the rows
    of each class, are stacked with it.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        found: dict[int, Product] = {}
        for root in roots:
            _collect(root, found)
        self._replacements: dict[int, Any] = {}
        self.scores: list[cp.Variable] = []
        self.weights: Any = None
        self.data: Matrix = np.zeros((0, 0))
        if not found:
            return
        _, largest, self.weights = max(found.values(), key=lambda product: product[1].size)
        blocks = []
        for node, block, vector in found.values():
            is_alike = sp.issparse(block) == sp.issparse(largest) and block.size * 10 >= largest.size
            if vector is self.weights and is_alike:
                blocks.append(block)
                self.scores.append(cp.Variable(block.shape[0]))
                self._replacements[id(node)] = _stand_in(self.scores[-1], node, vector)
        if sp.issparse(largest):
            self.data = sp.csr_array(largest if len(blocks) == 1 else sp.vstack(blocks))
        else:
            self.data = largest if len(blocks) == 1 else np.vstack(blocks)

    def rewrite(self, node: Any) -> Any:
        """`node` with stand-ins for the products, and with parameters as plain numbers."""
        if id(node) not in self._replacements:
            if isinstance(node, cp.Parameter):  # a long one makes compilation quadratic in memory
                new = cp.Constant(np.full(node.shape, np.nan) if node.value is None else node.value)
            else:
                args = [self.rewrite(arg) for arg in node.args]
                is_changed = any(new is not old for new, old in zip(args, node.args, strict=True))
                new = node.copy(args) if is_changed else node
            self._replacements[id(node)] = new
        return self._replacements[id(node)]


def _collect(node: Any, found: dict[int, Product]) -> bool:
    """Record the innermost products of a constant matrix and an affine vector. True if `node` holds one."""
    if sum(_collect(arg, found) for arg in node.args):
        return True
    if type(node) is MulExpression:
        left, right = node.args
        matrix, vector = (left, right) if left.ndim == 2 else (right, left)
        is_product = (matrix.ndim, vector.ndim) == (2, 1) and vector.is_affine() and not vector.is_constant()
        if is_product and not matrix.variables() and (value := matrix.value) is not None:
            found[id(node)] = node, value if matrix is left else value.T, vector
            return True
    return False


def _stand_in(scores: cp.Variable, product: cp.Expression, weights: cp.Expression) -> cp.Expression:
    """`scores` as an expression of the same sign as `product`.

    It is never the bare variable, whose square CVXPY would put straight into the objective's matrix.
    """
    if weights.sign != "UNKNOWN" and product.sign != "UNKNOWN":
        return nonneg_wrap(scores) if product.is_nonneg() else nonpos_wrap(scores)
    return cp.reshape(scores, scores.shape, order="F")
