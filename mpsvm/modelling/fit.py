"""One fit, prepared and ready for a solver."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from mpsvm.arrays import Array
from mpsvm.modelling.distinct import point_numbers
from mpsvm.modelling.gram import GramProblem
from mpsvm.modelling.joint import JointProblem
from mpsvm.modelling.kernel_map import KernelMap
from mpsvm.modelling.solving import Solution
from mpsvm.modelling.standardizing import Standardizer
from mpsvm.modelling.threads import run_all
from mpsvm.modelling.training_set import TrainingSet
from mpsvm.modelling.two_class import Knowledge, TwoClassProblem
from mpsvm.solvers.budget import Budget


@dataclass(frozen=True)
class Fit:
    """Each column of `code` is a two-class problem. A solver calls `count_done` as it ends one."""

    estimator: Any
    data: TrainingSet
    code: Array
    standardizer: Standardizer
    kernel_map: KernelMap | None
    knowledge: Knowledge
    budget: Budget
    count_done: Callable[[], object]
    memory: dict[Any, Any] = field(default_factory=dict)  # what a search's last fit on these rows left

    @property
    def columns(self) -> int:
        """The number of features or, with a kernel, of points in the basis."""
        return self.data.X.shape[1] if self.kernel_map is None else self.kernel_map.basis.shape[0]

    @property
    def problems(self) -> Array:
        """The sides of each problem to solve: the code's columns or, for a joint model, one with every class."""
        return np.ones((1, len(self.code)), int) if self.estimator.joint else self.code.T

    def own_columns(self, sides: Array) -> Any:
        """Unless a basis was asked for, a problem's basis leaves out the rows that take no part in it."""
        if self.kernel_map is None or self.estimator.basis is not None or sides.all():
            return slice(None)
        takes_part = np.bincount(self._column_of_row, sides[self.data.labels] != 0) > 0
        return np.append(takes_part, np.ones(self.columns - len(takes_part), bool))  # the rules' points follow

    @cached_property
    def _column_of_row(self) -> Array:
        return np.arange(len(self.data.rows)) if self.estimator.gram else point_numbers(self.data.X)

    def problem(self, sides: Array) -> TwoClassProblem:
        data = self.data.subset(sides[self.data.labels] != 0)
        kernel_map = self.kernel_map and self.kernel_map.keeping(self.own_columns(sides))
        kind = JointProblem if self.estimator.joint else GramProblem if self.estimator.gram else TwoClassProblem
        return kind(data, sides, self.standardizer, kernel_map, self.knowledge, self.memory)

    def solve_each(self, solve: Callable[[TwoClassProblem], Solution]) -> list[Solution]:
        def task(sides: Array) -> Solution:
            solution = solve(self.problem(sides))
            self.count_done()
            return solution

        entries = self.data.X.size if self.kernel_map is None else len(self.data.rows) * self.columns
        return run_all([partial(task, sides) for sides in self.problems], entries, self.estimator.n_jobs, self.budget)
