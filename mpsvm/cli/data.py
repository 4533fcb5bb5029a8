"""The data that the options name, as rows for an estimator."""

import codecs
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mpsvm.capacity import require_memory
from mpsvm.cli.options import Problem, Reading, pairs
from mpsvm.cli.terminal import progress
from mpsvm.files.cells import Dialect
from mpsvm.files.coding import Coding
from mpsvm.files.libsvm import SparseCoding, read_libsvm, survey_libsvm
from mpsvm.files.rows import Rows, classes_of, targets
from mpsvm.files.survey import Roles, survey
from mpsvm.files.tables import format_suffix, plain_name, read_table

BLOCKS_HELD = 8  # a longer file is read twice
WORKING_COPIES = 3  # the features in parts, joined, and standardised
TABLE_SUFFIXES = ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq"

AnyCoding = Coding | SparseCoding


class TrainingData:
    """A training file, surveyed. If it is long, its rows are read again when they are needed."""

    def __init__(self, problem: Problem, reading: Reading) -> None:
        self.problem, self.reading, self.roles = problem, reading, _roles(problem)
        self.counts: Counter[str] = Counter()  # of the labels in the rows given out
        self._held: list[Any] | None = []
        blocks = self._holding(self._read("Reading"))
        self.coding: AnyCoding = (
            survey(problem.data, blocks, self.roles) if self.roles else survey_libsvm(problem.data, blocks)
        )
        self.classes = classes_of(list(self.coding.labels))

    @property
    def is_long(self) -> bool:
        return self._held is None

    def parts(self) -> Iterator[Rows]:
        """The rows to learn from, once. With --missing fill, their gaps are still there."""
        blocks = self._read("Fitting") if self._held is None else _emptying(self._held)
        dropped = 0
        for rows in (rows for block in blocks for rows in self.coding.rows(block, self.reading.missing, True)):
            kept = rows[(rows.labels != "") & (rows.is_complete | (self.reading.missing == "fill"))]
            dropped += len(rows) - len(kept)
            self.counts += Counter(kept.labels.value_counts().to_dict())
            if len(kept):
                yield kept
        if not self.counts:
            raise ValueError(f"Every row of {self.problem.data} has a missing value. Use --ignore, or --missing fill.")
        if dropped:
            warnings.warn(f"Rows left out for a missing value: {dropped:,}.", stacklevel=1)

    def whole(self) -> Rows:
        way_out = "'mpsvm fit --model proximal' streams it, if it has no kernel, rules or grid."
        require_memory(WORKING_COPIES * self.coding.size, f"Holding {self.problem.data}", way_out)
        return Rows.joined(list(self.parts()))

    def arguments(self, rows: Rows, coding: AnyCoding) -> tuple[Any, Any, dict[str, Any]]:
        """X, y and the keywords of `fit`."""
        keywords = dict(rows.per_row)
        if self.problem.unlabeled:
            blocks = blocks_like(coding, self.problem.unlabeled, self.reading)
            more = Rows.joined([part for block in blocks for part in coding.rows(block, self.reading.missing, False)])
            keywords["X_unlabeled"] = coding.filled(more[more.is_complete | (self.reading.missing == "fill")])
        return coding.filled(rows), targets(rows, self.classes), keywords

    def described(self) -> tuple[str, dict[str, Any]]:
        counts = {label: self.counts[label] for label in sorted(self.counts, key=self.classes.__getitem__)}
        record = {"file": str(self.problem.data), "rows": self.counts.total(), "labels": counts}
        classes = ", ".join(f"{label} ({count:,})" for label, count in counts.items())
        text = f"Data: {self.problem.data}, {self.counts.total():,} rows. Classes: {classes}."
        if isinstance(self.coding, SparseCoding):
            return f"{text} x0 is the file's index {self.coding.first_index}.", record
        words = [name for name, categories in self.coding.categories.items() if categories]
        return text + f"\nText columns: {', '.join(words)}." * bool(words), record | {"text_columns": words}

    def _read(self, doing: str) -> Iterable[Any]:
        path = self.problem.data
        blocks = read_table(path, dialect_of(self.reading), self.roles.named) if self.roles else read_libsvm(path)
        return progress(blocks, f"{doing} {path.name}", "blocks")

    def _holding(self, blocks: Iterable[Any]) -> Iterator[Any]:
        for block in blocks:
            if self._held is not None:
                self._held.append(block)
                if len(self._held) > BLOCKS_HELD:
                    self._held = None
            yield block


def _emptying(items: list[Any]) -> Iterator[Any]:
    """Each item is freed once it has been used."""
    while items:
        yield items.pop(0)


def _roles(problem: Problem) -> Roles | None:
    """None for a LIBSVM file."""
    if problem.target is None:
        if format_suffix(problem.data) in TABLE_SUFFIXES or problem.ignore or problem.text or problem.per_row:
            raise ValueError(f"Give --target COLUMN, to say which column of {problem.data} holds the labels.")
        return None
    if format_suffix(problem.data) in (".libsvm", ".svm", ".svmlight"):
        raise ValueError("Each line of a LIBSVM file starts with its label, so leave --target out.")
    per_row = pairs(problem.per_row, "--per-row", "--per-row sample_weight=count")
    ignore, text, number = (
        tuple(map(plain_name, names or ())) for names in (problem.ignore, problem.text, problem.number)
    )
    return Roles(plain_name(problem.target), ignore, text, number, {k: plain_name(v) for k, v in per_row.items()})


def dialect_of(reading: Reading) -> Dialect:
    try:
        codecs.lookup(reading.encoding)
    except LookupError:
        raise ValueError(f"--encoding {reading.encoding} is not known. Try utf-8, cp1252 or utf-16.") from None
    separator = "\t" if reading.sep in ("tab", "\\t") else reading.sep
    return Dialect(
        separator, reading.decimal, reading.thousands, reading.encoding, reading.sheet, (*(reading.na or ()),)
    )


def blocks_like(coding: AnyCoding, path: Path, reading: Reading, also: Sequence[str] = ()) -> Iterator[Any]:
    """The blocks of a file that has the training file's columns, and `also` others."""
    if isinstance(coding, Coding):
        dialect = dialect_of(reading)  # a mark such as -999 that was missing in training must not become a number
        dialect = replace(dialect, na=(*coding.na, *dialect.na), follows_commas=coding.decimal == ",")
        return read_table(path, dialect, [*coding.categories, *also])
    if also or format_suffix(path) in TABLE_SUFFIXES:
        raise ValueError("The model was fitted on a LIBSVM file, so it needs another, and has no columns to --keep.")
    return read_libsvm(path)
