"""Numbers as people type them: decimal commas, grouped thousands, `1.5×10^3`, `9.8 ± 0.1 m/s`."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

# No number is longer, and patterns are slow on long text.
MAX_CELL = 100

_SPACES = "'’ \u00a0\u2009\u202f"
_GROUPING = {".": f",{_SPACES}", ",": f".{_SPACES}"}
_NUMBERS = {
    decimal: (
        rf"[-+]?(?:(?:[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+|[0-9]+)(?:[{decimal}][0-9]*)?"
        rf"|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for decimal, marks in _GROUPING.items()
}
_CELLS = {
    decimal: re.compile(
        rf"(?P<currency>[$€£¥])? ?(?P<value>{number})"
        rf"(?: ?(?:±|\+/?-) ?(?P<error>{number})|\((?P<last>[0-9]{{1,2}})\))?"
        r" ?(?P<unit>(?:[^\W\d_]|[%°$€£¥]|1/)\S{0,20})?"
    )
    for decimal, number in _NUMBERS.items()
}
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("[−–]", "-"),
        (r" ?[x×*·] ?10\^([-+]?[0-9]+)", r"e\1"),
        (r"(?<=[0-9])[dD]([-+][0-9]+)$", r"e\1"),  # Fortran's doubles
        (r"^\(([0-9.,]+)\)$", r"-\1"),  # as accountants write them
        (r"^([0-9.,]+)-$", r"-\1"),
    ]
]
DECIMAL_MARKS = tuple(_NUMBERS)


class Numbers(NamedTuple):
    """A column: NaN where a cell has no number or error bar. `unit` is typed in its cells."""

    values: pd.Series
    errors: pd.Series | None = None
    unit: str | None = None


def _respelled(cell: str) -> str:
    if len(cell) > MAX_CELL:
        return ""
    cell = unicodedata.normalize("NFKC", re.sub("(?<=10)(?=[⁻⁺⁰¹²³⁴-⁹])", "^", cell)).strip()
    for pattern, replacement in _RESPELLINGS:
        cell = pattern.sub(replacement, cell)
    return cell


def readings(cell: str, with_unit: bool = False) -> list[str]:
    """The decimal marks under which the cell is a number, which a unit may follow if allowed."""
    cell = _respelled(cell)
    matches = {mark: pattern.fullmatch(cell) for mark, pattern in _CELLS.items()}
    return [mark for mark, match in matches.items() if match and (with_unit or not match["unit"])]


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """The mark that the cells use. If they leave it open whether 1,234 is over a thousand, ask."""
    votes = dict.fromkeys(DECIMAL_MARKS, 0)
    # Semicolons are what spreadsheets write where a point groups thousands.
    doubtful_marks = {",", "."} if delimiter == ";" else {","}
    doubtful = None
    for cell in cells:
        marks = readings(cell, with_unit=True)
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


def to_numbers(column: pd.Series, decimal: str) -> Numbers:
    """A column's cells as floats. A unit counts only if most of the cells have that same one."""
    if column.dtype.kind in "iuf":
        return Numbers(column.astype(float))

    def floats(text: pd.Series) -> pd.Series:
        plain = text.str.replace(f"[{_GROUPING[decimal]}]", "", regex=True)
        return plain.str.replace(decimal, ".").astype(float)

    cells = column.astype("string").str.strip().dropna()
    is_plain = cells.str.fullmatch(_NUMBERS[decimal])
    values, others = floats(cells[is_plain]), cells[~is_plain]
    # The other spellings are slow to read, which a long column of words or dates is spared.
    if not any(readings(cell, with_unit=True) for cell in others.iloc[:1000]):
        return Numbers(values.reindex(column.index))

    parts = others.map(_respelled).astype("string").str.extract(f"^{_CELLS[decimal].pattern}$")
    parts = parts.dropna(subset="value")
    units = parts["unit"].fillna(parts["currency"])
    unit = units.dropna().iloc[0] if units.nunique() == 1 else None
    if unit is None or 2 * units.count() <= len(cells):
        parts, unit = parts[units.isna()], None
    values = pd.concat([values, floats(parts["value"])])
    # In 6.674(15) the error is in the last digits.
    decimals = parts["value"].str.extract(rf"^[^eE{decimal}]*[{decimal}]?([0-9]*)$")[0].str.len()
    errors = floats(parts["error"]).fillna(floats(parts["last"]) / 10.0 ** decimals.astype(float))
    return Numbers(
        values.reindex(column.index), errors.reindex(column.index) if errors.count() else None, unit
    )
