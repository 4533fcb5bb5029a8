"""The examples of the proximal and Newton methods, run small."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def output_of(capsys, monkeypatch, tmp_path):
    def run(name, arguments=""):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](arguments.split())
        return capsys.readouterr().out

    return run


def figures(output, row):
    """The numbers in the first line that has this title."""
    line = re.search(rf"{re.escape(row)}( .*\d)$", output, re.MULTILINE)[1]
    return [float(number) for number in re.findall(r"[\d.]+(?:e[-+]\d+)?", line)]


def test_billion_rows(output_of):
    output = output_of("billion_rows", "--blocks 3 --rows 50000")
    assert figures(output, "Accuracy on a fresh block, %")[0] == pytest.approx(90.79, abs=0.5)


def test_drifting_window(output_of):
    output = output_of("drifting_window", "--rows 1000")
    (windowed, short_lag), (unwindowed, long_lag) = figures(output, "last 30 days"), figures(output, "every day")
    assert windowed > unwindowed + 5
    assert [short_lag, long_lag] == pytest.approx([29, 59], abs=6)  # the turn since the middle of the days kept
    assert Path("drifting_window.png").stat().st_size


def test_two_spirals(output_of):
    assert figures(output_of("two_spirals"), "points of the curves, %") == [100]
    assert Path("two_spirals.png").stat().st_size


def test_proximal_vs_standard(output_of):
    accuracies = figures(output_of("proximal_vs_standard", "ndc --rows 1500 --folds 2"), "ndc")
    assert accuracies[:3] == pytest.approx([91] * 3, abs=2.5)
    assert min(accuracies[3:]) > 95


@pytest.mark.usefixtures("real_data")
def test_proximal_multiclass(output_of):
    plain, _, _, both, _ = figures(output_of("proximal_multiclass", "vowel --folds 3"), "vowel linear")
    assert both > plain + 4


@pytest.mark.usefixtures("real_data")
def test_one_norm_newton(output_of):
    output = output_of("one_norm_newton", "cleveland --folds 2 --step 6")
    for kernel in "linear", "rbf":
        accuracy, *_, gap = figures(output, f"cleveland, {kernel}")
        assert accuracy > 72
        assert gap < 1e-6
