"""The largest p-norm margin, which the online learners approximate (Ishibashi, Hatano and Takeda, 2008)."""

import cvxpy as cp
import numpy as np

from mpsvm.arrays import Array, Matrix
from mpsvm.modelling.classifier import ModelClassifier
from mpsvm.modelling.model import Model
from mpsvm.modelling.parameters import POSITIVE, Check

TWO_OR_MORE: Check = lambda value: POSITIVE[0](value) and value >= 2, "a finite number, 2 or more"


class MaxMarginSVM(ModelClassifier):
    """The plane whose p-norm distance from the nearest row is largest: a conic program.

    Minimise ½‖(w, v)‖_q² subject to yᵢ (w·xᵢ + b) + vᵢ / √(C cᵢ) ≥ 1, where 1/p + 1/q = 1. So each row has a
    feature of its own, and its slack is ξᵢ = vᵢ / √(C cᵢ). For p = 2 this is ½‖w‖² + (C/2) Σ cᵢ ξᵢ².

    Parameters
    ----------
    p : float
        The norm of the distance, 2 or more. A larger one favours few features.
    C : float
        The price of errors; ``inf`` is the hard margin. `ModelClassifier` describes the other parameters.

    Examples
    --------
    >>> clf = MaxMarginSVM(C=float("inf")).fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> round(clf.margin_, 4)
    1.5
    """

    p: float = 2.0
    C: float = 1.0
    checks = {"p": TWO_OR_MORE}

    def formulate(self, X: Matrix, y: Array, weight: Array) -> Model:
        w, b, v = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y))
        both, q = cp.hstack([w, v]), self.p / (self.p - 1)
        norm = cp.pnorm(both, q, approx=False)  # type: ignore[arg-type]  # CVXPY takes any real q
        return Model(
            w,
            b,
            terms={"norm": (cp.sum_squares(both) if q == 2 else cp.square(norm)) / 2},
            constraints={"margin": cp.multiply(y, X @ w + b) + cp.multiply((self.C * weight) ** -0.5, v) >= 1},
        )

    @property
    def margin_(self) -> float:
        """1 / ‖(w, v)‖_q; with more than two classes, the least of the two-class problems'."""
        return float(1 / np.sqrt(2 * max(part.terms_["norm"] for part in getattr(self, "estimators_", [self]))))
