"""Reading a table as people save it: delimited text, Excel or Parquet."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median

import charset_normalizer
import pandas as pd

from snip_jax.tables.naming import without_units
from snip_jax.tables.numerals import decimal_mark, readings, to_numbers

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 10_000
# The layout and the decimal mark are judged from the start of the file.
HEAD_LINES = 300
HEAD_CHARACTERS = 1_000_000

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = "\t;|,"
_SUMMARY = r"\s*(grand )?(totals?|sum|mean|average)\W*"
# Before 3.1, which retires the option, pandas loses the digits after many leading zeros.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS = {"float_precision": "round_trip"} if _OLD_PANDAS else {}

type Row = list[str]


@dataclass(frozen=True)
class Table:
    """A file's cells under their headers. The index numbers the rows as an editor shows them."""

    cells: pd.DataFrame
    decimal: str = "."
    notes: tuple[str, ...] = ()

    def numbers(self, column: str) -> pd.Series:
        """One column as floats, with NaN for each cell that is not a number."""
        return to_numbers(self.cells[column], self.decimal)


def read_table(
    path: Path, expected: Collection[str] = (), decimal: str | None = None, sheet: str | None = None
) -> Table:
    """Read a file. `expected` names help to tell the header from other lines above the numbers."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes. Take fewer rows.")
        suffix = path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            return _from_parquet(content)
        if suffix in (".xlsx", ".xlsm"):
            return _from_workbook(content, expected, decimal, sheet)
        if suffix in (".xls", ".ods", ".numbers"):
            raise ValueError(f"{suffix} files are not supported. Save it as .xlsx or CSV.")
        return _from_text(_decode(content), expected, decimal)
    except OSError as error:
        raise ValueError(
            f"Cannot read {path}: {error.strerror or error}. Check the path."
        ) from None
    except (csv.Error, pd.errors.ParserError, EOFError, zlib.error) as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise ValueError(f"Cannot read {path}: {cause}. Mend it, or save it again.") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def _decode(content: bytes) -> str:
    # The library ranks encodings by how like prose the text is, which says nothing of a table.
    matches = charset_normalizer.from_bytes(content, threshold=100, cp_isolation=ENCODINGS)
    if not matches:
        raise ValueError("it is not text in UTF-8, UTF-16 or cp1252. Save it as CSV in UTF-8.")
    return str(min(matches, key=lambda match: ENCODINGS.index(match.encoding)))


def _from_parquet(content: bytes) -> Table:
    try:
        cells = pd.read_parquet(io.BytesIO(content))
    except (ValueError, OSError):
        raise ValueError("it is damaged, or is not Parquet. Save it again.") from None
    cells = cells.reset_index(drop=not any(cells.index.names))
    cells.index += 1
    return Table(cells.set_axis(_names(list(map(str, cells.columns))), axis=1))


def _from_workbook(
    content: bytes, expected: Collection[str], decimal: str | None, sheet: str | None
) -> Table:
    try:
        with pd.ExcelFile(io.BytesIO(content), engine="openpyxl") as workbook:
            sheets = workbook.sheet_names
            sheet = sheet or sheets[0]
            if sheet not in sheets:
                raise ValueError(f"it has no sheet {sheet!r}. Give --sheet one of {sheets}.")
            grid = pd.read_excel(workbook, sheet, header=None, dtype=object)
    except (zipfile.BadZipFile, KeyError, SyntaxError, OSError):
        raise ValueError("it is damaged, or is not a workbook. Save it again.") from None
    notes = [f"Read the sheet {sheet!r}; --sheet chooses among {sheets}."] * (len(sheets) > 1)
    try:
        table = _from_text(grid.to_csv(sep="\t", header=False, index=False), expected, decimal)
    except ValueError as error:
        raise ValueError(" ".join([str(error), *notes])) from None
    return Table(table.cells, table.decimal, (*notes, *table.notes))


def _from_text(text: str, expected: Collection[str], decimal: str | None) -> Table:
    lines = list(islice(io.StringIO(text[:HEAD_CHARACTERS], newline=""), HEAD_LINES))
    delimiter = _delimiter(lines)
    rows, ends = _split(lines, delimiter)
    header = _header(rows, expected)
    names, body = rows[header], rows[header + 1 :]
    width = max(map(len, [names, *body]))
    if width > MAX_COLUMNS:
        raise ValueError(f"it has over {MAX_COLUMNS:,} columns. Keep one column for each quantity.")
    if delimiter == " " and len(names) != median(len(row) for row in body if row):
        raise ValueError("its header and its rows differ in length. Separate columns by commas.")
    decimal = decimal or decimal_mark((cell for row in body for cell in row), delimiter)
    # Blank lines stand for those above the numbers, so that pandas counts lines as the file does.
    above = ends[header]
    cells = pd.read_csv(
        io.BytesIO(b"\n" * above + text[sum(map(len, lines[:above])) :].encode()),
        sep=r"\s+" if delimiter == " " else delimiter,
        names=range(width),
        decimal=decimal,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        **_EXACT_FLOATS,
    )
    cells = cells.set_axis(range(1, len(cells) + 1)).dropna(how="all")
    beyond = cells.iloc[:, len(names) :].dropna(how="all")
    if len(beyond):
        line = beyond.index[0]
        raise ValueError(f"line {line} has more cells than the header. Give each column a name.")
    cells = cells.iloc[:, : len(names)].set_axis(_names(names), axis=1)
    # Spreadsheets pad rows with columns that have neither a name nor a value.
    cells = cells.loc[:, cells.notna().any() | (pd.Index(names).str.strip() != "")]
    return _without_summaries(cells, decimal)


def _split(lines: list[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """The rows, and the line on which each ends: a quoted cell can span lines."""
    if delimiter == " ":
        # NumPy and gnuplot write the header as a comment.
        lines = [" ".join(line.lstrip("#").split()) for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader]
    return [row for row, _ in rows], [end for _, end in rows]


def _delimiter(lines: list[str]) -> str:
    """The delimiter that leaves the most numbers; a space only if no other splits the lines."""
    scores = {}
    for delimiter in DELIMITERS:
        rows = [row for row in _split(lines, delimiter)[0] if row]
        scores[delimiter] = sum(
            bool(readings(cell)) for row in rows if len(row) > 1 for cell in row
        )
    spaced = [row for row in _split(lines, " ")[0] if sum(map(bool, map(readings, row))) > 1]
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > len(spaced) else " " if spaced else ","


def _header(rows: list[Row], expected: Collection[str]) -> int:
    """Which row names the columns, among the titles, remarks and units above the numbers."""
    numbers = [{i for i, cell in enumerate(row) if readings(cell)} for row in rows]
    counts = Counter(i for row in numbers for i in row)
    if not counts:
        raise ValueError("it holds no numbers. It needs a header, then a row for each measurement.")
    numeric = {i for i, count in counts.items() if 2 * count > max(counts.values())}
    first = max(range(len(rows)), key=lambda i: 2 * len(numbers[i] & numeric) > len(numeric))
    wanted = {without_units(name).casefold() for name in expected}

    def rank(index: int) -> tuple[bool, int, int]:
        row = [cell.strip() for cell in rows[index]]
        words = {cell for i, cell in enumerate(row) if i in numeric and i not in numbers[index]}
        names = sum(not re.fullmatch(r"\(.*\)|\[.*\]|\W*", word) for word in words)
        return any(without_units(cell).casefold() in wanted for cell in row), names, index

    header = max(range(first), key=rank, default=None)
    if header is None or not any(rank(header)[:2]):
        raise ValueError("it has no header. Add a first line that names the columns.")
    return header


def _names(headers: Sequence[str]) -> list[str]:
    printable = ("".join(c if c.isprintable() else " " for c in header) for header in headers)
    names = [" ".join(name.split()) or f"column {i + 1}" for i, name in enumerate(printable)]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"{count} columns are named {name!r}. Give each its own name.")
    return names


def _without_summaries(cells: pd.DataFrame, decimal: str) -> Table:
    """Drop closing rows labelled Total or Mean, which would pass for measurements."""
    notes: list[str] = []
    labels = cells.select_dtypes(exclude="number")
    while len(cells):
        row = cells.index[-1]
        words = [cell for cell in labels.loc[row] if re.fullmatch(_SUMMARY, str(cell), re.I)]
        # A word that labels other rows too is a category, not a summary.
        if not words or (labels == words[0]).any(axis=1).sum() > 1:
            break
        notes.append(f"Left out row {row}, which is labelled {words[0]!r}.")
        cells = cells.iloc[:-1]
    return Table(cells, decimal, tuple(notes))
