"""The commands in examples/, and the files that they write."""

import html
import re
import runpy
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt


@pytest.fixture
def command(examples, monkeypatch):
    def run(line):
        script, *arguments = line.split()
        monkeypatch.setattr("sys.argv", [script, *arguments])
        runpy.run_path(str(examples / script), run_name="__main__")

    return run


def files():
    return {path.as_posix() for path in Path().rglob("*") if path.is_file()}


def test_a_failure_or_a_missing_data_set_costs_only_its_own_results(command, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("MPSVM_DATA", str(tmp_path))
    monkeypatch.setattr("bag_of_words.run", lambda: 1 / 0)
    with pytest.raises(SystemExit, match=r"^Failed: wpbc, bag_of_words$"):
        command("reproduce.py --quick wpbc bag_of_words two_spirals.py")
    written = ["accuracy.md", "accuracy.csv", "accuracy.tex", "two_spirals.png"]
    assert files() == {f"results/quick/two_spirals/{name}" for name in written}
    errors = capsys.readouterr().err
    assert "MPSVM_DATA lacks files of 'wpbc'" in errors
    assert errors.count("Traceback") == errors.count("ZeroDivisionError") == 1


@pytest.mark.parametrize(
    ("option", "folder", "rows"), [("--quick", "results/quick", 200), ("--output out", "out", 900)]
)
def test_only_a_quick_run_takes_the_quick_sizes(command, monkeypatch, option, folder, rows):
    billion_rows = import_module("billion_rows")
    monkeypatch.setattr(billion_rows, "QUICK", {"blocks": 2, "rows": 100})
    monkeypatch.setattr(billion_rows.run, "__defaults__", (3, 300))
    command(f"reproduce.py {option} billion_rows")
    assert pd.read_csv(f"{folder}/billion_rows/accuracy.csv").rows.tolist() == [rows, 10**9]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reproduce.py two_spirals spirals", "no experiment named spirals"),
        ("two_spirals.py --rows 0", "'0' is not a whole number above 0"),
        ("selection.py --sets iris", "invalid choice: 'iris'"),
    ],
)
def test_a_bad_argument_is_refused_before_anything_runs(command, capsys, line, message):
    with pytest.raises(SystemExit, match="2"):
        command(line)
    assert message in capsys.readouterr().err
    assert not files()


def test_a_script_runs_alone_and_its_options_override_the_quick_sizes(command, capsys):
    command("billion_rows.py --quick --rows 100")
    assert re.search(r"here +2,000 ", capsys.readouterr().out)
    assert not files()


def test_a_table_keeps_its_order_counts_and_gaps_in_each_format():
    rows = {("b", 2): {"n": 1234, "x_%": 2 / 3}, ("a", 1): {"x_%": 100.0, "gap": 3e-9}}
    import_module("common").Table(rows, ["set", "k"], "50% & <up>", formats={"gap": ".0e"}).save(Path("t"))
    assert Path("t.csv").read_text() == f"set,k,n,x_%,gap\nb,2,1234,{2 / 3},\na,1,,100.0,3e-09\n"
    latex = Path("t.tex").read_text().splitlines()
    assert r"\caption{50\% \& \textless{}up\textgreater{}}" in latex
    body = [r"set & k & n & x\_\% & gap \\", r"b & 2 & 1,234 & 0.7 &  \\", r"a & 1 &  & 100.0 & 3e-09 \\"]
    assert [line for line in latex if line.endswith(r"\\")] == body
    assert "|b|2|1,234|0.7||\n|a|1||100.0|3e-09|" in Path("t.md").read_text().replace(" ", "")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.text("a1\\`*_[]()|<>&;#$%~^{}", min_size=1))
def test_text_stays_text_in_markdown(text):
    table = import_module("common").Table({text: {f"c{text}": text}}, ["key"], f"c{text}")
    page = MarkdownIt().enable("table").render(table.markdown())
    shown = re.findall(r"<(?:p|th|td)\b[^>]*>([^<]*)</", page)
    assert list(map(html.unescape, shown)) == [f"c{text}", "key", f"c{text}", text, text]
