"""Decide what each column of a training table holds. What is neither plainly numbers nor categories is refused."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mpsvm.errors import listed
from mpsvm.files.cells import NO_NUMBER, Block
from mpsvm.files.coding import Coding, not_a_number
from mpsvm.files.rows import MOST_CLASSES, check_labels

MOST_CATEGORIES = 10_000
USUAL_CATEGORIES = 1_000  # more must be asked for
SHORTEST_COUNT = 50  # a shorter run of 1, 2, 3, ... may well be measurements

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|\d{{4}}[-/]\d\d$|\d+:\d\d|.*(?:\d\W*{_MONTH}\b|\b{_MONTH}\W+\d)", re.I
)
_QUANTITY = re.compile(r"(?:\W|[A-Z]{3}\s|[A-Z]{1,2}\$|kr\.?\s?|Rs\.?\s?)*\d")
_RANK_OR_BAND = re.compile(r"\d+(?:st|nd|rd|th)\b|[\d.]+\s?(?:-|–|to)\s?[\d.]+$")
_ID_NAME = re.compile(r"(?i:(?:.*[\W_])?id|id[\W_].*|index|unnamed: 0|#)|.*[a-z](?:Id|ID)")
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?|average:?|mean:?", re.I)


@dataclass(frozen=True)
class Roles:
    """What the user has said of the columns."""

    target: str
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    per_row: dict[str, str] = field(default_factory=dict)

    @property
    def named(self) -> list[str]:
        return list(dict.fromkeys([self.target, *self.ignore, *self.text, *self.number, *self.per_row.values()]))


@dataclass
class _Column:
    """What has been seen of a column so far."""

    name: str
    is_text: bool
    is_number: bool
    texts: Counter[str] = field(default_factory=Counter)
    first_word: Block | None = None
    first_number: str = ""
    count: int = 0
    total: float = 0.0
    low: float = np.inf
    high: float = -np.inf
    is_whole: bool = True
    is_counting: bool = True

    def add(self, block: Block) -> None:
        if not self.is_text:
            self._add_numbers(block)
        if not self.count and len(self.texts) <= MOST_CATEGORIES:
            texts, codes = block.categories(self.name)
            self.texts.update(dict(zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True)))

    def _add_numbers(self, block: Block) -> None:
        values, is_word = block.numbers(self.name)
        if (numbers := values[~np.isnan(values)]).size:
            self.first_number = self.first_number or block.cell(self.name, int(np.isnan(values).argmin()))
            run = numbers if not self.count else np.append(self.high, numbers)
            self.is_counting = self.is_counting and bool((np.diff(run) == 1).all())
            self.is_whole = self.is_whole and bool((numbers == numbers.round()).all())
            self.count, self.total = self.count + len(numbers), self.total + float(numbers.sum())
            self.low, self.high = min(self.low, float(numbers.min())), max(self.high, float(numbers.max()))
        if is_word.any() and self.first_word is None:
            self.first_word = block
            if block.notations(self.name):
                raise self._stray(block, "")
        if self.first_word is not None and (self.count or self.is_number):
            beside = f" The column also has numbers, such as {self.first_number}." * bool(self.count)
            raise self._stray(self.first_word, f"{beside} {self._ways_out()}")

    def _stray(self, block: Block, otherwise: str) -> ValueError:
        return not_a_number(block, self.name, int(block.numbers(self.name)[1].argmax()), otherwise)

    def _ways_out(self) -> str:
        return f"--ignore {self.name!r} leaves it out, and --text {self.name!r} makes its values categories."

    def complaint(self) -> str | None:
        if self.count:
            is_row_number = self.is_counting and self.count >= SHORTEST_COUNT and self.low in (0, 1)
            if not self.is_number and (is_row_number or (self.is_whole and _ID_NAME.fullmatch(self.name))):
                return f"looks like an id. --ignore {self.name!r} leaves it out, and --number {self.name!r} keeps it."
            return None
        if not self.texts or not (self.is_text or self.first_word):
            return f"is empty. --ignore {self.name!r} leaves it out."
        if self.is_text:
            return f"has over {MOST_CATEGORIES:,} categories." if len(self.texts) > MOST_CATEGORIES else None
        distinct, rows = len(self.texts), self.texts.total()
        if 2 * len(dates := list(filter(_DATE.match, self.texts))) > distinct:
            return f"holds dates or times, such as {dates[0]!r}. Turn them into numbers. Or else, {self._ways_out()}"
        quantities = [text for text in self.texts if _QUANTITY.match(text) and not _RANK_OR_BAND.match(text)]
        if 2 * len(quantities) > distinct:
            return f"has units or signs, as in {quantities[0]!r}. Leave only the numbers. Or else, {self._ways_out()}"
        if distinct > min(USUAL_CATEGORIES, max(10, rows / 2)) or distinct == rows > 5:
            return f"looks like ids or free text: {distinct:,} different values in {rows:,} rows. {self._ways_out()}"
        return None

    @property
    def categories(self) -> list[str]:
        return [] if self.count else sorted(self.texts)

    @property
    def means(self) -> list[float]:
        rows = self.texts.total()
        return [self.texts[category] / rows for category in self.categories] or [self.total / self.count]


def survey(path: Path, blocks: Iterable[Block], roles: Roles) -> Coding:
    """The coding of a table, from one pass over it in bounded memory."""
    if roles.target in (*roles.ignore, *roles.number):
        raise ValueError(f"The target {roles.target!r} cannot be given to --ignore or --number.")
    columns: dict[str, _Column] = {}
    for block in blocks:
        columns = columns or {
            name: _Column(name, name == roles.target or name in roles.text, name in roles.number)
            for name in block.cells.column_names
            if name not in roles.ignore or name in roles.per_row.values()
        }
        for column in columns.values():
            column.add(block)
        if len(columns[roles.target].texts) > MOST_CLASSES:
            break
    _refuse_total(block, columns)
    if all(name in column.texts for name, column in columns.items()):  # among numbers, it has been refused as a word
        raise ValueError(f"{path} has its row of names again among the data, as joined files do. Delete the repeat.")
    labels, per_row = columns[roles.target].texts, [columns[name] for name in roles.per_row.values()]
    check_labels(path, f"the target {roles.target!r}", labels)
    features = [column for name, column in columns.items() if name not in (roles.target, *roles.per_row.values())]
    _check_features(path, features)
    for column in columns[roles.target], *features:
        if column.name not in roles.text and not column.count:
            _check_spellings(path, column.name, column.texts)
    return Coding(
        target=roles.target,
        labels=dict(sorted(labels.items())),
        categories={column.name: column.categories for column in features},
        ranges={column.name: [column.low, column.high] for column in features if column.count},
        means=[mean for column in features for mean in column.means],
        per_row=roles.per_row,
        per_row_text=[column.name for column in per_row if not column.count],
        whole=[column.name for column in features if column.count and column.is_whole],
        na=list(block.dialect.na),
        decimal=block.dialect.point,
    )


def _refuse_total(last: Block, columns: dict[str, _Column]) -> None:
    for name in last.cells.column_names:  # the mark is often in a column of ids, which is ignored
        cell = last.cell(name, -1).strip()
        if _TOTAL.fullmatch(cell) and (columns[name].texts[cell] if name in columns else _count(last, name, cell)) == 1:
            raise ValueError(f"{last.place(name, -1)}: {cell!r} marks a row of totals, which is not data. Delete it.")


def _count(block: Block, name: str, text: str) -> int:
    texts, codes = block.categories(name)
    return int(np.count_nonzero(codes == texts.index(text))) if text in texts else 0


def _check_features(path: Path, columns: list[_Column]) -> None:
    if not columns:
        raise ValueError(f"{path} has no column left to learn from, beside the target.")
    if complaints := {column.name: complaint for column in columns if (complaint := column.complaint())}:
        first, *others = complaints
        also = f" Check these too: {listed(others)}." * bool(others)
        raise ValueError(f"{path}: the column {first!r} {complaints[first]}{also}")
    with_equals = [column.name for column in columns if "=" in column.name]
    for column in (column for column in columns if not column.count):
        if clashes := [name for name in with_equals if name.startswith(f"{column.name}=")]:
            raise ValueError(f"{path}: rename {clashes[0]!r}, which reads as a category of the column {column.name!r}.")


def _check_spellings(path: Path, column: str, texts: Counter[str]) -> None:
    """Text is kept as it is written, but some of it is more often a slip."""
    if marks := [text for text in texts if text.lower() in NO_NUMBER and text not in ("-", "none", "None")]:
        message = f"{path}: in the column {column!r}, {marks[0]!r} is read as text. If it means missing, give --na."
        warnings.warn(message, stacklevel=1)
    alike: dict[Any, str] = {}
    for text in texts:
        is_number = re.fullmatch(r"[+-]?[0-9]+(\.[0-9]*)?", text)
        folded = " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())
        if (other := alike.setdefault(float(text) if is_number else folded, text)) != text:
            both = f"{path}: the column {column!r} has both {other!r} and {text!r}."
            if len(folded) > 1 and not is_number:
                raise ValueError(f"{both} Spell them alike, or give --text {column!r} to keep them apart.")
            if is_number:
                warnings.warn(f"{both} They are kept apart.", stacklevel=1)
