"""Compile CVXPY expressions to a `Program` that refers to the data matrix without copying it."""

from collections.abc import Callable
from dataclasses import replace

import cvxpy as cp
import numpy as np

from mpsvm.arrays import Array
from mpsvm.modelling.compiling.affine import Affine, constant
from mpsvm.modelling.compiling.cones import ORDER, cones_of, multiplier_reader
from mpsvm.modelling.compiling.data_products import find_data_products
from mpsvm.modelling.compiling.expressions import Expressions, NotFinite
from mpsvm.modelling.compiling.objective import NotConvex, Objective
from mpsvm.modelling.compiling.tangents import Tangents
from mpsvm.solvers.entries import NO_ENTRIES, Entries, FactoredMatrix
from mpsvm.solvers.program import Program


class Compiled:
    """The `program` that minimises the convex parts of `terms` under `constraints`, and the way back."""

    @np.errstate(all="ignore")  # a NaN is reported by name instead
    def __init__(
        self,
        terms: list[cp.Expression],
        constraints: list[cp.Constraint],
        after_each: Callable[[Expressions], None] = lambda _: None,  # term, and then constraint
    ) -> None:
        if not all(constraint.is_dcp() for constraint in constraints):
            raise NotConvex
        products = find_data_products([*terms, *constraints])
        data, self._scores = products.data, products.data.shape[0]
        expressions = Expressions(products)
        weights = constant(np.zeros(0)) if products.weights is None else expressions.affine(products.weights)
        self._terms: list[Objective] = []
        for term in terms:
            self._terms.append(Objective(term, expressions))
            after_each(expressions)
        concave = [part for term in self._terms for part in term.concave]
        self._tangents = Tangents(concave, expressions) if concave else None
        for constraint in constraints:
            expressions.constrain(constraint)
            after_each(expressions)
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

        self._fixed_scores = np.zeros(self._scores)
        if weights.constant.any():
            self._fixed_scores = data @ weights.constant
            rhs = rhs - outputs.times(self._fixed_scores, len(rhs))
        integer = np.zeros(columns, bool)
        for whole in expressions.integers:
            integer[whole - self._scores] = True
        self._no_objective = Program(NO_ENTRIES, np.zeros(columns), 0.0, matrix, rhs, cones, integer)
        self.program = program = self._minimising(self._terms)
        numbers = [direct.value, outputs.value, data, rhs, program.quadratic.value, program.cost]
        if not np.isfinite(sum(part.sum() for part in numbers + [price for _, price in concave]) + program.offset):
            raise NotFinite

    @property
    def is_convex(self) -> bool:
        return self._tangents is None

    def convex_terms_alone(self) -> Program:
        """The program without the terms that have a concave part, unless that would leave none."""
        return self._minimising([term for term in self._terms if not term.concave] or self._terms)

    @np.errstate(all="ignore")
    def linearised(self) -> Program:
        """The program with each concave part replaced by its tangent at the variables' present values."""
        return self._plus(self.program, self._tangents.at_current_values()) if self._tangents else self.program

    def _minimising(self, terms: list[Objective]) -> Program:
        P = Entries.joined([entries for term in terms for entries in term.quadratic])
        P = Entries(P.row - self._scores, P.column - self._scores, P.value).merged() if len(P) else P
        lines = Affine.stacked([line for term in terms for line in term.linear])
        return self._plus(replace(self._no_objective, quadratic=P), lines)

    def _plus(self, program: Program, lines: Affine) -> Program:
        matrix, columns = program.matrix, len(program.cost)
        costs = np.bincount(lines.entries.column, lines.entries.value, self._scores + columns)
        on_scores, cost = costs[: self._scores], program.cost + costs[self._scores :]
        offset = program.offset + lines.constant.sum()
        if on_scores.any():
            cost += matrix.inputs.transposed_times(matrix.data.T @ on_scores, columns)
            offset += on_scores @ self._fixed_scores
        return replace(program, cost=cost, offset=float(offset))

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
