"""Models of all the classes at once: classes that set ``joint = True``."""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from mpsvm.arrays import Array
from mpsvm.modelling.model import Model
from mpsvm.modelling.solving import Solution
from mpsvm.modelling.two_class import TwoClassProblem
from mpsvm.multiclass import code_for


@dataclass(frozen=True)
class JointProblem(TwoClassProblem):
    """Every class takes part. A solution's `w` has a row for each class, and its `b` an entry for each."""

    @property
    def y(self) -> Array:
        return self.data.labels.copy()

    @property
    def functions(self) -> tuple[int, ...]:
        return (len(self.sides),)

    def rules_for(self, model: Model) -> tuple[dict[str, Any], dict[str, Any]]:
        """A rule's class must lead each other class, so each pair's difference is a two-class function."""
        terms: dict[str, Any] = {}
        constraints: dict[str, Any] = {}
        for sides in code_for(len(self.sides), "ovo").T:
            pair = TwoClassProblem(self.data, sides, self.standardizer, self.kernel_map, self.knowledge)
            if pair.regions:
                new_terms, new_constraints = pair.rules_for(Model(model.w @ sides, model.b @ sides))
                terms |= {name: terms.get(name, 0) + term for name, term in new_terms.items()}
                suffix = f"_{sides.argmin()}_{sides.argmax()}"
                constraints |= {name + suffix: constraint for name, constraint in new_constraints.items()}
        return terms, constraints

    def solvable(self, model: Model) -> Model:
        return replace(model, w=cp.hstack([cp.vec(model.w, order="F"), model.b]), b=cp.Constant(0))

    def read_back(self, model: Model, solution: Solution) -> Solution:
        w, b = np.split(solution.w, [model.w.size])
        return replace(solution, w=w.reshape(len(b), -1), b=b)  # type: ignore[arg-type]
