"""Knowledge sets with the kernel inside the multiplier equation, as in Fung's dissertation."""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np

from mpsvm import OneNormSVM


class KernelMultiplierSVM(OneNormSVM):
    """The 1-norm kernel SVM on the basis A, with a multiplier u for each polyhedron {x : Bx ≤ d} of side s = ±1.

        minimise    C Σ cᵢ ξᵢ + ‖w‖₁ + μ Σ (‖K(A, B) u + s K(A, A) w‖₁ + (d·u − s b + 1)₊)
        subject to  yᵢ (K(xᵢ, A) w + b) + ξᵢ ≥ 1,  ξ ≥ 0,  u ≥ 0

    With K(x, z) = x·z and a basis that spans the features, a zero cost proves s f(x) ≥ 1 on the polyhedron. With
    another kernel the rows of B are treated as points, and the cost no longer speaks of the polyhedron: it can be
    near zero while `audit` finds the rule broken. To have rules obeyed, pass them as `knowledge` to a stock method.

    `polyhedra` holds triples (B, d, s), where s = +1 is ``classes_[1]``. `kernel` is a function k(X, Z), such as
    ``mpsvm.kernels.RBF(gamma)``, and `basis` holds the points A, usually the training rows.
    """

    polyhedra: Sequence[tuple] = ()
    mu: float = 1.0

    def formulate(self, X, y, weight):
        if not callable(self.kernel) or np.ndim(self.basis) != 2 or self.standardize:
            raise ValueError("KernelMultiplierSVM needs a function as kernel, points as basis, and no standardize.")
        model = super().formulate(X, y, weight)
        K, A = self.kernel, np.asarray(self.basis, float)
        cost = 0
        for B, d, s in self.polyhedra:
            u = cp.Variable(len(d), nonneg=True)
            residual = K(A, np.asarray(B, float)) @ u + s * K(A, A) @ model.w
            cost += cp.norm1(residual) + cp.pos(np.asarray(d) @ u - s * model.b + 1)
        model.terms["multipliers"] = self.mu * cost
        return model
