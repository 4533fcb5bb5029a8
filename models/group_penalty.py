"""A penalty that keeps or drops whole groups of features, such as the 0/1 columns of one category."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mpsvm import OneNormSVM


class GroupPenaltySVM(OneNormSVM):
    """Hinge loss with the group lasso penalty: a second-order cone program.

        minimise    C Σ cᵢ ξᵢ + Σ √|g| ‖w_g‖₂  over the groups g
        subject to  yᵢ (w·xᵢ + b) + ξᵢ ≥ 1,  ξ ≥ 0

    `feature_group` names each feature's group, as in ``["age", "colour", "colour"]``. By default each
    feature is alone in its group, which is the 1-norm SVM.
    """

    feature_group: ArrayLike | None = None

    def formulate(self, X, y, weight):
        model = super().formulate(X, y, weight)
        if self.feature_group is not None:
            names = np.broadcast_to(self.feature_group, X.shape[1])
            groups = [np.flatnonzero(names == name) for name in np.unique(names)]
            model.terms["norm"] = sum(np.sqrt(len(g)) * cp.norm2(model.w[g]) for g in groups)
        return model
