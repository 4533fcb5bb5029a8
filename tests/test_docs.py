"""The documentation's code runs, its links lead somewhere, and the reference leaves nothing out."""

import ast
import dataclasses
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
from sklearn.base import ClassifierMixin
from sklearn.datasets import load_iris

import mpsvm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PUBLIC = [getattr(mpsvm, name) for name in mpsvm.__all__]
CLASSIFIERS = [item for item in PUBLIC if isinstance(item, type) and issubclass(item, ClassifierMixin)]


def text_of(page):
    return page.read_text(encoding="utf-8")


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def run_page(page, monkeypatch):
    """Run the blocks in order, as one module, with tracebacks that give the page's own line numbers."""
    text, module = text_of(page), ModuleType("page")
    monkeypatch.chdir(ROOT)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    blocks = list(PYTHON_BLOCK.finditer(text))
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], str(page), "exec"), vars(module))
    return len(blocks)


def absent_from_reference(names):
    reference = text_of(ROOT / "docs/reference.md")
    return [name for name in names if not re.search(rf"`{re.escape(name)}[`(]", reference)]


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in text_of(page)], ids=page_id)
def test_every_python_block_runs(page, request, monkeypatch):
    if any("datasets.load(" in code for code in PYTHON_BLOCK.findall(text_of(page))):
        request.getfixturevalue("real_data")
    assert run_page(page, monkeypatch) == text_of(page).count("```python")


def test_the_readme_example_prints_what_its_comments_say(monkeypatch, capsys):
    promised = re.findall(r"^print\(.*\)  # (.*)", text_of(ROOT / "README.md"), re.MULTILINE)
    run_page(ROOT / "README.md", monkeypatch)
    assert capsys.readouterr().out.splitlines() == promised


@pytest.mark.parametrize("page", [*PAGES, ROOT / "models/README.md"], ids=page_id)
def test_links_to_files_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    data_functions = [f"datasets.{name}" for name in mpsvm.datasets.__all__]
    assert absent_from_reference([*mpsvm.__all__, *data_functions]) == []


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_the_docs_have_every_parameter(classifier):
    docs = "".join(map(text_of, PAGES))
    assert [name for name in classifier().get_params() if not re.search(rf"`{name}[`=]", docs)] == []


def test_the_reference_has_every_shared_parameter_with_its_default():
    table = dict(re.findall(r"^\| `(\w+)` \| `([^`]+)` \|", text_of(ROOT / "docs/reference.md"), re.MULTILINE))
    defaults = mpsvm.OneNormSVM().get_params()
    assert {name: ast.literal_eval(table[name]) for name in defaults if name in table} == defaults


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_reference_has_every_fitted_attribute(kernel):
    clf = mpsvm.OneNormSVM(kernel=kernel).fit(*load_iris(return_X_y=True, as_frame=True))
    assert absent_from_reference(name for name in vars(clf) if not name.startswith("_")) == []


def test_the_reference_has_every_method():
    methods = [name for name, item in vars(mpsvm.ModelClassifier).items() if callable(item)]
    assert absent_from_reference(name for name in methods if not name.startswith("_")) == []


@pytest.mark.parametrize("record", [mpsvm.Model, mpsvm.Certificate, mpsvm.RuleAudit])
def test_the_reference_has_every_field(record):
    assert absent_from_reference(field.name for field in dataclasses.fields(record)) == []
