import json
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from mpsvm.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


class Command:
    """Runs `mpsvm` in this process, in an empty folder."""

    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, line, *more):
        return Run(main([*line.split(), *more]), *self.capsys.readouterr())

    def __call__(self, line, *more):
        run = self.run(line, *more)
        assert run.status == 0, run.err
        return run

    def json(self, line, *more):
        return json.loads(self(line, *more, "--json").out)

    def error(self, line, *more):
        run = self.run(line, *more)
        assert run.status != 0
        assert run.out == ""
        [message] = [line for line in run.err.splitlines() if not line.startswith("mpsvm: warning: ")]
        assert message.startswith("mpsvm: error: ")
        assert "MPSVM_TRACEBACK" not in message  # which marks an error that nobody foresaw
        return message


@pytest.fixture
def mpsvm(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Command(capsys)


@pytest.fixture
def patients(tmp_path):
    """A table in p.csv, and rules for it in p.rules."""
    rng, rows = np.random.default_rng(0), 60
    table = pd.DataFrame(
        {
            "size": rng.uniform(0.5, 8, rows).round(2),
            "cost": rng.uniform(500, 9000, rows).round(1),
            "colour": rng.choice(["red", "grün", "dark, blue"], rows),
        }
    )
    risk = table["size"] + 2 * (table["colour"] == "red") + rng.normal(size=rows)
    table["outcome"] = np.where(risk > 5, "recurs", "clear")
    table.to_csv(tmp_path / "p.csv", index=False)
    rules = 'if size >= 7 then recurs\nif size <= 2 and colour == "grün" then clear\n'
    (tmp_path / "p.rules").write_text(rules, encoding="utf-8")
    return table
