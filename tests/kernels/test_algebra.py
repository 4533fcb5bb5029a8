import pickle

import array_api_strict as strict
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.model_selection import cross_val_score

from mpsvm import KernelSVM, OneNormSVM, ProximalSVM, RampSVM
from mpsvm.kernels import (
    RBF,
    BagOfWords,
    Custom,
    EmpiricalMap,
    Linear,
    Polynomial,
    Tanh,
    diagonal,
    evaluate,
    ignores_centre,
    is_known_definite,
    takes_objects,
)
from tests.oracles import G

X, _ = G(140, 3, 2)


def dot(A, B):
    return A @ B.T


def cosine(A, B):
    return dot(A, B) / np.outer(np.linalg.norm(A, axis=1), np.linalg.norm(B, axis=1))


COMPOUNDS = [
    (RBF(0.3) + Linear(), lambda A, B: rbf_kernel(A, B, 0.3) + dot(A, B)),
    (dot + RBF(0.3), lambda A, B: rbf_kernel(A, B, 0.3) + dot(A, B)),
    (sum([Linear(columns=[0]), Linear(columns=[1, -1])]), dot),
    (RBF(0.3, columns=[0]) * RBF(0.3, columns=range(1, 3)), lambda A, B: rbf_kernel(A, B, 0.3)),
    (np.float64(2) * Linear() ** 2, lambda A, B: 2 * dot(A, B) ** 2),
    (Polynomial(0.5, 2, 1) * 3, lambda A, B: 3 * polynomial_kernel(A, B, 2, 0.5, 1)),
    (Tanh(0.1, columns=[2]), lambda A, B: np.tanh(0.1 * np.outer(A[:, 2], B[:, 2]))),
    (Linear().normalized(), cosine),
    (Custom(dot).normalized(), cosine),
]


@pytest.mark.parametrize(("kernel", "expected"), COMPOUNDS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_compounds(kernel, expected, form):
    kernel = pickle.loads(pickle.dumps(kernel))
    assert evaluate(kernel, form(X), form(X[:5])) == pytest.approx(expected(X, X[:5]))
    assert diagonal(kernel, form(X)) == pytest.approx(np.diag(expected(X, X)))


@pytest.mark.parametrize(("kernel", "expected"), COMPOUNDS)
def test_arrays_stay_on_their_device(kernel, expected):
    points = strict.asarray(X, device=strict.Device("device1"))
    matrix = evaluate(kernel, points, points[:5, :])
    assert matrix.device == points.device
    assert np.asarray(matrix.to_device(strict.Device("CPU_DEVICE"))) == pytest.approx(expected(X, X[:5]))


def test_traits_of_compounds():
    assert ignores_centre(2 * RBF() * RBF(columns=[0]))
    assert not any(map(ignores_centre, [RBF() + Linear(), dot]))
    assert takes_objects((RBF() + BagOfWords()).normalized())
    assert not takes_objects(RBF() + dot)
    assert is_known_definite((2 * RBF() + Polynomial() ** 2).normalized())
    assert not any(map(is_known_definite, [-1 * RBF(), RBF() + Tanh(), Polynomial(coef0=-1), RBF() * dot]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RBF(gamma="scale"), "gamma of RBF"),
        (lambda: RBF(gamma=-1), "gamma of RBF"),
        (lambda: Polynomial(degree=1.5), "whole number"),
        (lambda: RBF() ** 0.5, "whole number"),
        (lambda: RBF(columns=["age"]), "column numbers"),
        (lambda: RBF(columns=[3])(X, X), "X has 3 columns"),
        (lambda: BagOfWords()(["a", None], ["a"]), "takes strings"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_bag_of_words_counts_distinct_shared_words():
    documents = ["Red red wine, I say", "I like red.", "", "?!"]
    words = [set(text.lower().replace(",", "").strip(".?!").split()) for text in documents]
    assert BagOfWords()(documents, documents).tolist() == [[len(a & b) for b in words] for a in words]
    assert diagonal(BagOfWords().normalized(), documents) == pytest.approx([1, 1, 0, 0])
    assert BagOfWords()([""], ["?"]).tolist() == [[0]]


def test_the_empirical_map_takes_any_objects():
    sets, references = [{1, 2}, {2, 3, 4}, set()], [{1}, {2, 3}]
    scores = np.array([[1, 1], [0, 2], [0, 0]])
    assert EmpiricalMap(lambda a, b: len(a & b), references)(sets, sets).tolist() == dot(scores, scores).tolist()
    assert EmpiricalMap(np.dot, np.eye(3))(X, X[:5]) == pytest.approx(dot(X, X[:5]))


@pytest.mark.parametrize("method", [KernelSVM, RampSVM, OneNormSVM, ProximalSVM])
def test_text_and_numbers_inside_cross_validation(method):
    y = np.arange(30) % 2
    texts = [f"{['dull', 'great'][label]} film number {i}" for i, label in enumerate(y)]
    frame = pd.DataFrame({"length": X[:30, 1], "review": texts})
    mixed = RBF(0.1, columns=[0]) + BagOfWords(columns=[1])
    for kernel, data in (BagOfWords(), texts), (EmpiricalMap(str.count, ["ea", "ll"]), texts), (mixed, frame):
        assert cross_val_score(method(kernel=kernel, C=10), data, y, cv=3, error_score="raise").min() == 1
