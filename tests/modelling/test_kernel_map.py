import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel, sigmoid_kernel

from mpsvm import OneNormSVM, ProximalSVM, TwoNormSVM
from mpsvm.kernels import RBF, BagOfWords
from tests.oracles import L_LABELS, G, L, one_norm_optimum

X, y = G(40, 3, 2)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("parameters", "kernel"),
    [
        ({"kernel": "rbf"}, lambda A, B: rbf_kernel(A, B, 1 / (3 * X.var()))),
        ({"kernel": RBF(0.3)}, lambda A, B: rbf_kernel(A, B, 0.3)),
        ({"kernel": "poly", "gamma": 2, "degree": 2, "coef0": 1}, lambda A, B: polynomial_kernel(A, B, 2, 2)),
        ({"kernel": "tanh", "gamma": 0.5, "coef0": -1}, lambda A, B: sigmoid_kernel(A, B, 0.5, -1)),
        ({"kernel": lambda A, B: A @ B.T}, lambda A, B: A @ B.T),
    ],
)
def test_the_model_gets_the_kernel_matrix(form, parameters, kernel):
    clf = OneNormSVM(**parameters).fit(form(X), y)
    assert clf.objective_ == pytest.approx(one_norm_optimum(kernel(X, X), y))
    assert clf.dual_coef_.all()
    assert not hasattr(clf, "coef_")
    expected = kernel(X, sp.csr_array(clf.basis_).toarray()) @ clf.dual_coef_[0] + clf.intercept_
    assert clf.decision_function(X) == pytest.approx(expected)


@pytest.mark.parametrize(("basis", "count"), [(7, 7), (np.int64(1), 1), (0.25, 10), (1.0, 40), (1e-9, 1), (99, 40)])
def test_a_basis_is_drawn_from_the_rows(basis, count):
    first, again = (TwoNormSVM(kernel="rbf", basis=basis, random_state=0).fit(X, y) for _ in range(2))
    assert len(np.unique(first.basis_, axis=0)) == count
    assert np.isin(first.basis_, X).all()
    assert (first.basis_ == again.basis_).all()


@pytest.mark.parametrize("form", [np.array, sp.coo_matrix, np.ndarray.tolist])
def test_given_points_are_in_the_users_units(form):
    points, scale = np.array([[0.0, 0, 0], [2, 0, 1]]), X.std(axis=0)
    clf = OneNormSVM(kernel="rbf", gamma=0.2, basis=form(points), standardize=True).fit(X, y)
    assert clf.objective_ == pytest.approx(one_norm_optimum(rbf_kernel(X / scale, points / scale, 0.2), y))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("parameters", [{}, {"multiclass": "ovo"}, {"basis": 9, "random_state": 0}])
def test_precomputed_is_the_kernel_itself(form, parameters):
    X, y = G(45, 2, 3)
    K, weight = rbf_kernel(X, gamma=0.5), np.arange(45) % 4
    given = TwoNormSVM(kernel="precomputed", **parameters).fit(form(K), y, weight)
    named = TwoNormSVM(kernel="rbf", gamma=0.5, **parameters).fit(X, y, weight)
    assert given.decision_function(form(K[:9])) == pytest.approx(named.decision_function(X[:9]), abs=1e-5)


@pytest.mark.parametrize("far", [L + 1.7e9, (L + 1e4).astype(np.float32)])
@pytest.mark.parametrize("gamma", [0.5, "scale"])
def test_rbf_ignores_an_offset(far, gamma):
    clf = TwoNormSVM(kernel="rbf", gamma=gamma)
    expected = clf.fit(L, L_LABELS).decision_function(L)
    assert clf.fit(far, L_LABELS).decision_function(far) == pytest.approx(expected)


def test_prediction_in_blocks(monkeypatch):
    clf, queries = TwoNormSVM(kernel="rbf").fit(X, y), G(600, 3, 2)[0]
    whole = clf.decision_function(queries)
    monkeypatch.setattr("mpsvm.kernels.products.BLOCK_ENTRIES", 1)
    assert clf.decision_function(queries) == pytest.approx(whole)


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"kernel": "precomputed"}, X, "square matrix"),
        ({"kernel": "precomputed", "standardize": True}, X @ X.T, "no standardize"),
        ({"kernel": "rbf", "basis": X[:, :2]}, X, "basis has the shape.*3 columns"),
        ({"kernel": "rbf", "basis": [0, 5, 7]}, X, "basis has the shape"),
        ({"kernel": "rbf", "basis": X[:0]}, X, "basis has the shape"),
        ({"kernel": "rbf", "basis": X * np.nan}, X, "basis contains NaN"),
    ],
)
def test_refusals(parameters, data, message):
    with pytest.raises(ValueError, match=message):
        OneNormSVM(**parameters).fit(data, y)


@pytest.mark.parametrize("form", [np.array, sp.csr_array, lambda X: da.from_array(X, chunks=4)])
def test_equal_rows_give_the_basis_one_point(form):
    rows = np.array([[0.0, 1], [2, 0], [-0.0, 1], [0, 2], [2, 0], [1, 0]])
    clf = ProximalSVM(kernel="rbf").fit(form(rows), np.array([0, 1, 1, 0, 1, 1]))
    assert sp.csr_array(clf.basis_).toarray().tolist() == rows[[0, 1, 3, 5]].tolist()


def test_a_point_of_two_classes_is_in_the_basis_of_each_ones_pairs():
    rows, labels = np.array([[0.0], [0], [1], [2], [2], [3], [4]]), np.array([0, 1, 0, 1, 2, 2, 1])
    clf = TwoNormSVM(kernel="rbf", gamma=1, multiclass="ovo").fit(rows, labels)
    for part, absent in zip(clf.estimators_, [2, 1, 0], strict=True):
        alone = TwoNormSVM(kernel="rbf", gamma=1).fit(rows[labels != absent], labels[labels != absent])
        assert part.decision_function(rows) == pytest.approx(alone.decision_function(rows), abs=1e-6)


def test_equal_documents_and_equal_precomputed_rows_are_one_point():
    documents, labels, weight = np.array(["good film", "bad film", "good book"]), np.array([1, 0, 1]), [1, 3, 2]
    expected = TwoNormSVM(kernel=BagOfWords()).fit(documents, labels, weight).objective_
    documents, labels = documents.repeat(weight), labels.repeat(weight)
    for kernel, rows in (BagOfWords(), documents), ("precomputed", BagOfWords()(documents, documents)):
        assert TwoNormSVM(kernel=kernel).fit(rows, labels).objective_ == pytest.approx(expected)
