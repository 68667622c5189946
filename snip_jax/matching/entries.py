"""The lines of a library of formulas. They are parsed, and never run."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from snip_jax.formula.operators import Op
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula
from snip_jax.tables.reading import decode

MAX_FORMULAS, MAX_BYTES = 100_000, 20_000_000
# A name that is neither a function's nor a part of a number such as 1e-3.
_NAME = re.compile(r"(?<![\w.])[^\W\d²³][^\W²³]*+(?!\s*\()")
_DECLARATION = re.compile(r"(.*)\(([^()]*)\)\s*")


class Entry(NamedTuple):
    """A known formula. `formula` reads a column for each of `variables`, in their order."""

    name: str
    text: str
    variables: tuple[str, ...]
    formula: Formula


def read_library(path: Path) -> str:
    """The text of a file of formulas."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes. Split the library.")
        return decode(content)
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def read_entries(lines: Iterable[object]) -> list[Entry]:
    """Lines of `FORMULA`, `NAME = FORMULA` or `NAME(VARIABLES) = FORMULA`, with # for comments.

    Every name in a formula is a variable, unless the variables are listed: then the other names
    are constants to be fitted.
    """
    entries: list[Entry] = []
    for number, line in enumerate(lines, 1):
        if text := str(line).partition("#")[0].strip():
            if len(entries) == MAX_FORMULAS:
                raise ValueError(f"There are over {MAX_FORMULAS:,} formulas: split the library.")
            try:
                entries.append(_read(text))
            except ValueError as error:
                raise ValueError(f"Line {number} of the formulas: {error}") from None
    if not entries:
        raise ValueError("There are no formulas: give one on each line, such as a*exp(-b/T).")
    return entries


def _read(line: str) -> Entry:
    cut = max(line.rfind("="), line.rfind(":"))
    head, text = line[: max(cut, 0)].strip(), line[cut + 1 :].strip()
    variables = names = [n for n in dict.fromkeys(_NAME.findall(text)) if n not in ("pi", "π")]
    if declared := _DECLARATION.fullmatch(head):
        listed = [name.strip() for name in declared[2].split(",")]
        # Any other bracket, such as a year, is a part of the name.
        if set(listed) & set(names):
            head, variables = declared[1].strip(), [name for name in names if name in listed]
    if not variables:
        raise ValueError(f"{text[:80]!r} has no variable.")
    nodes = parse(text, [*variables, *(n for n in names if n not in variables)]).nodes.copy()
    constants = (nodes["op"] == Op.VARIABLE) & (nodes["variable"] >= len(variables))
    # Each has a value of its own, or a - b would cancel.
    nodes["value"][constants] = 1 + 0.0137 * nodes["variable"][constants]
    nodes["op"][constants], nodes["free"][constants] = Op.CONSTANT, True
    nodes["variable"][constants] = 0
    return Entry(head, text, tuple(variables), Formula(nodes))
