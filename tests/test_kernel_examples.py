"""The examples on tuning, kernels and many classes, run small."""

import re
import runpy
from pathlib import Path

import pytest


@pytest.fixture
def output_of(capsys):
    def run(name, **options):
        runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))["main"](**options)
        return capsys.readouterr().out

    return run


def figures(output, title):
    """The decimal numbers after the title, on each line that has it."""
    return [list(map(float, re.findall(r"\d+\.\d+", rest))) for rest in re.findall(rf"{title}(.*)", output)]


@pytest.mark.usefixtures("real_data")
def test_svmguide(output_of):
    rows = figures(output_of("svmguide", search=False), r"svmguide\d, .*?  ")
    assert [row[0] for row in rows] == [66.925, 96.125, 96.875, 2.439, 12.1951, 87.8049]
    assert [row[1] for row in rows] == pytest.approx([row[2] for row in rows], abs=0.051)


@pytest.mark.usefixtures("real_data")
def test_multiple_kernels(output_of):
    output = output_of("multiple_kernels", every=10, repeats=1, methods=["best single view", "convex"])
    assert min(figures(output, "convex")[0][::2]) > 75


@pytest.mark.usefixtures("real_data")
def test_usps_multiclass(output_of):
    output = output_of("usps_multiclass", rows=400, joint_rows=150)
    ((baseline, _),) = figures(output, "nearest mean")
    assert max(figures(output, scheme)[0][0] for scheme in ["against one", "the rest", "code"]) < baseline - 3
    assert figures(output, "crammer-singer")[0][0] < 35


def test_feature_space(output_of, tmp_path):
    pytest.importorskip("matplotlib")
    output = output_of("feature_space", rows=200, path=tmp_path / "picture.png")
    first, second, _ = figures(output, "on the squares")[0]
    assert second / first == pytest.approx(2, rel=0.1)
    assert float(re.search(r"within (\S+)", output)[1]) < 1e-4
    assert (tmp_path / "picture.png").stat().st_size > 10_000


def test_bag_of_words(output_of):
    output = output_of("bag_of_words", most=25)
    assert figures(output, "SVM, normalised")[0][0] > 70
