"""Find the data matrix in a model, so that compilation can refer to it and never copy it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.binary_operators import MulExpression

from mpsvm.arrays import Matrix

Product = tuple[Matrix, cp.Expression]
CHEAP_COPY = 2**25  # entries


@dataclass(frozen=True)
class DataProducts:
    """`first_rows` says, by the id of each product's node, where in ``data @ weights`` its values begin."""

    data: Matrix
    weights: cp.Expression | None
    first_rows: dict[int, int]


def find_data_products(roots: Iterable[Any]) -> DataProducts:
    """The largest ``X @ w``, stacked with the other products with that w, such as each class's rows."""
    found: dict[int, Product] = {}
    for root in roots:
        _collect(root, found)
    if not found:
        return DataProducts(np.zeros((0, 0)), None, {})
    largest, weights = max(found.values(), key=lambda product: product[0].size)
    is_sparse, first_rows = sp.issparse(largest), {}
    blocks: list[Matrix] = []
    for node, (block, vector) in found.items():
        is_worth_a_copy = block.size * 10 >= largest.size or (block.shape[0] > 2 and largest.size <= CHEAP_COPY)
        if vector is weights and sp.issparse(block) == is_sparse and is_worth_a_copy:
            first_rows[node] = sum(earlier.shape[0] for earlier in blocks)
            blocks.append(block)
    data = largest if len(blocks) == 1 else sp.vstack(blocks) if is_sparse else np.vstack(blocks)
    return DataProducts(sp.csr_array(data) if is_sparse else data, weights, first_rows)


def _collect(node: Any, found: dict[int, Product]) -> bool:
    """Record the innermost products of a constant matrix and an affine vector. True if `node` holds one."""
    args: Any = () if isinstance(node, cp.Problem) else node.args  # partial_optimize holds a whole problem
    if sum(_collect(arg, found) for arg in args):
        return True
    if type(node) is MulExpression:
        left, right = args
        matrix, vector = (left, right) if left.ndim == 2 else (right, left)
        is_product = (matrix.ndim, vector.ndim) == (2, 1) and vector.is_affine() and not vector.is_constant()
        if is_product and not matrix.variables() and (value := matrix.value) is not None:
            found[id(node)] = value if matrix is left else value.T, vector
            return True
    return False
