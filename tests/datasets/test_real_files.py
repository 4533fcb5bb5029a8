"""The public files give the shapes and class counts that their publishers state."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.svm import SVC, LinearSVC

from mpsvm import datasets

pytestmark = pytest.mark.usefixtures("real_data")

FRAME, ARRAY, SPARSE = pd.DataFrame, np.ndarray, csr_array

# name: container, columns, class counts of the training rows and of the test rows
EXPECTED = {
    "a9a": (SPARSE, 123, {-1: 24720, 1: 7841}, {-1: 12435, 1: 3846}),
    "adult": (FRAME, 105, {"<=50K": 24720, ">50K": 7841}, {"<=50K": 12435, ">50K": 3846}),
    "banana": (ARRAY, 2, {-1: 2924, 1: 2376}, None),
    "breast-cancer-wisconsin": (FRAME, 9, {2: 444, 4: 239}, None),
    "bupa": (FRAME, 6, {1: 145, 2: 200}, None),
    "checkerboard": (ARRAY, 2, {1: 486, 0: 514}, None),
    "cleveland": (FRAME, 13, {0: 160, 1: 137}, None),
    "glass": (FRAME, 9, {1: 70, 2: 76, 3: 17, 5: 13, 6: 9, 7: 29}, None),
    "heart_scale": (ARRAY, 13, {1: 120, -1: 150}, None),
    "housing": (FRAME, 13, {0: 249, 1: 257}, None),
    "ionosphere": (ARRAY, 34, {"g": 225, "b": 126}, None),
    "mfeat": (ARRAY, 649, dict.fromkeys(range(10), 200), None),
    "mnist-5k": (ARRAY, 784, dict.fromkeys(range(10), 500), None),
    "mushroom": (FRAME, 116, {"e": 4208, "p": 3916}, None),
    "pima": (FRAME, 8, {0: 500, 1: 268}, None),
    "promoters": (FRAME, 228, {"+": 53, "-": 53}, None),
    "reuters": (SPARSE, 8315, {1: 538, -1: 7232}, {1: 179, -1: 3120}),
    "segment": (FRAME, 19, dict.fromkeys(range(1, 8), 330), None),
    "sonar": (ARRAY, 60, {"M": 111, "R": 97}, None),
    "svmguide1": (ARRAY, 4, {0: 1089, 1: 2000}, {0: 2000, 1: 2000}),
    "svmguide3": (ARRAY, 21, {-1: 947, 1: 296}, {1: 41}),
    "tic-tac-toe": (FRAME, 27, {"positive": 626, "negative": 332}, None),
    "two-spirals": (ARRAY, 2, {1: 97, -1: 97}, None),
    "usps": (
        ARRAY,
        256,
        dict(enumerate([1194, 1005, 731, 658, 652, 556, 664, 645, 542, 644])),
        dict(enumerate([359, 264, 198, 166, 200, 160, 170, 147, 166, 177])),
    ),
    "vehicle": (FRAME, 18, {"bus": 218, "saab": 217, "opel": 212, "van": 199}, None),
    "vowel": (ARRAY, 10, dict.fromkeys(range(1, 12), 48), dict.fromkeys(range(1, 12), 42)),
    "wpbc": (FRAME, 32, {"R": 41, "N": 69}, None),
}


@pytest.mark.parametrize("name", datasets.names())
def test_shape_and_classes(name):
    container, columns, counts, test_counts = EXPECTED[name]
    bunch = datasets.load(name)

    assert ("test_data" in bunch) == ("test_target" in bunch) == (test_counts is not None)
    parts = [(bunch.data, bunch.target, counts)]
    if test_counts:
        parts.append((bunch.test_data, bunch.test_target, test_counts))
    for data, target, expected_counts in parts:
        assert type(data) is container
        assert data.shape == (len(target), columns)
        values = data.data if container is SPARSE else np.asarray(data)
        assert values.dtype == np.float64
        assert np.isfinite(values).all()
        assert target.dtype.kind in "iU"
        assert Counter(target.tolist()) == expected_counts
        if container is FRAME:
            assert list(data.columns) == bunch.feature_names
            assert list(data.index) == list(range(len(target)))

    assert len(set(bunch.feature_names)) == columns
    assert all(feature.isidentifier() for feature in bunch.feature_names)
    assert bunch.credit


def test_every_folder_has_a_name():
    folders = {path.name for path in Path(os.environ["MPSVM_DATA"]).iterdir() if path.is_dir()}
    assert folders == set(datasets.names())


@pytest.mark.parametrize(
    ("name", "first_row"),
    [
        ("wpbc", {"mean_radius": 17.99, "se_radius": 1.095, "worst_radius": 25.38, "tumor_size": 3}),
        ("glass", {"RI": 1.52101, "Ca": 8.75}),
        ("breast-cancer-wisconsin", {"clump_thickness": 5, "bland_chromatin": 3}),
        ("adult", {"age": 39, "hours_per_week": 40, "workclass_State_gov": 1, "sex_Female": 0}),
        ("promoters", {"minus50_t": 1, "minus50_a": 0, "minus49_a": 1, "plus6_g": 1, "plus7_t": 1}),
    ],
)
def test_names_are_on_the_right_columns(name, first_row):
    assert datasets.load(name).data.loc[0, list(first_row)].to_dict() == pytest.approx(first_row)


def test_checkerboard_labels_follow_the_squares():
    board = datasets.load("checkerboard")
    assert np.array_equal((board.data // 50).sum(axis=1) % 2, board.target)


def test_mfeat_views_divide_the_columns():
    views = datasets.load("mfeat").views
    widths = {view: len(columns) for view, columns in views.items()}
    assert widths == {"fou": 76, "fac": 216, "kar": 64, "pix": 240, "zer": 47, "mor": 6}
    assert np.array_equal(np.concatenate(list(views.values())), np.arange(649))


def test_computed_spirals_equal_the_file():
    spirals = datasets.load("two-spirals")
    table = np.loadtxt(Path(os.environ["MPSVM_DATA"], "two-spirals", "two-spirals.csv"), delimiter=",")
    np.testing.assert_allclose(np.column_stack([spirals.data, spirals.target]), table, atol=1e-12)


def test_svmguide1_gives_the_accuracy_of_the_libsvm_guide():
    guide = datasets.load("svmguide1")
    svc = SVC(gamma=1 / 4).fit(guide.data, guide.target)
    assert svc.score(guide.test_data, guide.test_target) == pytest.approx(0.66925)


def test_sparse_data_suits_liblinear():
    """It refuses 64-bit indices."""
    a9a = datasets.load("a9a")
    svc = LinearSVC(C=0.01).fit(a9a.data, a9a.target)
    assert svc.score(a9a.test_data, a9a.test_target) > 0.84
