"""Compile CVXPY expressions to a `Program`, with the data matrix kept out of CVXPY's way."""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import PowConeND
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL
from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver

from mpsvm.arrays import Array, Matrix
from mpsvm.modelling.data_products import DataProducts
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
    """The `program` that minimises the sum of `terms` under `constraints`, and the way to read its solutions.

    CVXPY's own matrix has more columns, for the scores that stand in for ``X @ w``, and more rows, which link
    w to a marker variable and so show how w is made of the other variables.
    """

    def __init__(self, terms: list[cp.Expression], constraints: list[cp.Constraint]) -> None:
        objective = sum(terms[1:], terms[0]) if terms else cp.Constant(0)
        products = DataProducts([objective, *constraints])
        rewritten, markers = [products.rewrite(constraint) for constraint in constraints], []
        if products.weights is not None:
            markers.append(cp.Variable(products.weights.shape))
            rewritten.append(products.rewrite(products.weights) == markers[0])
        problem = cp.Problem(cp.Minimize(products.rewrite(objective)), rewritten)
        with np.errstate(all="ignore"):  # a NaN is reported by name below
            data, self._chain, self._inverse = problem.get_problem_data(_Target())
            A, rhs = _without_infinite_limits(_entries(data["A"]), data["b"], data["dims"].zero)
            offset = float(self._inverse[-1][cp.settings.OFFSET])
            P = _entries(data["P"]) if "P" in data else NO_ENTRIES
            if not np.isfinite(
                sum(part.sum() for part in (A.value, P.value, rhs, data["c"], products.data)) + offset
            ):
                raise NotFinite

        layout, dims = data[cp.settings.PARAM_PROB], data["dims"]
        score, marker = _positions(products.scores, layout), _positions(markers, layout)
        links = A[marker[A.column] >= 0]  # each says: inputs @ x - marker == rhs
        feature = np.full(len(rhs), -1)
        feature[links.row] = marker[links.column]
        self._rows, self._columns, self._equations = feature < 0, (score < 0) & (marker < 0), dims.zero
        matrix = self._factored(A, score, feature, products.data)

        cost, score_cost = data["c"][self._columns], np.zeros(products.data.shape[0])
        score_cost[score[score >= 0]] = data["c"][score >= 0]
        if score_cost.any():
            cost += matrix.inputs.transposed_times(products.data.T @ score_cost, len(cost))
        constants, rhs = np.bincount(feature[links.row], -rhs[links.row]), rhs[self._rows]
        if constants.any():
            scores = products.data @ constants
            rhs, offset = rhs - matrix.outputs.times(scores, len(rhs)), offset + score_cost @ scores

        cones = Cones(dims.zero - len(links), dims.nonneg, (*dims.soc,), (*dims.psd,), dims.exp, (*dims.p3d,))
        whole, binary = np.zeros((2, len(self._columns)), bool)
        whole[[i for (i,) in layout.x.integer_idx]] = binary[[i for (i,) in layout.x.boolean_idx]] = True
        whole, binary = whole[self._columns], binary[self._columns]
        quadratic = P.renumbered(self._columns, self._columns)
        self.program = Program(quadratic, cost, offset, matrix, rhs, cones, whole | binary, binary)

    def _factored(self, A: Entries, score: Array, feature: Array, data: Matrix) -> FactoredMatrix:
        rows, columns = self._rows, self._columns
        is_own, in_link = columns[A.column], ~rows[A.row]
        outputs, inputs = A[~is_own & ~in_link], A[is_own & in_link]
        return FactoredMatrix(
            (int(rows.sum()), int(columns.sum())),
            A[is_own & ~in_link].renumbered(rows, columns),
            Entries(outputs.row, score[outputs.column], outputs.value).renumbered(rows=rows),
            data,
            Entries(feature[inputs.row], inputs.column, inputs.value).renumbered(columns=columns),
        )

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


def _without_infinite_limits(A: Entries, rhs: Array, equations: int) -> tuple[Entries, Array]:
    """Each inequality that says ``... <= inf`` becomes ``0 <= 1``."""
    is_vacuous = rhs == np.inf
    is_vacuous[:equations] = False
    return (A[~is_vacuous[A.row]], np.where(is_vacuous, 1, rhs)) if is_vacuous.any() else (A, rhs)


def _positions(variables: list[cp.Variable], layout: Any) -> Array:
    """For each compiled column, its position in `variables` laid end to end, or -1."""
    positions, count = np.full(layout.x.size, -1), 0
    for variable in variables:
        if (start := layout.var_id_to_col.get(variable.id)) is not None:
            positions[start : start + variable.size] = np.arange(count, count + variable.size)
        count += variable.size
    return positions
