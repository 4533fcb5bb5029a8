"""A loss that every row takes part in, so that the few rows near the boundary matter less."""

import cvxpy as cp

from mpsvm import Model, ModelClassifier


class PinballSVM(ModelClassifier):
    """The 2-norm SVM with the pinball loss in place of the hinge.

        minimise    C Σ cᵢ max(uᵢ, -τ uᵢ) + ½‖w‖²
        where       uᵢ = 1 - yᵢ (w·xᵢ + b)

    `tau`, from 0 to 1, is the price of lying beyond the margin. At 0 this is `TwoNormSVM`.
    """

    C: float = 1.0
    tau: float = 0.5

    def formulate(self, X, y, weight):
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        shortfall = 1 - cp.multiply(y, X @ w + b)
        loss = cp.maximum(shortfall, -self.tau * shortfall)
        return Model(w, b, terms={"error": self.C * weight @ loss, "norm": cp.sum_squares(w) / 2})
