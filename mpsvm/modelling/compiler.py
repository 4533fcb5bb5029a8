"""Compile CVXPY expressions to a `Program`, with the data matrix kept out of CVXPY's way."""

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap
from cvxpy.constraints import PowConeND
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL
from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver

from mpsvm.arrays import Array, Matrix
from mpsvm.solvers.matrices import NO_ENTRIES, Entries, FactoredMatrix
from mpsvm.solvers.program import Cones, Program


class _Target(CLARABEL):
    """A CVXPY solver interface that is only compiled for: Clarabel's cones, and integers too.

    It takes no bounds on variables. CVXPY 1.9 and 1.10 infer wrong ones for ``pos`` and ``abs``, and hand
    them to any interface that does, such as HiGHS's.
    """

    BOUNDED_VARIABLES = False
    MIP_CAPABLE = True
    SUPPORTED_CONSTRAINTS = [cone for cone in CLARABEL.SUPPORTED_CONSTRAINTS if cone is not PowConeND]  # noqa: RUF012
    MI_SUPPORTED_CONSTRAINTS = SUPPORTED_CONSTRAINTS
    invert = ConicSolver.invert

    def name(self) -> str:
        return "MPSVM"


class NotFinite(ValueError):
    """The model holds a NaN, or an infinity that means nothing."""


class Compiled:
    """The `program` that minimises the sum of `terms` under `constraints`, and the way to read its solutions."""

    def __init__(self, terms: list[cp.Expression], constraints: list[cp.Constraint]) -> None:
        objective = sum(terms[1:], terms[0]) if terms else cp.Constant(0)
        products = _DataProducts([objective, *constraints])
        rewritten = [products.rewrite(constraint) for constraint in constraints]
        problem = cp.Problem(cp.Minimize(products.rewrite(objective)), rewritten + products.links)
        data, self._chain, self._inverse = problem.get_problem_data(_Target())
        layout = data[cp.settings.PARAM_PROB]

        A, rhs = _entries(data["A"]), data["b"]
        if (is_vacuous := (rhs == np.inf) & (np.arange(len(rhs)) >= data["dims"].zero)).any():
            A, rhs = A[~is_vacuous[A.row]], np.where(is_vacuous, 1, rhs)
        if not np.isfinite(A.value.sum() + rhs.sum() + data["c"].sum() + products.data.sum()):
            raise NotFinite
        is_output = products.column_numbers(products.outputs, layout)
        is_input = products.column_numbers(products.inputs, layout)
        self._columns = (is_output < 0) & (is_input < 0)
        links = A[is_input[A.column] >= 0]
        feature = np.full(len(rhs), -1)
        feature[links.row] = is_input[links.column]
        self._rows = feature < 0

        on_variables, outputs = A[self._columns[A.column]], A[is_output[A.column] >= 0]
        in_link = feature[on_variables.row] >= 0
        inputs = on_variables[in_link]  # a link row says: inputs @ x - stand-in == rhs
        matrix = FactoredMatrix(
            (int(self._rows.sum()), int(self._columns.sum())),
            on_variables[~in_link].renumbered(self._rows, self._columns),
            Entries(outputs.row, is_output[outputs.column], outputs.value).renumbered(rows=self._rows),
            products.data,
            Entries(feature[inputs.row], inputs.column, inputs.value).renumbered(columns=self._columns),
        )
        cost, offset = data["c"][self._columns], float(self._inverse[-1][cp.settings.OFFSET])
        score_cost = np.zeros(products.data.shape[0])
        score_cost[is_output[is_output >= 0]] = data["c"][is_output >= 0]
        if score_cost.any():
            cost += matrix.inputs.transposed_times(products.data.T @ score_cost, len(cost))
        constants, rhs = rhs[links.row], rhs[self._rows]
        if constants.any():
            scores = products.data @ np.bincount(feature[links.row], constants, products.data.shape[1])
            rhs, offset = rhs + matrix.outputs.times(scores, len(rhs)), offset - score_cost @ scores

        dims, self._equations = data["dims"], data["dims"].zero
        cones = Cones(
            dims.zero - len(links), dims.nonneg, tuple(dims.soc), tuple(dims.psd), dims.exp, tuple(dims.p3d)
        )
        quadratic = (
            _entries(data["P"]).renumbered(self._columns, self._columns) if "P" in data else NO_ENTRIES
        )
        whole, binary = np.zeros((2, len(self._columns)), bool)
        whole[[i for (i,) in layout.x.integer_idx]] = binary[[i for (i,) in layout.x.boolean_idx]] = True
        whole, binary = whole[self._columns], binary[self._columns]
        self.program = Program(quadratic, cost, offset, matrix, rhs, cones, whole | binary, binary)

    def read(self, x: Array, u: Array) -> tuple[dict[int, Array], dict[int, Any]]:
        """The value of each declared variable and the multipliers of each declared constraint, by their ids."""
        primal, dual = np.zeros(len(self._columns)), np.zeros(len(self._rows))
        primal[self._columns], dual[self._rows] = x, u
        equations, others = dual[: self._equations], dual[self._equations :]
        raw = {"status": cp.OPTIMAL, "value": 0, "primal": primal, "eq_dual": equations, "ineq_dual": others}
        solution = self._chain.invert(raw, self._inverse)
        return solution.primal_vars, solution.dual_vars


def _entries(matrix: Matrix) -> Entries:
    matrix = matrix.tocsc()
    column = np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))
    entries = Entries(matrix.indices.astype(int), column, matrix.data)
    return entries if matrix.data.all() else entries[matrix.data != 0]


class _DataProducts:
    """Finds ``X @ w`` in a model and puts a fresh variable in its place.

    CVXPY would copy X several times over. Products of other large matrices with the same w, such as the rows
    of each class, are stacked under it.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        found: dict[int, tuple[Any, Matrix, cp.Expression]] = {}
        for root in roots:
            self._collect(root, found)
        self._replacements: dict[int, Any] = {}
        self.outputs: list[cp.Variable] = []
        self.inputs: list[cp.Variable] = []
        self.links: list[cp.Constraint] = []
        self.data: Matrix = np.zeros((0, 0))
        if not found:
            return
        _, largest, weights = max(found.values(), key=lambda product: product[1].size)
        blocks = []
        for node, block, factor in found.values():
            if (
                factor is weights
                and sp.issparse(block) == sp.issparse(largest)
                and block.size * 10 >= largest.size
            ):
                blocks.append(block)
                self.outputs.append(cp.Variable(block.shape[0]))
                self._replacements[id(node)] = _stand_in(self.outputs[-1], node, weights)
        if sp.issparse(largest):
            self.data = sp.csr_array(largest) if len(blocks) == 1 else sp.csr_array(sp.vstack(blocks))
        else:
            self.data = largest if len(blocks) == 1 else np.vstack(blocks)
        self.inputs = [cp.Variable(weights.shape)]
        self.links = [self.rewrite(weights) == self.inputs[0]]

    def _collect(self, node: Any, found: dict[int, tuple[Any, Matrix, cp.Expression]]) -> bool:
        """Record the innermost products of a constant matrix and an affine vector. True if `node` holds one."""
        if any([self._collect(arg, found) for arg in node.args]):  # noqa: C419 (every branch must be visited)
            return True
        if type(node) is MulExpression:
            for matrix, vector, transposed in (*node.args, False), (*node.args[::-1], True):
                if matrix.ndim == 2 and vector.ndim == 1 and not matrix.variables() and vector.is_affine():
                    found[id(node)] = node, matrix.value.T if transposed else matrix.value, vector
                    return True
        return False

    def rewrite(self, node: Any) -> Any:
        """`node` with stand-ins for the products, and with parameters as plain numbers."""
        if id(node) not in self._replacements:
            args = [self.rewrite(arg) for arg in node.args]
            if isinstance(node, cp.Parameter):  # a long one makes compilation quadratic in memory
                self._replacements[id(node)] = cp.Constant(np.nan if node.value is None else node.value)
            else:
                changed = any(new is not old for new, old in zip(args, node.args, strict=True))
                self._replacements[id(node)] = node.copy(args) if changed else node
        return self._replacements[id(node)]

    @staticmethod
    def column_numbers(variables: list[cp.Variable], layout: Any) -> Array:
        """For each compiled column, its position in `variables` laid end to end, or -1."""
        numbers, count = np.full(layout.x.size, -1), 0
        for variable in variables:
            if (start := layout.var_id_to_col.get(variable.id)) is not None:
                numbers[start : start + variable.size] = np.arange(count, count + variable.size)
            count += variable.size
        return numbers


def _stand_in(scores: cp.Variable, product: cp.Expression, weights: cp.Expression) -> cp.Expression:
    """`scores` as an expression of the same sign as `product`.

    It is never the bare variable, whose square CVXPY would put straight into the objective's matrix.
    """
    if weights.sign != "UNKNOWN" and product.sign != "UNKNOWN":
        return nonneg_wrap(scores) if product.is_nonneg() else nonpos_wrap(scores)
    return cp.reshape(scores, scores.shape, order="F")
