"""The scripts in examples/ print the figures that the documentation quotes."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def output_of(capsys, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def figure(output, row):
    """The first number after the row's title."""
    return float(re.search(rf"{re.escape(row)} +([\d.]+)", output)[1])


def test_every_example_has_a_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.rglob("test_*.py"))
    assert [path.name for path in EXAMPLES.glob("*.py") if not re.search(rf'["/]{path.stem}(\.py)?"', tests)] == []


def test_quickstart(output_of, monkeypatch, tmp_path):
    monkeypatch.setenv("MPSVM_DATA", str(tmp_path))  # an empty folder: it must need no data set
    stock, edited, _ = output_of("quickstart").split("\n\n")
    assert "the rule is broken" in stock
    assert "the rule holds" in edited
    for report in stock, edited:
        assert "optimal: gap" in report
        assert figure(report, "test accuracy") > 95


@pytest.mark.usefixtures("real_data")
def test_promoters(output_of):
    output = output_of("promoters")
    assert figure(output, "SVM with the rules") == 6
    assert figure(output, "SVM without the rules") == 15
    assert figure(output, "ID3") == 19
    assert "fixed, not tuned" in output


@pytest.mark.usefixtures("real_data")
def test_wpbc(output_of):
    output = output_of("wpbc")
    assert figure(output, "Rules alone, no training rows") == 73
    assert figure(output, "Always the larger class") == 69
    assert figure(output, "Data alone, ten-fold") == 70
    assert figure(output, "Data and rules, ten-fold") == 71
    assert "R where +0.4 lymph_nodes -1 > 0" in output
    assert output.split("Audit of the fit to ")[1].count(": holds") == 2
    assert "No published figure for this experiment could be verified" in output


@pytest.mark.usefixtures("real_data")
def test_checkerboard(output_of, tmp_path):
    output = output_of("checkerboard", "--picture", str(tmp_path / "board.png"))
    assert (figure(output, "Kernel functions"), figure(output, "Active rows")) == (24, 26)
    assert figure(output, "grid, %") == 98.7
    assert (tmp_path / "board.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("real_data")
def test_minimal_kernel(output_of):
    output = output_of("minimal_kernel", "cleveland", "--rows", "150", "--folds", "2")
    assert figure(output, "cleveland minimal") > 70
    assert figure(output, "kernel functions, %:") > 80


@pytest.mark.usefixtures("real_data")
def test_selection(output_of):
    lines = output_of("selection", "cleveland").splitlines()[-3:]
    plain, few_rows, few_features = ([float(cell) for cell in line.split()[-4:]] for line in lines)
    assert few_rows[1] < 0.7 * plain[1]
    assert few_features[2] < plain[2] - 2


@pytest.mark.usefixtures("real_data")
def test_semi_supervised(output_of):
    assert figure(output_of("semi_supervised", "breast-cancer-wisconsin", "--draws", "4"), "wisconsin") > 85


@pytest.mark.usefixtures("real_data")
def test_ramp_loss(output_of):
    counts = [int(line.split()[-1]) for line in output_of("ramp_loss", "--rows", "500").splitlines()[-9:]]
    assert all(ramp < hinge for hinge, ramp in zip(counts[::3], counts[1::3], strict=True))
