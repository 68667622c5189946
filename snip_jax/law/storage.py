"""Laws as versioned JSON. A formula is stored as its nodes, so it comes back bit for bit."""

import json
import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from snip_jax.formula.operators import ARITY, OPERATORS, Op
from snip_jax.formula.tree import NODE, Formula
from snip_jax.law.equation import FULL_DIGITS, Constant, Equation, Verdict
from snip_jax.law.fitted import Law
from snip_jax.tables.reading import MAX_COLUMNS

FORMAT = "snip-jax law"
VERSION = 1
MAX_BYTES = 10_000_000
MAX_FRONT = 200
MAX_NODES = 300
# SymPy prints by recursion.
MAX_DEPTH = 60

_OPS = {row.name: row.op for row in OPERATORS}
# JSON has no numbers for these.
_WORDS = ("inf", "-inf", "nan")


def save_laws(laws: Sequence[Law], path: str | PathLike[str]) -> None:
    """Write each target's whole front, with the names of the columns."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "comment": [f"{law.target} = {law.rounded()}" for law in laws],
        "laws": _plain(laws),
    }
    fields = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    Path(path).write_text("{\n  " + ",\n  ".join(fields) + "\n}\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    match value:
        case Formula():
            return [[OPERATORS[op].name, *rest] for op, *rest in value.nodes.tolist()]
        case Law() | Equation() | Constant():
            return {name: _plain(getattr(value, name)) for name in value.__dataclass_fields__}
        case list() | tuple():
            return list(map(_plain, value))
        case float() if not math.isfinite(value):
            return str(value)
    return value


def load_laws(path: str | PathLike[str]) -> tuple[Law, ...]:
    """Read what `save_laws` wrote. Anything else is a ValueError."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        _require(len(content) <= MAX_BYTES, f"it is over the limit of {MAX_BYTES:,} bytes")
        document = json.loads(content)
        _require(_field(document, "format", str) == FORMAT, "it is another kind of file")
        version = _field(document, "version", int)
        _require(version == VERSION, f"its version is {version}, and this snip-jax reads {VERSION}")
        laws = tuple(map(_law, _field(document, "laws", list)))
        _require(len({law.columns for law in laws}) == 1, '"laws" must share their columns')
    except (ValueError, RecursionError, OverflowError) as error:
        cure = "Make one with `snip fit --out` or SNIPRegressor.save."
        raise ValueError(f"{path} is not a law that can be loaded: {error}. {cure}") from None
    return laws


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def _field(record: Any, key: str, *kinds: type) -> Any:
    usable = type(record) is dict and key in record and type(record[key]) in kinds
    _require(usable, f'"{key[:40]}" is missing or wrong')
    return record[key]


def _count(record: Any, key: str, least: int = 0, most: int = 2**53) -> int:
    _require(least <= _field(record, key, int) <= most, f'"{key}" must be {least} to {most}')
    return int(record[key])


def _number(value: Any, finite: bool = False) -> float:
    _require(type(value) in (float, int) or value in _WORDS, "a number is missing or wrong")
    _require(not finite or math.isfinite(float(value)), "a number is not finite")
    return float(value)


def _numbers(record: Any, *keys: str) -> list[float]:
    return [_number(_field(record, key, float, int, str)) for key in keys]


def _text(value: Any) -> str:
    """Text that can be written anywhere: no lone surrogate, and no terminal's escape code."""
    _require(type(value) is str, "a name is missing or wrong")
    _require("\x1b" not in value and value.encode() is not None, "a name holds a control code")
    return str(value)


def _name(name: str) -> str:
    _require(name.isidentifier(), "a constant's name is not an identifier")
    return name


def _law(record: Any) -> Law:
    columns = tuple(map(_text, _field(record, "columns", list)))
    _require(0 < len(columns) <= MAX_COLUMNS, f'"columns" must list 1 to {MAX_COLUMNS:,} names')
    rows, curves = _field(record, "front", list), _field(record, "alternatives", list)
    _require(0 < len(rows) <= MAX_FRONT - len(curves), f"it must have 1 to {MAX_FRONT} formulas")
    front, alternatives = (
        tuple(_equation(row, len(columns)) for row in each) for each in (rows, curves)
    )
    ranges = {}
    for name in {columns[j] for row in front for j in row.formula.variables}:
        ends = _field(_field(record, "ranges", dict), name, list)
        _require(len(ends) == 2, "a range must have two ends")
        ranges[name] = _number(ends[0], finite=True), _number(ends[1], finite=True)
    return Law(
        front,
        _count(record, "chosen", most=len(front) - 1),
        columns,
        _field(record, "named", bool),
        _text(_field(record, "target", str)),
        _count(record, "rows"),
        _count(record, "outliers"),
        ranges,
        {name: _text(unit) for name, unit in _field(record, "units", dict).items()},
        {
            _name(name): _number(value, finite=True)
            for name, value in _field(record, "given", dict).items()
        },
        alternatives,
    )


def _equation(record: Any, columns: int) -> Equation:
    formula = _formula(_field(record, "formula", list), columns)
    constants = tuple(map(_constant, _field(record, "constants", list)))
    values = [each.value for each in constants]
    _require(values == formula.constants.tolist(), '"constants" are not those of the formula')
    loss, r2, misfit = _numbers(record, "loss", "r2", "misfit")
    chi_squared = _field(record, "chi_squared", float, int, str, type(None))
    return Equation(
        formula,
        _count(record, "complexity"),
        loss,
        r2,
        _count(record, "digits", 1, FULL_DIGITS),
        constants,
        Verdict(_field(record, "verdict", str)[:40]),
        _text(_field(record, "reason", str)),
        _count(record, "spare_rows", -MAX_NODES),
        misfit,
        None if chi_squared is None else _number(chi_squared),
    )


def _constant(record: Any) -> Constant:
    name, unit = _name(_field(record, "name", str)), _field(record, "unit", str, type(None))
    value, error, low, high = _numbers(record, "value", "error", "low", "high")
    _require(error >= 0, "a constant's error is negative")
    return Constant(name, value, error, low, high, unit and _text(unit))


def _formula(nodes: list[Any], columns: int) -> Formula:
    _require(0 < len(nodes) <= MAX_NODES, f"a formula must have 1 to {MAX_NODES} nodes")
    formula = Formula(np.array([_node(node, columns) for node in nodes], NODE))
    # The evaluator checks no bounds, so the nodes must be exactly one tree.
    wanted = 1 + np.cumsum(ARITY[formula.nodes["op"]] - 1)
    _require(wanted[-1] == 0 and wanted[:-1].all(), "a formula's nodes are not one tree")
    depth = formula.fold(lambda _, operands: 1 + max(operands, default=0))
    _require(depth <= MAX_DEPTH, f"a formula is nested more than {MAX_DEPTH} deep")
    return formula


def _node(node: Any, columns: int) -> tuple[int, bool, bool, int, float]:
    match node:
        case [str(name), bool(free), bool(odd), int(column), float(value) | int(value)] if (
            name in _OPS
            and 0 <= column < columns
            and math.isfinite(value)
            and (not free or _OPS[name] in (Op.CONSTANT, Op.FACTOR))
        ):
            return _OPS[name], free, odd, column, value
    raise ValueError("a formula holds something that is not an operator, a column or a number")
