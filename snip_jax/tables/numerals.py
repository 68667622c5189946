"""Numbers as people type them: decimal commas, grouped thousands and typographic minus signs."""

import re
from collections.abc import Iterable

import pandas as pd

_SPACES = "'’ \u00a0\u2009\u202f"
_GROUPING = {".": f",{_SPACES}", ",": f".{_SPACES}"}
_PATTERNS = {
    decimal: (
        rf"[-+−–]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+)(?:[{decimal}][0-9]*)?"
        rf"|[{decimal}][0-9]+)(?:[eE][-+−–]?[0-9]+)?"
    )
    for decimal, marks in _GROUPING.items()
}
DECIMAL_MARKS = tuple(_PATTERNS)


def readings(cell: str) -> list[str]:
    """The decimal marks under which the cell is a number."""
    return [mark for mark, pattern in _PATTERNS.items() if re.fullmatch(pattern, cell.strip())]


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """The mark that the cells use. If they leave it open whether 1,234 is over a thousand, ask."""
    votes = dict.fromkeys(DECIMAL_MARKS, 0)
    # Semicolons are what spreadsheets write where a point groups thousands.
    doubtful_marks = {",", "."} if delimiter == ";" else {","}
    doubtful = None
    for cell in cells:
        marks = readings(cell)
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and doubtful_marks & set(cell):
            doubtful = doubtful or cell
    if doubtful and not any(votes.values()):
        raise ValueError(
            f"{doubtful.strip()!r} could hold decimals or thousands. "
            "Give the decimal mark as --decimal . or --decimal ,"
        )
    return max(votes, key=votes.__getitem__)


def to_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """The cells as floats, and NaN for each that is not a number."""
    if column.dtype.kind in "iuf":
        return column.astype(float)
    cells = column.astype("string").str.strip()
    cells = cells[cells.str.fullmatch(_PATTERNS[decimal]).fillna(False)]
    plain = cells.str.replace(f"[{_GROUPING[decimal]}]", "", regex=True).str.replace(decimal, ".")
    return plain.str.replace("[−–]", "-", regex=True).astype(float).reindex(column.index)
