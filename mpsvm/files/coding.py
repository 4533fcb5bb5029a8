"""How a table's columns become features. A saved model keeps this, so that new rows are coded alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from mpsvm.arrays import Array
from mpsvm.errors import listed, suggestion
from mpsvm.files import tables
from mpsvm.files.cells import Block
from mpsvm.files.rows import Rows, as_labels
from mpsvm.knowledge.parser import Indicator

Missing = Literal["error", "drop", "fill"]


@dataclass(frozen=True)
class Coding:
    """A number column is one feature, and a text column has a 0/1 feature for each of its categories."""

    target: str
    labels: dict[str, int]  # each one's count
    categories: dict[str, list[str]]  # of every column in order, and empty for numbers
    ranges: dict[str, list[float]]  # of the number columns
    means: list[float]  # of the features; a category's is its share of the rows
    per_row: dict[str, str] = field(default_factory=dict)  # keywords of fit, and their columns
    per_row_text: list[str] = field(default_factory=list)  # which of those columns are text
    whole: list[str] = field(default_factory=list)  # the number columns that hold only whole numbers
    na: list[str] = field(default_factory=list)  # the training file's own spellings of a missing value
    decimal: str = "."  # and its decimal mark

    def is_whole(self, feature: str) -> bool:
        return feature in self.whole

    @property
    def features(self) -> list[str]:
        return [
            feature
            for name, categories in self.categories.items()
            for feature in [str(Indicator.of(name, category)) for category in categories] or [name]
        ]

    @property
    def width(self) -> int:
        return len(self.features)

    @property
    def size(self) -> int:
        """How many numbers the training rows take."""
        return sum(self.labels.values()) * self.width

    def rows(self, block: Block, missing: Missing, training: bool) -> Iterator[Rows]:
        """The block in parts of bounded size. Unless `missing` is "error", gaps are left as NaN or empty labels."""
        features = pd.Index(self.features, dtype=object)
        step = max(1, 4 * tables.BLOCK_CELLS // len(features))
        for start in range(0, len(block.rows), step):
            part = block[start : start + step]
            values = {name: _coded(part, name, categories, missing) for name, categories in self.categories.items()}
            has_target = self.target in part.cells.column_names
            texts, codes = part.categories(self.target) if has_target else ([], np.full(len(part.rows), -1))
            if missing == "error":
                gaps = {name: np.isnan(columns[0]) for name, columns in values.items()}
                _refuse_gaps(part, gaps | ({self.target: codes < 0} if training else {}))
            per_row = {key: self._per_row(part, name) for key, name in self.per_row.items() if training}
            X = pd.DataFrame(np.concatenate(list(values.values())).T, columns=features, copy=False)
            yield Rows(X, as_labels(texts, codes), per_row)

    def filled(self, rows: Rows) -> pd.DataFrame:
        if rows.is_complete.all():
            return rows.X
        if not self.means:
            raise ValueError("--missing fill needs the training means, which only 'mpsvm fit' saves.")
        values = rows.X.to_numpy()
        return pd.DataFrame(np.where(np.isnan(values), self.means, values), columns=rows.X.columns, copy=False)

    def measured_on(self, rows: Rows) -> Self:
        """With the means and ranges of these rows alone."""
        numbers = rows.X[list(self.ranges)]
        ranges = np.column_stack([numbers.min().fillna(0), numbers.max().fillna(0)]).tolist()
        return replace(self, means=rows.X.mean().fillna(0).tolist(), ranges=dict(zip(self.ranges, ranges, strict=True)))

    def _per_row(self, block: Block, name: str) -> Array:
        values: Any
        if name in self.per_row_text:
            texts, codes = block.categories(name)
            values, is_gap = np.array([*texts, ""])[codes], codes < 0
        else:
            is_gap = np.isnan(values := block.numbers(name)[0])
        if is_gap.any():
            raise ValueError(f"{block.place(name, is_gap.argmax())}: --per-row needs a value in every row.")
        return values


def _coded(block: Block, name: str, categories: list[str], missing: Missing) -> Array:
    """A row for each of the column's features."""
    if not categories:
        values, is_word = block.numbers(name)
        if is_word.any():
            raise not_a_number(block, name, int(is_word.argmax()))
        return values[None]
    texts, codes = block.categories(name)
    places = {category: k for k, category in enumerate(categories)}
    known = np.array([*(places.get(text, -1) for text in texts), -1])[codes]
    if missing == "error" and (unseen := np.flatnonzero((known < 0) & (codes >= 0))).size:
        text = texts[codes[unseen[0]]]
        raise ValueError(
            f"{block.place(name, unseen[0])}: the model has not seen the category {text!r}, only "
            f"{listed(categories)}. {suggestion(text, categories)}Correct it, or count it as "
            "missing with --missing fill or --missing drop."
        )
    return np.where(known < 0, np.nan, known == np.arange(len(categories))[:, None])


def not_a_number(block: Block, name: str, i: int, otherwise: str = "") -> ValueError:
    cell, options = block.cell(name, i), block.notations(name)
    advice = f"Give {options}" if options else f"Correct it, or give --na {cell[:60]!r} if it means missing"
    return ValueError(f"{block.place(name, i)}: {cell[:60]!r} is not a number. {advice}.{otherwise}")


def _refuse_gaps(block: Block, gaps: dict[str, Array], shown: int = 5) -> None:
    places = sorted((i, name) for name, is_gap in gaps.items() for i in np.flatnonzero(is_gap)[: shown + 1])
    if places:
        where = "; ".join(f"row {block.rows[i]}, column {name!r}" for i, name in places[:shown])
        raise ValueError(
            f"{block.path} has missing values: {where}{'; and more' * (len(places) > shown)}. "
            "Give --missing drop to leave those rows out, or --missing fill to use each column's mean."
        )
