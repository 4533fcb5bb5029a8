import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def figures(capsys):
    """Run an example, and give a function from a pattern to the numbers that it captures in the output."""

    def run(name, *arguments):
        runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](list(arguments))
        output = capsys.readouterr().out
        return lambda pattern: [float(number) for number in re.findall(pattern, output)]

    return run


def test_pumma_offset(figures):
    find = figures("pumma_offset", "--rows", "15", "--delta", "0.5")
    assert min(find(r"PUMMA +\d+ +\d+ +[\d.]+ +([\d.]+)\n")) >= 50
    assert find(r"p = 2 +PUMMA +15 +(\d+)")[0] < find(r"p = 2 +ALMA +15 +(\d+)")[0]


@pytest.mark.usefixtures("real_data")
def test_pumma_margin(figures):
    assert figures("pumma_margin", "--rows", "400")(r"([\d.]+)% of the best") == pytest.approx([99.5] * 2, abs=0.5)


@pytest.mark.usefixtures("real_data")
def test_lasvm_table(figures):
    find = figures("lasvm_table", "--rows", "300")
    assert len(batch := find(r"KernelSVM +([\d.]+)")) == 5
    assert find(r"LASVM +([\d.]+)") == pytest.approx(batch, abs=3)


@pytest.mark.usefixtures("real_data")
def test_active_learning(figures):
    find = figures("active_learning", "--rows", "1000")
    assert find(r"stops at (\d+)")[0] < 600
    active, batch = find(r"labels: ([\d.]+)")
    assert active < batch + 1.5


@pytest.mark.usefixtures("real_data")
def test_online_ramp(figures):
    find = figures("online_ramp", "--rows", "1500")
    assert find(r"s = 0 +[\d.]+ +(\d+)")[-1] < 0.7 * find(r"hinge +[\d.]+ +(\d+)")[-1]
