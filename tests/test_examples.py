"""The scripts in examples/ print the figures that the documentation quotes."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def output_of(capsys):
    def run(name):
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def figure(output, row):
    """The first number after the row's title."""
    return float(re.search(rf"{re.escape(row)} +([\d.]+)", output)[1])


def test_every_example_has_a_test():
    assert [path.name for path in EXAMPLES.glob("*.py") if f"test_{path.stem}" not in globals()] == []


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
