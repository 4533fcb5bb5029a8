from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def examples(monkeypatch, tmp_path):
    """The folder of the scripts, importable as it is when one of them runs. Whatever they write goes elsewhere."""
    folder = Path(__file__).parents[2] / "examples"
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(tmp_path)
    return folder
