"""A table of results, as plain text, Markdown, CSV and LaTeX."""

import re
import textwrap
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

# pandas leaves these alone, but LaTeX's default font has other signs in place of the first three, and `\\` at the end
# of a row takes a following `[` or `*` for its own.
LATEX_SIGNS = str.maketrans({"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"})


class Table:
    """`rows` is {row's key: {column: value}}, and `keys` names the parts of a key.

    A column's fractions are written by its entry in `formats`, or else with `decimals`. The CSV file has every digit.
    """

    def __init__(
        self, rows: dict, keys: list[str], caption: str, decimals: int = 1, formats: dict[str, str] | None = None
    ) -> None:
        index = pd.Index(list(rows)).set_names(keys)
        self.frame = pd.DataFrame(list(rows.values()), index, dtype=object)  # so that counts stay whole beside gaps
        self.caption = caption
        self.formats = dict.fromkeys([*keys, *self.frame], f".{decimals}f") | (formats or {})

    def __str__(self) -> str:
        cells = self._cells().set_index(self.frame.index.names)
        return f"{textwrap.fill(self.caption, 110)}\n\n{cells.to_string()}"

    def markdown(self) -> str:
        cells, keys = self._cells().map(_markdown).rename(columns=_markdown), self.frame.index.nlevels
        sides = ["left"] * keys + ["right"] * self.frame.shape[1]
        return f"{_markdown(self.caption)}\n\n{cells.to_markdown(index=False, disable_numparse=True, colalign=sides)}\n"

    def latex(self) -> str:
        """For a document that uses the package booktabs."""
        cells = self._cells().map(_latex).rename(columns=_latex)
        sides = "l" * self.frame.index.nlevels + "r" * self.frame.shape[1]
        return cells.style.hide().to_latex(column_format=sides, hrules=True, caption=_latex(self.caption))

    def save(self, stem: Path) -> None:
        texts = {".md": self.markdown(), ".tex": self.latex(), ".csv": self.frame.to_csv(lineterminator="\n")}
        for suffix, text in texts.items():
            stem.with_suffix(suffix).write_text(text, encoding="utf-8")

    def _cells(self) -> pd.DataFrame:
        columns = self.frame.reset_index().items()
        return pd.DataFrame({name: [_cell(value, self.formats[name]) for value in values] for name, values in columns})


def _cell(value: Any, fraction_format: str) -> str:
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) else format(value, "," if isinstance(value, Integral) else fraction_format)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", text).replace("&", "&amp;").replace("<", "&lt;")


def _latex(text: str) -> str:
    cell = pd.DataFrame([[text]]).style.hide().hide(axis="columns").format(escape="latex")
    return cell.to_string().rstrip("\n").translate(LATEX_SIGNS)
