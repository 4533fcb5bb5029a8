"""The nearest class mean in a kernel's feature space (Schölkopf and Smola, 2002)."""

from typing import Any, Self

import numpy as np

from mpsvm.modelling.fitted_state import store_functions
from mpsvm.modelling.fitting import units_and_map
from mpsvm.modelling.predictor import Predictor
from mpsvm.modelling.training_set import training_set
from mpsvm.multiclass import code_for


class NearestMeans(Predictor):
    """Pick the class whose mean is nearest: the simplest kernel classifier, and a baseline for the others.

    With mₖ the weighted mean of class k in feature space, the score of k is mₖ·φ(x) - ½‖mₖ‖².

    Parameters
    ----------
    kernel, gamma, degree, coef0, standardize, n_jobs
        As `ModelClassifier` describes them.

    Examples
    --------
    >>> clf = NearestMeans().fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> clf.coef_, clf.intercept_
    (array([[3.]]), array([-6.]))
    """

    joint = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find each class's weighted mean."""
        with self._all_or_nothing() as fitted:
            data = training_set(fitted, X, y, sample_weight, {})
            units, kernel_map = units_and_map(fitted, data)
            shares = data.weight * (data.labels == np.arange(len(data.classes))[:, None])
            shares /= shares.sum(axis=1, keepdims=True)
            if kernel_map is None:
                means = units.exactly(shares @ data.X)
                centre = means.mean(axis=0)  # as the origin, it moves all scores alike and keeps them small
                w = means - centre
                b = -np.sum(w**2, axis=1) / 2 - w @ centre
            else:
                w, b = shares, -np.diag(shares @ kernel_map.times(data.X, shares.T)) / 2
            fitted.classes_, fitted._code = data.classes, code_for(len(data.classes), "ovr")
            store_functions(fitted, w, b, units, kernel_map)
        return self
