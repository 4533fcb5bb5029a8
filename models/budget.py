"""A classifier that leans on costly features only as far as a budget allows."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mpsvm import OneNormSVM


class BudgetSVM(OneNormSVM):
    """The 1-norm SVM with a limit on the weights' total cost.

        minimise    C Σ cᵢ ξᵢ + ‖w‖₁
        subject to  yᵢ (w·xᵢ + b) + ξᵢ ≥ 1,  ξ ≥ 0
                    Σ costⱼ |wⱼ| ≤ budget

    `cost` is one non-negative value for each feature, or one for all. It is paid per unit of weight, so use
    ``standardize=True`` to make the units alike; at_most_k.py shows how to pay once per feature instead.
    ``duals_["budget"]`` is the rate at which the objective falls as the budget grows.
    """

    cost: ArrayLike = 1.0
    budget: float = 1.0

    def formulate(self, X, y, weight):
        model = super().formulate(X, y, weight)
        cost = np.broadcast_to(self.cost, X.shape[1])
        model.constraints["budget"] = cost @ cp.abs(model.w) <= self.budget
        return model
