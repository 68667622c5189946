"""A law as versioned JSON. A formula is stored as its nodes, so it comes back bit for bit."""

import json
import math
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from snip_jax.formula.operators import ARITY, OPERATORS
from snip_jax.formula.tree import NODE, Formula
from snip_jax.law.fitted import FULL_DIGITS, Equation, Law

FORMAT = "snip-jax law"
VERSION = 1
MAX_BYTES = 10_000_000
MAX_NODES = 300

_OPS = {row.name: row.op for row in OPERATORS}


def save_law(law: Law, path: str | PathLike[str]) -> None:
    """Write the whole front, with the names of the columns."""
    front = [
        vars(row) | {"formula": [[OPERATORS[op].name, *rest] for op, *rest in nodes]}
        for row in law.front
        for nodes in [row.formula.nodes.tolist()]
    ]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "comment": f"{law.target} = {law.rounded()}",
        "target": law.target,
        "columns": law.columns,
        "named": law.named,
        "rows": law.rows,
        "chosen": law.chosen,
        "front": front,
    }
    fields = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    Path(path).write_text("{\n  " + ",\n  ".join(fields) + "\n}\n", encoding="utf-8")


def load_law(path: str | PathLike[str]) -> Law:
    """Read what `save_law` wrote. Anything else is a ValueError."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        _require(len(content) <= MAX_BYTES, f"it is over the limit of {MAX_BYTES:,} bytes")
        return _law(json.loads(content))
    except (ValueError, RecursionError, OverflowError) as error:
        cure = "Make one with `snip fit --out` or SNIPRegressor.save."
        raise ValueError(f"{path} is not a law that can be loaded: {error}. {cure}") from None


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def _field(record: Any, key: str, *kinds: type) -> Any:
    _require(
        type(record) is dict and type(record.get(key)) in kinds, f'"{key}" is missing or wrong'
    )
    return record[key]


def _law(document: Any) -> Law:
    _require(_field(document, "format", str) == FORMAT, "it is another kind of file")
    version = _field(document, "version", int)
    _require(version == VERSION, f"its version is {version}, and this snip-jax reads {VERSION}")
    columns = tuple(_field(document, "columns", list))
    _require({type(name) for name in columns} == {str}, '"columns" must list names')
    front = tuple(_equation(row, len(columns)) for row in _field(document, "front", list))
    chosen = _field(document, "chosen", int)
    _require(0 <= chosen < len(front), '"chosen" is not a row of the front')
    named, target = _field(document, "named", bool), _field(document, "target", str)
    return Law(front, chosen, columns, named, target, _field(document, "rows", int))


def _equation(record: Any, columns: int) -> Equation:
    nodes = _field(record, "formula", list)
    _require(0 < len(nodes) <= MAX_NODES, f"a formula must have 1 to {MAX_NODES} nodes")
    formula = Formula(np.array([_node(node, columns) for node in nodes], NODE))
    # The evaluator checks no bounds, so the nodes must be exactly one tree.
    wanted = 1 + np.cumsum(ARITY[formula.nodes["op"]] - 1)
    _require(wanted[-1] == 0 and wanted[:-1].all(), "a formula's nodes are not one tree")
    digits = _field(record, "digits", int)
    _require(0 < digits <= FULL_DIGITS, f'"digits" must be 1 to {FULL_DIGITS}')
    loss, r2 = (float(_field(record, key, float, int)) for key in ("loss", "r2"))
    return Equation(formula, _field(record, "complexity", int), loss, r2, digits)


def _node(node: Any, columns: int) -> tuple[int, bool, bool, int, float]:
    match node:
        case [str(name), bool(free), bool(odd), int(column), float(value) | int(value)] if (
            name in _OPS and 0 <= column < columns and math.isfinite(value)
        ):
            return _OPS[name], free, odd, column, value
    raise ValueError("a formula holds something that is not an operator, a column or a number")
