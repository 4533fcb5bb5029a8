"""The cells of a table, as numbers or as text."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, SupportsIndex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpsvm.arrays import Array

# Among numbers these mean "missing". Among text they are text: NA may be Namibia.
NO_NUMBER = ("na", "n/a", "n.a.", "nan", "<na>", "#n/a", "null", "none", "?", "-", "–", "—", ".", "\\n")
_NOTATIONS = [(".", ""), (",", ""), (".", ","), (",", "."), (".", " "), (",", " "), (".", "'")]


@dataclass(frozen=True)
class Dialect:
    """How a file was saved. `na` holds further spellings of a missing value."""

    separator: str | None = None
    decimal: str | None = None
    thousands: str = ""
    encoding: str = "utf-8"
    sheet: str | None = None
    na: tuple[str, ...] = ()
    follows_commas: bool = False  # whether the model's training file had decimal commas

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.thousands not in ("", ",", ".", " ", "'") or self.thousands == self.point:
            raise ValueError("--thousands takes a comma, a point, a space or an apostrophe, and not --decimal's mark.")
        if self.separator is not None and len(self.separator) != 1:
            raise ValueError(f"--sep takes one character, or the word tab; got {self.separator!r}.")

    @property
    def point(self) -> str:
        return self.decimal or ("," if self.thousands == "." else ".")

    @property
    def doubts_points(self) -> bool:
        """Where semicolons separate cells, or commas have marked decimals, a point often separates thousands."""
        is_hinted = self.separator == ";" or (self.follows_commas and self.separator is not None)
        return is_hinted and not (self.decimal or self.thousands)


@dataclass(frozen=True)
class Block:
    """Some rows of a table. Cells are trimmed text, unless the file has types. `rows` count as a spreadsheet's do."""

    path: Path
    dialect: Dialect
    rows: Array
    cells: pa.Table

    def __getitem__(self, part: slice) -> Self:
        return replace(self, rows=self.rows[part], cells=self.cells[part])

    def place(self, name: str, i: SupportsIndex) -> str:
        return f"{self.path}, row {self.rows[i]}, column {name!r}"

    def cell(self, name: str, i: int) -> str:
        return str(self.cells[name][int(i)].as_py())

    def categories(self, name: str) -> tuple[list[str], Array]:
        """The column's distinct texts, and each cell's index among them, or -1 where it is missing."""
        coded = self._text(name).dictionary_encode()
        texts = [unicodedata.normalize("NFC", text) for text in coded.dictionary.to_pylist()]
        places = {text: k for k, text in enumerate(dict.fromkeys(text for text in texts if text))}
        return list(places), np.array([places.get(text, -1) for text in texts], int)[coded.indices.to_numpy()]

    def numbers(self, name: str) -> tuple[Array, Array]:
        """Each cell's number or NaN, and whether it is a word: neither a number nor a sign of a missing one."""
        cells, dialect = self.cells[name], self.dialect
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            values = cells.cast(pa.float64(), safe=False).to_numpy()
            is_word = np.zeros(len(values), bool)
        else:
            point = "." if pa.types.is_decimal(cells.type) else dialect.point
            values, is_word = _parse(text := self._text(name), point, dialect.thousands)
            if dialect.doubts_points:
                self._refuse_ambiguous(name, text, values)
        if dialect.na:  # -999 may be written -999.0
            marks, _ = _parse(pa.array(dialect.na), dialect.point, dialect.thousands)
            values = np.where(np.isin(values, marks), np.nan, values)
        if (infinite := np.flatnonzero(np.isinf(values))).size:
            cell = self.cell(name, infinite[0])
            raise ValueError(
                f"{self.place(name, infinite[0])}: {cell!r} is not finite. Correct it, or give --na={cell}."
            )
        return values, is_word

    def notations(self, name: str) -> str:
        """The options, if there are any, with which the whole column would be numbers."""
        fitting = [pair for pair in _NOTATIONS if not _parse(self._text(name), *pair)[1].any()]
        plain = {point for point, thousands in fitting if not thousands}
        return " or ".join(
            f'--decimal "{point}"' + f' --thousands "{thousands}"' * bool(thousands)
            for point, thousands in fitting
            if not (thousands and point in plain)
        )

    def _text(self, name: str) -> pa.Array:
        cells = self.cells[name].combine_chunks()
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        if pa.types.is_boolean(cells.type):
            cells = pc.if_else(cells, "TRUE", "FALSE")  # as a spreadsheet has them
        if cells.type != pa.large_string() or cells.null_count:
            try:
                cells = cells.cast(pa.large_string()).fill_null("")
            except pa.ArrowException:
                raise ValueError(f"{self.path}: the column {name!r} holds {cells.type}. Use --ignore on it.") from None
        cells = pc.utf8_trim_whitespace(cells)
        return pc.if_else(pc.is_in(cells, pa.array(self.dialect.na)), "", cells) if self.dialect.na else cells

    def _refuse_ambiguous(self, name: str, text: pa.Array, values: Array) -> None:
        has_point = matches(text, r"-?[1-9]\d{0,2}\.\d{3}")
        if has_point.any() and (has_point | matches(text, r"-?\d{1,3}") | np.isnan(values)).all():
            first = int(has_point.argmax())
            raise ValueError(
                f"{self.place(name, first)}: the point in {self.cell(name, first)!r} may "
                'mark decimals or thousands. Give --decimal "." or --decimal "," --thousands ".".'
            )


def matches(text: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def _parse(text: pa.Array, point: str, thousands: str) -> tuple[Array, Array]:
    if point == ".":
        with suppress(pa.ArrowInvalid):
            text[:100].cast(pa.float64())  # a cast that fails is slow, so try a few cells first
            return text.cast(pa.float64()).to_numpy(), np.zeros(len(text), bool)
    coded = text.dictionary_encode()
    distinct = pc.utf8_lower(coded.dictionary)
    is_blank = pc.is_in(distinct, pa.array(["", *NO_NUMBER])).to_numpy(zero_copy_only=False)
    for old, new in ("−", "-"), (r"\p{Zs}", " "), ("’", "'"), ("^true$", "1"), ("^false$", "0"):
        distinct = pc.replace_substring_regex(distinct, old, new)
    mark, gap = re.escape(point), re.escape(thousands)
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}}" if thousands else r"\d+"
    is_number = matches(distinct, rf"[+-]?(?:(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:e[+-]?\d+)?|inf|infinity)")
    if thousands:
        distinct = pc.replace_substring(distinct, thousands, "")
    numbers = pc.if_else(is_number, pc.replace_substring(distinct, point, "."), "nan").cast(pa.float64()).to_numpy()
    places = coded.indices.to_numpy()
    return numbers[places], ~(is_number | is_blank)[places]
