import contextlib
import copy

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel

from mpsvm import OneNormSVM
from tests.modelling.edits import FairSVM, HingeSVM
from tests.oracles import G, declared_optimum, one_norm_optimum, signs, standardized

X, y = G(60, 3, 2)
WEIGHT = np.arange(60) % 4


def test_balanced_classes_share_the_total_weight():
    balanced = WEIGHT * np.where(y, 90 / 2 / 60, 90 / 2 / 30)
    clf = OneNormSVM(class_weight="balanced").fit(X, y, WEIGHT)
    assert clf.objective_ == pytest.approx(one_norm_optimum(X, y, weight=balanced))


@pytest.mark.parametrize("method", [OneNormSVM, HingeSVM])
def test_support_counts_the_rows_of_weight_zero(method):
    clf = method().fit(X, y, WEIGHT)
    inside = (signs(y) * clf.decision_function(X) <= 1 + 1e-9) & (WEIGHT > 0)
    assert clf.support_.tolist() == np.flatnonzero(inside).tolist()


def test_keywords_are_cut_to_the_same_rows():
    X, y = G(60, 3, 3)
    group = np.arange(60) % 5 < 2
    clf = FairSVM(multiclass="ovo").fit(X, y, WEIGHT, group=pd.Series(group, index=np.arange(60)[::-1]))
    rows = (y != 1) & (WEIGHT > 0)
    expected = declared_optimum(clf, X[rows], y[rows], WEIGHT[rows], group=group[rows])
    assert clf.estimators_[1].objective_ == pytest.approx(expected)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({}, TypeError, r"fit\(X, y, group=...\)"),
        ({"groups": y}, TypeError, "'groups'.*no such parameter"),
        ({"group": y[1:]}, ValueError, "group has the shape"),
    ],
)
def test_bad_keywords(keywords, error, message):
    with pytest.raises(error, match=message):
        FairSVM().fit(X, y, **keywords)


class Centred(OneNormSVM):
    def formulate(self, X, y, weight, X_unlabeled):
        model = super().formulate(X, y, weight)
        model.terms["balance"] = cp.norm1(X_unlabeled @ model.w + model.b) / 4
        return model


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_unlabeled_points_are_mapped_like_the_rows(form, kernel):
    points = X[:7] + 1
    clf = Centred(standardize=True, kernel=kernel, gamma=0.5).fit(form(X), y, X_unlabeled=form(points))
    Z, points = standardized(X), (points - X.mean(axis=0)) / X.std(axis=0)
    if kernel == "rbf":
        Z, points = rbf_kernel(Z, Z, 0.5), rbf_kernel(points, Z, 0.5)
    assert clf.objective_ == pytest.approx(declared_optimum(clf, Z, y, X_unlabeled=points))


@pytest.mark.parametrize("name", ["X", "y", "weight", "cost", "X_unlabeled"])
def test_a_slip_in_formulate_cannot_change_the_inputs(name):
    class Careless(OneNormSVM):
        def formulate(self, X, y, weight, cost, X_unlabeled):
            locals()[name][:] *= 2
            return super().formulate(X, y, weight)

    inputs = {"X": X, "y": signs(y), "sample_weight": WEIGHT + 1.0, "cost": X[:, 0], "X_unlabeled": X[:5]}
    given = copy.deepcopy(inputs)
    with contextlib.suppress(ValueError):  # the array is read-only
        Careless().fit(**given)
    np.testing.assert_equal(given, inputs)
