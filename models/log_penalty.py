"""A concave penalty of one's own: the logarithm, which leaves fewer weights than the 1-norm."""

import cvxpy as cp

from mpsvm import OneNormSVM


class LogPenaltySVM(OneNormSVM):
    """The 1-norm SVM with a logarithmic penalty beside the norm.

        minimise    C Σ cᵢ ξᵢ + ‖w‖₁ + μ Σ log(1 + vⱼ / ε)
        subject to  yᵢ (w·xᵢ + b) + ξᵢ ≥ 1,  ξ ≥ 0,  |w| ≤ v

    The logarithm of |w| is neither convex nor concave, but that of v is concave. For another penalty, change
    that one term: ``cp.sqrt(size)`` and ``cp.minimum(size, 1)`` work as they stand.
    """

    mu: float = 1.0
    epsilon: float = 0.1

    def formulate(self, X, y, weight):
        model, size = super().formulate(X, y, weight), cp.Variable(X.shape[1])
        model.terms["logarithm"] = self.mu * cp.sum(cp.log(1 + size / self.epsilon))
        model.constraints["size"] = cp.abs(model.w) <= size
        return model
