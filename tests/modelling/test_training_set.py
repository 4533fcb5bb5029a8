import contextlib
import copy

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel

from mpsvm import OneNormSVM, TwoNormSVM
from tests.modelling.edits import FairSVM, HingeSVM
from tests.oracles import L_LABELS, G, L, declared_optimum, one_norm_optimum, signs, standardized

X, y = G(60, 3, 2)
WEIGHT = np.arange(60) % 4


@pytest.mark.parametrize(
    ("labels", "weight", "message"),
    [
        (L_LABELS, [1, -1, 1, 1], "sample_weight.*-1.0 in row 1"),
        (L_LABELS, [-1, -1, 1, 1], "sample_weight.*row 0"),
        (L_LABELS, [1, 1, np.nan, 1], "sample_weight.*row 2"),
        (L_LABELS, [0, 0, 0, 0], "sample_weight is zero"),
        (L_LABELS, [1, 1], "sample_weight has the shape"),
        (L_LABELS, [1, 1, 0, 0], "positive weight have only one class, 0"),
        ([7, 7, 7, 7], None, "only one class, 7"),
        ([0, 0, 1], None, "inconsistent numbers"),
        ([0, 0.5, 1, 1], None, "continuous"),
        ([0, np.nan, 1, 1], None, "NaN.*row 1"),
        (["a", None, "b", "b"], None, "NaN.*row 1"),
        (["a", np.nan, "b", "b"], None, "NaN.*row 1"),
        (pd.Series(["a", None, "b", "b"], dtype="string"), None, "NaN.*row 1"),
        (["1", 1, "b", "b"], None, "mixes text and numbers"),
    ],
)
def test_bad_labels_and_weights(labels, weight, message):
    with pytest.raises(ValueError, match=message):
        OneNormSVM().fit(L, labels, weight)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "(?s)X contains NaN.*imputer"), (np.inf, "infinity")])
def test_missing_features(form, value, message):
    with pytest.raises(ValueError, match=message):
        OneNormSVM().fit(form(np.where(L == 3, value, L)), L_LABELS)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32, str])
def test_labels_keep_their_type(dtype):
    labels = L_LABELS.astype(dtype)
    np.testing.assert_array_equal(OneNormSVM(C=10).fit(L, labels).predict(L), labels, strict=True)


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_labels_from_a_table(dtype):
    assert "".join(OneNormSVM(C=10).fit(L, pd.Series(list("bbaa"), dtype=dtype)).predict(L)) == "bbaa"


@pytest.mark.parametrize(
    ("names", "class_weight"), [("ab", {"a": 1, "b": 2, "c": 5}), ("12", {"1": 1, "2": 2}), ("ab", {"b": 2})]
)
def test_class_weights(names, class_weight):
    clf = OneNormSVM(class_weight=class_weight).fit(X, np.array(list(names))[y])
    assert clf.objective_ == pytest.approx(one_norm_optimum(X, y, weight=1 + y))


def test_balanced_classes_share_the_total_weight():
    balanced = WEIGHT * np.where(y, 90 / 2 / 60, 90 / 2 / 30)
    clf = OneNormSVM(class_weight="balanced").fit(X, y, WEIGHT)
    assert clf.objective_ == pytest.approx(one_norm_optimum(X, y, weight=balanced))


@pytest.mark.parametrize("class_weight", [{"a": 1, "B": 2}, {"a": -1}, {"a": np.nan}, {"a": "heavy"}])
def test_bad_class_weights(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        OneNormSVM(class_weight=class_weight).fit(L, list("aabb"))


@pytest.mark.parametrize("method", [OneNormSVM, HingeSVM])
def test_support_counts_the_rows_of_weight_zero(method):
    clf = method().fit(X, y, WEIGHT)
    inside = (signs(y) * clf.decision_function(X) <= 1 + 1e-9) & (WEIGHT > 0)
    assert clf.support_.tolist() == np.flatnonzero(inside).tolist()


def with_long_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def with_each_entry_twice(X):
    return sp.csr_array((np.repeat(X / 2, 2), np.tile([0, 0, 1, 1, 2, 2], 60), 6 * np.arange(61)))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("form", [with_long_indices, with_each_entry_twice, sp.csc_matrix, np.asfortranarray])
def test_any_storage_gives_the_same_model_and_is_left_alone(form, standardize):
    data = form(X + 5)
    before = copy.deepcopy(data)
    clf = TwoNormSVM(standardize=standardize)
    assert clf.fit(data, y).decision_function(data) == pytest.approx(clf.fit(X + 5, y).decision_function(X + 5))
    assert np.array_equal(data.data, before.data)


def test_reordered_columns_are_refused():
    frame = pd.DataFrame(X, columns=list("pqr"))
    with pytest.raises(ValueError, match="feature names"):
        OneNormSVM().fit(frame, y).predict(frame[list("rqp")])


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
