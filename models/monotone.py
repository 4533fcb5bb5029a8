"""A classifier whose score can move only one way as a feature grows."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mpsvm import OneNormSVM


class MonotoneSVM(OneNormSVM):
    """The 1-norm SVM with a known sign for each weight.

        minimise    C Σ cᵢ ξᵢ + ‖w‖₁
        subject to  yᵢ (w·xᵢ + b) + ξᵢ ≥ 1,  ξ ≥ 0
                    directionⱼ wⱼ ≥ 0

    `direction` is one value for each feature, or one for all: +1 if the feature can only speak for the
    positive class, ``classes_[1]``; -1 if it can only speak against it; 0 if it is free.
    """

    direction: ArrayLike = 1

    def formulate(self, X, y, weight):
        model = super().formulate(X, y, weight)
        direction = np.broadcast_to(self.direction, X.shape[1])
        model.constraints["monotone"] = cp.multiply(direction, model.w) >= 0
        return model
