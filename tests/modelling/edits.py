"""Estimators as a user would write them."""

import cvxpy as cp
import numpy as np

from mpsvm import Model, ModelClassifier, OneNormSVM


class HingeSVM(ModelClassifier):
    """The 1-norm SVM with no slack variable and no constraint."""

    C: float = 1.0

    def formulate(self, X, y, weight):
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        error = self.C * weight @ cp.pos(1 - cp.multiply(y, X @ w + b))
        return Model(w, b, terms={"error": error, "norm": cp.norm1(w)})


class Edited(OneNormSVM):
    """The 1-norm SVM plus `terms(w, b)` and `constraints(w, b)`, each a dict."""

    terms: object = None
    constraints: object = None

    def formulate(self, X, y, weight):
        model = super().formulate(X, y, weight)
        model.terms |= self.terms(model.w, model.b) if self.terms else {}
        model.constraints |= self.constraints(model.w, model.b) if self.constraints else {}
        return model


class FairSVM(OneNormSVM):
    """Both groups get the same mean score."""

    def formulate(self, X, y, weight, group):
        model = super().formulate(X, y, weight)
        contrast = np.where(group, 1 / np.sum(group), -1 / np.sum(~group))
        model.constraints["fair"] = (contrast @ X) @ model.w == 0
        return model
