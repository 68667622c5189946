"""Where the table is in delimited text: its delimiter, its header, and which way it runs."""

import csv
import re
from collections import Counter
from collections.abc import Collection

from snip_jax.tables.naming import without_units
from snip_jax.tables.numerals import readings

DELIMITERS = "\t;|,"

type Row = list[str]


def split(lines: list[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """The rows, and the line on which each ends: a quoted cell can span lines."""
    if delimiter == " ":
        # NumPy and gnuplot write the header as a comment.
        lines = [" ".join(line.lstrip("#").split()) for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader]
    return [row for row, _ in rows], [end for _, end in rows]


def find_delimiter(lines: list[str]) -> str:
    """The delimiter that puts the most text in numbers; a space only if no other splits lines."""
    numbers = {}
    for delimiter in DELIMITERS:
        cells = [cell for row in split(lines, delimiter)[0] if len(row) > 1 for cell in row]
        numbers[delimiter] = [cell for cell in cells if readings(cell, with_unit=True)]
    spaced = [row for row in split(lines, " ")[0] if sum(map(bool, map(readings, row))) > 1]
    best = max(numbers, key=lambda delimiter: len(" ".join(numbers[delimiter])))
    return best if len(numbers[best]) > len(spaced) else " " if spaced else ","


def runs_sideways(rows: list[Row]) -> bool:
    """Whether each row is one quantity: its name, and then nothing but numbers."""
    rows = [cells for row in rows if (cells := [cell for cell in row if cell.strip()])]
    return len(rows) > 1 and all(
        len(row) > len(rows) and not readings(row[0]) and all(map(readings, row[1:]))
        for row in rows
    )


def find_header(rows: list[Row], expected: Collection[str]) -> int:
    """Which row names the columns, among the titles, remarks and units above the numbers."""
    # `450 nm` is a header, unless there are no plainer numbers.
    for with_unit in (False, True):
        numbers = [{i for i, cell in enumerate(row) if readings(cell, with_unit)} for row in rows]
        if counts := Counter(i for row in numbers for i in row):
            break
    else:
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
