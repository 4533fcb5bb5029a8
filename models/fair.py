"""A classifier that scores groups of rows alike on average."""

import cvxpy as cp
import numpy as np

from mpsvm import OneNormSVM


class FairSVM(OneNormSVM):
    """The 1-norm SVM with each group's mean score held near that of all rows.

        minimise    C Σ cᵢ ξᵢ + ‖w‖₁
        subject to  yᵢ (w·xᵢ + b) + ξᵢ ≥ 1,  ξ ≥ 0
                    |w·(x̄_g - x̄)| ≤ max_gap  for each group g

    x̄_g and x̄ are the weighted means of group g and of all rows. Give each row's group as
    ``fit(X, y, group=...)``; `predict` does not need it. Equal mean scores are a convex stand-in for equal
    rates of positive predictions, and do not guarantee them.
    """

    max_gap: float = 0.1

    def formulate(self, X, y, weight, group):
        model = super().formulate(X, y, weight)
        members = weight * (group == np.unique(group)[:, None])
        shares = members / members.sum(axis=1, keepdims=True)
        mean_offsets = (shares - weight / weight.sum()) @ X
        model.constraints["parity"] = cp.abs(mean_offsets @ model.w) <= self.max_gap
        return model
