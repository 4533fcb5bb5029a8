"""Compile CVXPY expressions to a `Program` that refers to the data matrix without copying it."""

from collections.abc import Callable

import cvxpy as cp
import numpy as np

from mpsvm.arrays import Array
from mpsvm.modelling.compiling.affine import Affine, constant
from mpsvm.modelling.compiling.cones import ORDER, cones_of, multiplier_reader
from mpsvm.modelling.compiling.data_products import find_data_products
from mpsvm.modelling.compiling.expressions import Expressions
from mpsvm.modelling.compiling.objective import Objective
from mpsvm.solvers.matrices import Entries, FactoredMatrix
from mpsvm.solvers.program import Program


class NotFinite(ValueError):
    """The model holds a NaN, or an infinity that means nothing."""


class Compiled:
    """The `program` that minimises the sum of convex `terms` under `constraints`, and the way back."""

    @np.errstate(all="ignore")  # a NaN is reported by name instead
    def __init__(self, terms: list[cp.Expression], constraints: list[cp.Constraint]) -> None:
        products = find_data_products([*terms, *constraints])
        data, self._scores = products.data, products.data.shape[0]
        expressions = Expressions(products)
        weights = constant(np.zeros(0)) if products.weights is None else expressions.affine(products.weights)
        objective = Objective(expressions, self._scores)
        for term in terms:
            objective.add(term)
        for constraint in constraints:
            expressions.constrain(constraint)
        blocks = sorted(expressions.blocks, key=lambda block: ORDER.index(block.kind))
        self._variables, columns = expressions.variables, expressions.columns - self._scores
        self._readers: dict[int, Callable[[Array], Array]] = {}
        for block, end in zip(blocks, np.cumsum([len(block.rows) for block in blocks]), strict=True):
            if block.constraint is not None:
                self._readers[block.constraint.id] = multiplier_reader(block, end)

        cones, slacks = cones_of(blocks), Affine.stacked([block.rows for block in blocks])
        is_vacuous = slacks.constant == np.inf  # "... <= inf" becomes "0 <= 1"
        is_vacuous[: cones.zero] = False
        direct, outputs = self._apart((slacks * (is_vacuous - 1.0)).entries)
        inputs, rhs = self._apart(weights.entries)[0], np.where(is_vacuous, 1, slacks.constant)
        matrix = FactoredMatrix((len(rhs), columns), direct, outputs, data, inputs)

        linear = Affine.stacked(objective.linear)
        costs = np.bincount(linear.entries.column, linear.entries.value, expressions.columns).astype(float)
        (score_cost, cost), offset = np.split(costs, [self._scores]), linear.constant.sum()
        if score_cost.any():
            cost += inputs.transposed_times(data.T @ score_cost, columns)
        if weights.constant.any():
            scores = data @ weights.constant
            rhs, offset = rhs - outputs.times(scores, len(rhs)), offset + score_cost @ scores
        P = Entries.joined(objective.quadratic).merged()
        P = Entries(P.row - self._scores, P.column - self._scores, P.value)
        if not np.isfinite(sum(part.sum() for part in (direct.value, outputs.value, P.value, rhs, cost, data, offset))):
            raise NotFinite
        integer = np.zeros(columns, bool)
        for whole in expressions.integers:
            integer[whole - self._scores] = True
        self.program = Program(P, cost, float(offset), matrix, rhs, cones, integer)

    def _apart(self, entries: Entries) -> tuple[Entries, Entries]:
        """The entries on the variables, and those on the scores ``data @ weights``."""
        entries = entries.merged()
        is_score = entries.column < self._scores
        direct = entries[~is_score]
        return Entries(direct.row, direct.column - self._scores, direct.value), entries[is_score]

    def value(self, variable: cp.Variable, x: Array) -> Array:
        """A declared variable's value, which is zero if nothing in the program holds it."""
        if variable.id not in self._variables:
            return np.zeros(variable.shape)
        padded = np.concatenate([np.zeros(self._scores), x])
        return self._variables[variable.id].at(padded).reshape(variable.shape, order="F")

    def multipliers(self, constraint: cp.Constraint, u: Array) -> Array:
        return self._readers[constraint.id](u)
