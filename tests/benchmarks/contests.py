"""Each estimator with its peers, its usual size of data, and that data, for the wide benchmark."""

from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV, SGDClassifier
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC
from sklearnex import linear_model as intelex_linear
from sklearnex import svm as intelex

import mpsvm

WORDS_PER_FEATURE = 100
SOLVERS = {"CLARABEL": "Clarabel", "HIGHS": "HiGHS"}


def clouds(rows, features, classes):
    """Three overlapping clouds to a class, on correlated features of unequal spread, with 3% of the labels wrong."""
    rng, hidden = np.random.default_rng(2027), min(features, 8)
    cloud = rng.integers(3 * classes, size=rows)
    centres = rng.normal(size=(classes, hidden))[np.arange(3 * classes) % classes]
    centres += 0.7 * rng.normal(size=centres.shape)
    X = (centres[cloud] + rng.normal(size=(rows, hidden))) @ rng.normal(size=(hidden, features)) / 4
    X += rng.normal(size=X.shape) * rng.uniform(0.3, 1, features)
    return X, np.where(rng.random(rows) < 0.03, rng.integers(classes, size=rows), cloud % classes)


def documents(rows, features, classes):
    """Unit rows of `features` words each, drawn by Zipf's law from a vocabulary that each class tilts."""
    rng, words = np.random.default_rng(2027), WORDS_PER_FEATURE * features
    y, chosen = rng.integers(classes, size=rows), np.empty((rows, features), np.int32)
    for label in range(classes):
        chance = np.exp(0.4 * rng.normal(size=words)) / (10 + np.arange(words))
        chosen[y == label] = rng.choice(words, (np.sum(y == label), features), p=chance / chance.sum())
    starts = np.arange(rows + 1, dtype=np.int32) * features
    X = sp.csr_matrix((np.ones(chosen.size), chosen.ravel(), starts), (rows, words))
    X.sum_duplicates()
    return normalize(X), y


def frame(rows, features, classes):
    X, y = clouds(rows, features, classes)
    return pd.DataFrame(X).add_prefix("f"), pd.Series(y).map("class {}".format)


# Each makes the data from the usual rows, features and classes.
INPUTS = {
    "small": lambda rows, features, classes: clouds(200, 10, classes),
    "dense": clouds,
    "frame": frame,
    "sparse": documents,
    "10 x rows": lambda rows, features, classes: clouds(10 * rows, features, classes),
    "10 x features": lambda rows, features, classes: clouds(rows, 10 * features, classes),
}


class PlainCVXPY:
    """A declared model, handed whole to a solver `solves` times. It has no `predict`."""

    def __init__(self, estimator, solver, solves=1):
        self.estimator, self.solver, self.solves = estimator, solver, solves

    def fit(self, X, y):
        X, estimator = X if sp.issparse(X) else np.asarray(X), self.estimator
        estimator.classes_, labels = np.unique(y, return_inverse=True)
        if hasattr(estimator, "kernels"):
            X = [pairwise_kernels(X, metric=kernel) for kernel in estimator.kernels]
            X = [cp.psd_wrap(K / np.diag(K).mean()) for K in X]
        elif estimator.kernel != "linear":
            X = pairwise_kernels(X, metric=estimator.kernel)
        for _ in range(self.solves):
            model = estimator.formulate(X, labels if estimator.joint else 2.0 * labels - 1, np.ones(len(y)))
            unnamed = [part for part in (model.b, model.kernel_weights) if isinstance(part, cp.Constraint)]
            problem = cp.Problem(cp.Minimize(sum(model.terms.values())), [*model.constraints.values(), *unnamed])
            assert np.isfinite(problem.solve(self.solver))
        return self


class Repeated(intelex.SVC):
    solves = 1

    def fit(self, X, y):
        for _ in range(self.solves):
            super().fit(X, y)
        return self


class NumericRidge(intelex_linear.Ridge):
    """A regressor, so its labels are coded as a classifier's would be."""

    def fit(self, X, y):
        self.labels = np.sort(pd.unique(y))
        return super().fit(X, np.where(y == self.labels[1], 1.0, -1.0))

    def predict(self, X):
        return self.labels[(super().predict(X) > 0).astype(int)]


class HalfLabelled(mpsvm.SemiSupervisedSVM):
    def fit(self, X, y):
        half = len(y) // 2
        return super().fit(X[:half], y[:half], X_unlabeled=X[half:])


def plain(estimator, solvers=SOLVERS, solves=1):
    return {f"CVXPY + {SOLVERS[solver]}": PlainCVXPY(estimator, solver, solves) for solver in solvers}


def linearised(ours, steps):
    """A concave model's peer solves the 1-norm SVM, its first step, as often as ours solves anything."""
    return plain(mpsvm.OneNormSVM(kernel=ours.kernel), solves=steps)


def repeated_svc(ours, steps):
    peer = Repeated()
    peer.solves = steps
    return {"intelex SVC": peer}


def fixed(**peers):
    return lambda ours, steps: {name.replace("_", " "): peer for name, peer in peers.items()}


@dataclass
class Contest:
    """`peers` takes our estimator and its `n_iter_`."""

    ours: object
    peers: Callable
    rows: int
    features: int
    classes: int = 2


GRID = {"C": [0.1, 1, 10], "gamma": [0.01, 0.1, 1]}
PASSES = 5
SGD = fixed(SGDClassifier=SGDClassifier(max_iter=PASSES, tol=None))
SQUARED_HINGE = fixed(LinearSVC=LinearSVC(C=0.5))

CONTESTS = {
    "OneNormSVM": Contest(mpsvm.OneNormSVM(), lambda ours, steps: plain(ours), 5000, 25),
    "TwoNormSVM": Contest(mpsvm.TwoNormSVM(), fixed(LinearSVC=LinearSVC(loss="hinge")), 30_000, 25),
    "KernelSVM": Contest(mpsvm.KernelSVM(), fixed(intelex_SVC=intelex.SVC(), SVC=SVC()), 4000, 25),
    "ProximalSVM": Contest(
        mpsvm.ProximalSVM(), fixed(intelex_Ridge=NumericRidge(), RidgeClassifier=RidgeClassifier()), 100_000, 25
    ),
    "ProximalSVMCV": Contest(
        mpsvm.ProximalSVMCV(Cs=np.logspace(-3, 3, 10)),
        fixed(RidgeClassifierCV=RidgeClassifierCV(np.logspace(-3, 3, 10))),
        20_000,
        25,
    ),
    "NewtonSVM": Contest(mpsvm.NewtonSVM(), SQUARED_HINGE, 50_000, 25),
    "MaxMarginSVM": Contest(mpsvm.MaxMarginSVM(), SQUARED_HINGE, 50_000, 25),
    "MulticlassSVM": Contest(
        mpsvm.MulticlassSVM(), fixed(LinearSVC=LinearSVC(multi_class="crammer_singer")), 3000, 25, 4
    ),
    "MultipleKernelSVM": Contest(mpsvm.MultipleKernelSVM(), lambda ours, steps: plain(ours, ["CLARABEL"]), 400, 25),
    "MinimalKernelSVM": Contest(mpsvm.MinimalKernelSVM(), linearised, 300, 25),
    "MinimalSupportSVM": Contest(mpsvm.MinimalSupportSVM(), linearised, 2000, 25),
    "FeatureSelectionSVM": Contest(mpsvm.FeatureSelectionSVM(), linearised, 2000, 25),
    "SemiSupervisedSVM": Contest(HalfLabelled(), linearised, 2000, 25),
    "RampSVM": Contest(mpsvm.RampSVM(), repeated_svc, 3000, 25),
    "NearestMeans": Contest(mpsvm.NearestMeans(), fixed(NearestCentroid=NearestCentroid()), 100_000, 25),
    "LASVM": Contest(mpsvm.LASVM(), fixed(SVC=SVC()), 2000, 25),
    **{
        name: Contest(getattr(mpsvm, name)(max_iter=PASSES), SGD, 50_000, 25)
        for name in ("PUMMA", "ROMMA", "ALMA", "Perceptron", "Pegasos")
    },
    "WarmGridSearchCV": Contest(
        mpsvm.WarmGridSearchCV(mpsvm.KernelSVM(), GRID),
        fixed(GridSearchCV=GridSearchCV(SVC(), GRID), intelex_GridSearchCV=GridSearchCV(intelex.SVC(), GRID)),
        600,
        25,
    ),
}
