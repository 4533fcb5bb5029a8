import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestCentroid

from mpsvm import NearestMeans
from mpsvm.kernels import BagOfWords, EmpiricalMap
from tests.oracles import L_LABELS, G, L, standardized

X, y = G(90, 2, 3)


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_it_picks_the_nearest_centroid(convert):
    points = np.maximum(X, 0) * [1, 50]
    expected = NearestCentroid().fit(standardized(points), y).predict(standardized(points))
    assert (NearestMeans(standardize=True).fit(convert(points), y).predict(convert(points)) == expected).all()


def test_a_kernel_is_its_feature_space():
    features = (X[:, :, None] * X[:, None, :]).reshape(90, 4)
    expected = NearestCentroid().fit(features, y).predict(features)
    assert (NearestMeans(kernel="poly", degree=2).fit(X, y).predict(X) == expected).all()
    assert (NearestMeans(kernel="precomputed").fit((X @ X.T) ** 2, y).predict((X @ X.T) ** 2) == expected).all()


def test_a_large_offset():
    assert NearestMeans().fit(L + 1.7e9, L_LABELS).decision_function(L + 1.7e9) == pytest.approx([-6, -3, 3, 6])


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, lambda texts: pd.DataFrame({"text": texts})])
def test_strings_as_input(container):
    texts = container(["red wine", "red beer", "green tea", "black tea"])
    assert cross_val_score(NearestMeans(kernel=BagOfWords()), texts, L_LABELS, cv=2).tolist() == [1, 1]


def test_ragged_objects_as_input():
    kernel = EmpiricalMap(list.count, [1, 2])
    clf = NearestMeans(kernel=kernel).fit([[1], [1, 1, 3], [2, 2], [2]], L_LABELS)
    assert clf.predict([[2, 2], [1, 1]]).tolist() == [1, 0]


def test_refusals_of_objects():
    with pytest.raises(ValueError, match="takes_objects=True"):
        NearestMeans(kernel=lambda A, B: A == B.T).fit(["a", "b"], [0, 1])
    with pytest.raises(ValueError, match="use no standardize"):
        NearestMeans(kernel=BagOfWords(), standardize=True).fit(["a", "b"], [0, 1])
    with pytest.raises(ValueError, match="X must be a list"):
        NearestMeans(kernel=BagOfWords()).fit(["a", "b"], [0, 1]).predict("ab")
