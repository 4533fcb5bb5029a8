import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

from mpsvm.datasets import load, make_checkerboard, make_ndc, make_spirals, ndc_blocks


@pytest.mark.parametrize("seed", [3, None])
def test_a_block_depends_only_on_its_seed_and_index(seed):
    blocks = ndc_blocks(4, 50, 3, random_state=seed)
    last = blocks[-1]
    drawn = list(blocks)
    assert len(drawn) == len(blocks) == 4
    assert_array_equal(drawn[3][0], last[0])
    assert_array_equal(drawn[3][1], last[1])
    assert not np.isin(drawn[2][0], last[0]).any()
    assert np.array_equal(ndc_blocks(9, 50, 3, random_state=seed)[3][0], last[0]) == (seed is not None)
    with pytest.raises(IndexError):
        blocks[4]


def test_wider_clusters_are_harder_to_separate():
    def held_out_accuracy(spread):
        train, test = ndc_blocks(2, 5000, spread=spread)
        return RidgeClassifier().fit(*train).score(*test)

    assert held_out_accuracy(0.05) > held_out_accuracy(0.3) > 0.88 > held_out_accuracy(1.0) > 0.6


def test_rows_are_shuffled_and_classes_about_equal():
    y = make_ndc(5000)[1]
    assert abs(y.mean()) < 0.2
    assert np.mean(y[1:] != y[:-1]) > 0.45


def test_the_labelling_plane_turns():
    blocks = ndc_blocks(3, 2000, spread=0, turn=45)
    assert_allclose([blocks.normal(0) @ blocks.normal(i) for i in range(3)], [1, 0.5**0.5, 0], atol=1e-12)
    for index, (X, y) in enumerate(blocks):
        heights = X @ blocks.normal(index)
        assert heights[y == 1].min() > heights[y == -1].max()


@pytest.mark.usefixtures("real_data")
def test_the_checkerboard_is_coloured_like_the_public_one():
    board = load("checkerboard")
    assert KNeighborsClassifier(1).fit(*make_checkerboard(20_000)).score(board.data, 2 * board.target - 1) > 0.95


def test_spirals_mirror_each_other_and_take_noise():
    X, y = make_spirals(1001)
    assert_allclose(X[[0, -1]], [[6.5, 0], [0.5, 0]], atol=1e-12)
    assert_array_equal(X[y == 1][:-1], -X[y == -1])
    assert (make_spirals(1001, noise=0.2)[0] - X).std() == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (make_ndc, "rows", 1e6),
        (make_ndc, "features", 1),
        (make_ndc, "spread", np.nan),
        (make_checkerboard, "squares", 0),
        (make_spirals, "noise", -1),
    ],
)
def test_bad_arguments_are_named(make, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        make(**{name: value})
