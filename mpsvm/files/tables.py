"""Read CSV, TSV, Excel and Parquet files as blocks of cells.

The header is the first row that names the columns wanted. Looking for it settles the separator and the sheet, and
passes over any title.
"""

import bz2
import codecs
import csv
import gzip
import lzma
import re
import unicodedata
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from io import TextIOWrapper
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from mpsvm.errors import listed, suggestion
from mpsvm.files.cells import Block, Dialect

BLOCK_CELLS = 1_000_000
HEAD_ROWS = 100  # the header must be among them
SEPARATORS = ",;\t|"
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = EOFError, OSError, zlib.error, lzma.LZMAError, BadZipFile, csv.Error, pa.ArrowInvalid


class Header(NamedTuple):
    row: int
    names: list[str]
    source: str  # the separator, or the sheet


def read_table(path: Path, dialect: Dialect, wanted: Sequence[str]) -> Iterator[Block]:
    """The blocks of a table that has the `wanted` columns, without its empty rows."""
    suffix = format_suffix(path)
    if suffix in (".xls", ".xlsb", ".ods", ".numbers", ".zip"):
        raise ValueError(f"{path}: {suffix} files cannot be read. Save the table as .xlsx or .csv.")
    read = {".xlsx": _excel, ".xlsm": _excel, ".parquet": _parquet, ".pq": _parquet}.get(suffix, _delimited)
    with opened(path) as file:
        yield from at_least_one(path, (block for block in read(path, file, dialect, wanted) if len(block.rows)))


def format_suffix(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked. An error in reading them names the file."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a pipe. Give a file.")
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        try:
            yield file
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not what its suffix says: {error}") from None


def at_least_one(path: Path, blocks: Iterator[Any]) -> Iterator[Any]:
    if (first := next(blocks, None)) is None:
        raise ValueError(f"{path} has no rows of data.")
    yield first
    yield from blocks


def plain_name(name: str) -> str:
    """A column's name as it looks: without padding, line breaks or invisible marks."""
    return " ".join(unicodedata.normalize("NFC", re.sub("[\ufeff\u200b]", "", name)).split())


def _delimited(path: Path, file: IO[bytes], dialect: Dialect, wanted: Sequence[str]) -> Iterator[Block]:
    with decoded(path, file, dialect.encoding) as text:
        head = list(islice(text, HEAD_ROWS))
        heads = {mark: _records(head, mark) for mark in dialect.separator or SEPARATORS}
        header = _best_header(path, heads, wanted, ", and --sep if the separator is unusual")
        dialect = replace(dialect, separator=header.source)
        text.seek(0)
        done = len(list(islice(_records(text, header.source), header.row)))
        size = 8 * BLOCK_CELLS * min(5, 1 + len(header.names) // 1000)  # each column of a block has a fixed cost
        while lines := text.readlines(size):
            columns = _split_regular(lines, header) or _split_any(path, lines, text, header, done)
            yield _block(path, dialect, header, done, columns)
            done += len(columns[0])


def _split_regular(lines: list[str], header: Header) -> list[Any] | None:
    """Arrow is several times faster than the csv module, but only for lines that are each one full row."""
    text, names = "".join(lines), list(map(str, range(len(header.names))))
    is_quote_padded = '"' in text and ' "' in text and re.search(f'(?m)(^|{re.escape(header.source)}) +"', text)
    if is_quote_padded or lines[-1].count('"') % 2 or header.source == " ":
        return None
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data := text.encode()),
            arrow_csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            arrow_csv.ParseOptions(delimiter=header.source, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if len(table) == len(lines) else None


def _split_any(path: Path, lines: list[str], rest: Iterable[str], header: Header, done: int) -> list[Any]:
    """The rows that start in `lines`. A quoted cell may go on into the `rest`."""
    reader, width = _records(chain(lines, rest), header.source, strict=True), len(header.names)
    rows: list[list[str]] = []
    try:
        while reader.line_num < len(lines):
            cells = next(reader)
            if "".join(cells[width:]).strip():
                raise _too_long(path, header, done + len(rows) + 1)
            rows.append(cells[:width] + [""] * (width - len(cells)))
    except csv.Error:
        raise ValueError(f"{path}, row {done + len(rows) + 1}: a quote is never closed, or text follows it.") from None
    return _columns(rows)


def _records(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(2**24)  # under a wrong separator, a whole line is one field
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _columns(rows: list[list[str]]) -> list[Any]:
    return [pa.chunked_array([column], pa.large_string()) for column in zip(*rows, strict=True)]


@contextmanager
def decoded(path: Path, file: IO[bytes], encoding: str) -> Iterator[TextIOWrapper]:
    try:
        yield TextIOWrapper(file, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text. Give its --encoding, which for Excel's files is cp1252 (CSV) or "
            "utf-16 (Unicode Text), or save it as CSV UTF-8."
        ) from None


def _excel(path: Path, file: IO[bytes], dialect: Dialect, wanted: Sequence[str]) -> Iterator[Block]:
    def spell(value: Any) -> str:
        if isinstance(value, float):
            return "" if np.isnan(value) else repr(value).replace(".", dialect.point)
        return str(value).upper() if isinstance(value, bool) else str(value)

    def cells(sheet: str, rows: int | None = None) -> list[list[str]]:
        frame = book.parse(sheet, header=None, nrows=rows, dtype=object, na_filter=False)
        return [list(map(spell, row)) for row in frame.to_numpy()]

    try:
        book = pd.ExcelFile(file, engine="openpyxl")
    except KeyError as error:  # some other zip file
        raise BadZipFile(*error.args) from None
    if dialect.sheet not in (None, *book.sheet_names):
        raise ValueError(f"{path} has no sheet {dialect.sheet!r}. Its sheets are {listed(book.sheet_names)}.")
    heads = {sheet: cells(sheet, HEAD_ROWS) for sheet in ([dialect.sheet] if dialect.sheet else book.sheet_names)}
    tables = [name for name, head in heads.items() if any(set(wanted) <= set(map(plain_name, row)) for row in head)]
    if len(tables) > 1:
        raise ValueError(f"{path} has the table in several sheets: {listed(tables)}. Choose one with --sheet.")
    header = _best_header(path, heads, wanted)
    if rows := cells(header.source)[header.row :]:
        yield _block(path, dialect, header, header.row, _columns(rows))


def _parquet(path: Path, file: IO[bytes], dialect: Dialect, wanted: Sequence[str]) -> Iterator[Block]:
    from pyarrow.parquet import ParquetFile

    source, done = ParquetFile(file, buffer_size=2**20, pre_buffer=False), 0
    index = (source.schema_arrow.pandas_metadata or {}).get("index_columns", [])  # row labels, unless asked for
    stored = [name for name in source.schema_arrow.names if name not in index or name in wanted]
    header = _best_header(path, {"": [stored]}, wanted)
    for batch in source.iter_batches(max(1, BLOCK_CELLS // len(stored)), columns=stored):
        yield Block(path, dialect, np.arange(len(batch)) + done + 1, pa.table(batch.columns, header.names))
        done += len(batch)


def _best_header(path: Path, heads: dict[str, Any], wanted: Sequence[str], advice: str = "") -> Header:
    needed, header, best = set(wanted), None, (-1, False)
    for candidate in _candidates(heads):
        merit = len(needed.intersection(candidate.names)), sum(map(bool, candidate.names)) > 1
        if merit > best:
            header, best = candidate, merit
        if best == (len(needed), True):
            break
    if header is None:
        raise ValueError(f"{path} is empty.")
    counts = Counter(filter(None, header.names))
    if absent := [name for name in wanted if name not in counts]:
        cure = suggestion(absent[0], counts.keys() - needed)
        cure = cure or f"It needs a row of names above the data{advice}. " * (len(absent) == len(wanted))
        raise ValueError(f"{path} has no column {listed(absent)}. {cure}Row {header.row} has {listed(counts)}.")
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{path} has more than one column named {listed(repeated)}. Rename or delete the others.")
    return header


def _candidates(heads: dict[str, Any]) -> Iterator[Header]:
    """The first row of each head, then the second, and so on."""
    for row, readings in enumerate(zip_longest(*heads.values(), fillvalue=()), start=1):
        for source, cells in zip(heads, readings, strict=True):
            if any(cells):
                yield Header(row, list(map(plain_name, cells)), source)


def _block(path: Path, dialect: Dialect, header: Header, done: int, columns: list[Any]) -> Block:
    """The named columns of the rows that are not empty."""
    rows = np.arange(len(columns[0])) + done + 1
    named, is_kept = {}, np.zeros(len(rows), bool)
    for j, (name, column) in enumerate(zip_longest(header.names, columns)):
        if name:
            named[name] = column
            is_kept = is_kept if is_kept.all() else is_kept | _is_filled(column)
        elif (is_filled := _is_filled(column)).any() and j:
            row = rows[is_filled.argmax()]
            nameless = ValueError(f"{path}: column {j + 1} has a value in row {row}, but no name in row {header.row}.")
            raise nameless if any(header.names[j:]) else _too_long(path, header, row)
        elif is_filled.any():
            warnings.warn(f"{path}: the first column has no name, so it is left out as row labels.", stacklevel=1)
    cells = pa.table(named)
    return Block(path, dialect, rows[is_kept], cells if is_kept.all() else cells.filter(is_kept))


def _is_filled(column: Any) -> np.ndarray:
    return pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() > 0


def _too_long(path: Path, header: Header, row: int) -> ValueError:
    return ValueError(
        f"{path}, row {row}, has more cells than the header in row {header.row} has names. Name every column, and "
        "put quotes around a cell that holds the separator, as a number with a comma may."
    )
