"""Reading a table as people save it: delimited text, Excel or Parquet."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import median

import charset_normalizer
import pandas as pd

from snip_jax.tables.layout import find_delimiter, find_header, runs_sideways, split
from snip_jax.tables.naming import without_units
from snip_jax.tables.numerals import Numbers, decimal_mark, readings, to_numbers

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 10_000
# Workbooks are slow to read, at about 5 MB of their XML a second.
MAX_WORKBOOK_BYTES = 200_000_000
MAX_SHEET_CELLS = 50_000_000
# The layout and the decimal mark are judged from the start of the file.
HEAD_LINES = 300
HEAD_CHARACTERS = 1_000_000

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SUMMARY = r"\s*(grand )?(totals?|sum|mean|average)\W*"
# Before 3.1, which retires the option, pandas loses the digits after many leading zeros.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


@dataclass(frozen=True)
class Table:
    """A file's cells under their headers. The index numbers the rows as an editor shows them."""

    cells: pd.DataFrame
    decimal: str = "."
    notes: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)  # from a row beneath the header

    def column(self, name: str) -> Numbers:
        """One column's numbers, with any error bars and unit that are not in its header."""
        numbers = to_numbers(self.cells[name], self.decimal)
        return numbers._replace(unit=numbers.unit or self.units.get(name))


def read_table(
    path: Path, expected: Collection[str] = (), decimal: str | None = None, sheet: str | None = None
) -> Table:
    """Read a file. `expected` names help to tell the header from other lines above the numbers."""
    try:
        _check_size(path.stat().st_size)
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        _check_size(len(content))
        suffix = path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            return _from_parquet(content)
        if suffix in (".xlsx", ".xlsm"):
            return _from_workbook(content, expected, decimal, sheet)
        if suffix in (".xls", ".ods", ".numbers"):
            raise ValueError(f"{suffix} files are not supported. Save it as .xlsx or CSV.")
        return _from_text(decode(content), expected, decimal)
    except OSError as error:
        raise ValueError(
            f"Cannot read {path}: {error.strerror or error}. Check the path."
        ) from None
    except (csv.Error, pd.errors.ParserError, EOFError, zlib.error) as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise ValueError(f"Cannot read {path}: {cause}. Mend it, or save it again.") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def _check_size(size: int, columns: int = 0, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_BYTES):
        raise ValueError(f"unpacked, it is over the limit of {limit:,} bytes. Take fewer rows.")
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has over {MAX_COLUMNS:,} columns. Keep one column for each quantity.")


def decode(content: bytes) -> str:
    """The text of a file as spreadsheets and editors save it."""
    # The library ranks encodings by how like prose the text is, which says nothing of a table.
    matches = charset_normalizer.from_bytes(content, threshold=100, cp_isolation=ENCODINGS)
    if not matches:
        raise ValueError("it is not text in UTF-8, UTF-16 or cp1252. Save it as CSV in UTF-8.")
    return str(min(matches, key=lambda match: ENCODINGS.index(match.encoding)))


def _from_parquet(content: bytes) -> Table:
    from pyarrow import ArrowException, parquet

    try:
        shape = parquet.read_metadata(io.BytesIO(content))
        _check_size(8 * shape.num_rows * shape.num_columns, shape.num_columns)
        cells = pd.read_parquet(io.BytesIO(content))
    except (ArrowException, OSError):
        raise ValueError("it is damaged, or is not Parquet. Save it again.") from None
    cells = cells.reset_index(drop=not any(cells.index.names))
    cells.index += 1
    return Table(cells.set_axis(_names(list(map(str, cells.columns))), axis=1))


def _from_workbook(
    content: bytes, expected: Collection[str], decimal: str | None, sheet: str | None
) -> Table:
    """The named sheet, or else the first that holds a table with the expected columns."""
    wanted = {without_units(name).casefold() for name in expected}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(sum(part.file_size for part in archive.filelist), limit=MAX_WORKBOOK_BYTES)
        with pd.ExcelFile(io.BytesIO(content), engine="openpyxl") as workbook:
            sheets = workbook.sheet_names
            if sheet and sheet not in sheets:
                raise ValueError(f"it has no sheet {sheet!r}. Give --sheet one of {sheets}.")

            def read(name: str) -> Table:
                notes = [f"Read the sheet {name!r}; --sheet chooses among {sheets}."]
                notes *= len(sheets) > 1
                try:
                    table = _from_sheet(workbook, name, expected, decimal)
                except ValueError as error:
                    raise ValueError(" ".join([str(error), *notes])) from None
                return replace(table, notes=(*notes, *table.notes))

            for name in sheets if len(sheets) > 1 and not sheet else ():
                with suppress(ValueError):
                    table = read(name)
                    if not wanted or wanted & {without_units(c).casefold() for c in table.cells}:
                        return table
            return read(sheet or sheets[0])
    except (zipfile.BadZipFile, KeyError, SyntaxError, OSError):
        raise ValueError("it is damaged, or is not a workbook. Save it again.") from None


def _from_sheet(
    workbook: pd.ExcelFile, sheet: str, expected: Collection[str], decimal: str | None
) -> Table:
    # One stray cell far from the rest would make a grid of billions.
    page = workbook.book[sheet]
    if (page.max_row or 0) * (page.max_column or 0) > MAX_SHEET_CELLS:
        raise ValueError(f"it spans over {MAX_SHEET_CELLS:,} cells. Clear those beyond the table.")
    grid = pd.read_excel(workbook, sheet, header=None, dtype=object)
    # Only numbers that were typed as text have a decimal mark of their own.
    typed = (cell for cell in grid.head(HEAD_LINES).to_numpy().flat if isinstance(cell, str))
    if (decimal := decimal or decimal_mark(typed, "\t")) != ".":
        grid = grid.map(
            lambda c: repr(c).replace(".", decimal) if isinstance(c, float) else c, "ignore"
        )
    return _from_text(_as_text(grid), expected, decimal)


def _as_text(grid: pd.DataFrame) -> str:
    return grid.to_csv(sep="\t", header=False, index=False)


def _from_text(text: str, expected: Collection[str], decimal: str | None) -> Table:
    lines = list(islice(io.StringIO(text[:HEAD_CHARACTERS], newline=""), HEAD_LINES))
    delimiter = find_delimiter(lines)
    rows, ends = split(lines, delimiter)
    if len(lines) < HEAD_LINES and len(text) < HEAD_CHARACTERS and runs_sideways(rows):
        turned = pd.DataFrame([row for row in rows if any(row)]).T
        decimal = decimal or decimal_mark((cell for row in rows for cell in row), delimiter)
        table = _from_text(_as_text(turned), expected, decimal)
        return replace(table, notes=("Read each line as a column.", *table.notes))
    header = find_header(rows, expected)
    names, body = rows[header], rows[header + 1 :]
    width = max(map(len, [names, *body]))
    _check_size(0, width)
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
    return _with_units(_without_summaries(cells, decimal))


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


def _with_units(table: Table) -> Table:
    """Take a first row that holds words, and no number, for the columns' units."""
    if len(table.cells) < 2 or any(map(_is_measurement, table.cells.iloc[0].dropna())):
        return table
    units = {
        name: re.sub(r"^[(\[](.*)[)\]]$", r"\1", str(cell).strip())
        for name, cell in table.cells.iloc[0].dropna().items()
    }
    note = f"Read row {table.cells.index[0]} as the columns' units."
    return Table(table.cells.iloc[1:], table.decimal, (*table.notes, note), units)


def _is_measurement(cell: object) -> bool:
    return bool(readings(str(cell), with_unit=True))
