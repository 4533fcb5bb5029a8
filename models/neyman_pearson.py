"""A classifier for when missing one class is the error that must stay rare."""

import cvxpy as cp

from mpsvm import Model, ModelClassifier


class NeymanPearsonSVM(ModelClassifier):
    """Minimise the loss on one class under a cap on the mean loss of the other, the protected class P.

        minimise    C Σ cᵢ ξᵢ over i ∉ P  +  ‖w‖₁
        subject to  yᵢ (w·xᵢ + b) + ξᵢ ≥ 1,  ξ ≥ 0
                    Σ cᵢ ξᵢ ≤ cap Σ cᵢ  over i ∈ P

    A misclassified row has ξ ≥ 1, so at most the share `cap` of P's training weight is misclassified.
    `protected` is +1 for ``classes_[1]`` and -1 for ``classes_[0]``.
    """

    C: float = 1.0
    cap: float = 0.1
    protected: int = 1

    def formulate(self, X, y, weight):
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        slack = cp.Variable(len(y), nonneg=True)
        capped, priced = y == self.protected, y != self.protected
        return Model(
            w,
            b,
            terms={"error": self.C * weight[priced] @ slack[priced], "norm": cp.norm1(w)},
            constraints={
                "margin": cp.multiply(y, X @ w + b) + slack >= 1,
                "cap": weight[capped] @ slack[capped] <= self.cap * weight[capped].sum(),
            },
        )
