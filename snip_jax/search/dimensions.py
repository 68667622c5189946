"""Dimensional analysis of a formula: the units that its constants need, and if any will do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from snip_jax.formula.operators import NAMED_POWERS, Op
from snip_jax.formula.tree import Formula

_EXPONENTS = {op: exponent for exponent, op in NAMED_POWERS.items()}
_TINY = 1e-9


@dataclass(frozen=True)
class Unit:
    """A value v in this unit is `scale * (v + offset)` in the base units of its `dimension`."""

    dimension: tuple[float, ...]
    scale: float = 1.0
    offset: float = 0.0


def infer(
    formula: Formula, columns: Mapping[int, np.ndarray], target: np.ndarray
) -> tuple[Float[np.ndarray, "constants units"], bool]:
    """The exponents of units for each of `formula.constants`, and whether they balance it.

    Exact numbers have no units. As in print, a logarithm takes its operand's bare number. Where
    there is a choice, the outermost constant takes the units.
    """
    nodes = formula.nodes
    free = np.flatnonzero(nodes["free"])
    # A unit is a linear form in those of the constants and of the sums, then in known units.
    unknowns = len(nodes)
    pure, index = np.zeros(unknowns + len(target)), len(nodes)
    equations: list[np.ndarray] = []  # forms that must vanish

    def known(unit: np.ndarray) -> np.ndarray:
        return np.concatenate([pure[:unknowns], unit])

    def visit(node: np.void, operands: list[tuple[np.ndarray, int]]) -> tuple[np.ndarray, int]:
        nonlocal index
        index -= 1
        op, units, own = Op(node["op"]), [unit for unit, _ in operands], pure.copy()
        if op == Op.CONSTANT:
            own[index] = node["free"]
        elif op == Op.VARIABLE:
            own = known(columns[node["variable"]])
        elif op == Op.FACTOR:
            own = units[0] + node["value"] * known(columns[node["variable"]])
        elif op in (Op.ADD, Op.SUB):
            own[index] = 1.0
            equations.extend([own - units[1], own - units[0]])
        elif op in (Op.MUL, Op.DIV):
            own = units[0] + units[1] if op == Op.MUL else units[0] - units[1]
        elif op in (Op.NEG, Op.ABS, *_EXPONENTS):
            own = _EXPONENTS.get(op, 1.0) * units[0]
        elif op == Op.POW:
            equations.append(units[1])
            own = nodes["value"][operands[1][1]] * units[0]  # 0 unless the exponent is a number
        elif op != Op.LOG:
            equations.append(units[0])
        return own, index

    equations.append(formula.fold(visit)[0] - known(target))
    solved, balanced = np.zeros((unknowns, len(pure))), True  # row i has unknown i as its pivot
    is_sum = np.isin(nodes["op"], (Op.ADD, Op.SUB))
    for equation in reversed(equations):
        equation = equation - equation[:unknowns] @ solved
        open_ = np.flatnonzero(np.abs(equation[:unknowns]) > _TINY)
        if not len(open_):
            balanced &= bool(np.abs(equation).max() < _TINY)
            continue
        pivot = open_[np.argmax(is_sum[open_])]
        equation = equation / equation[pivot]
        solved -= np.outer(solved[:, pivot], equation)
        solved[pivot] = equation
    return -solved[free, unknowns:], balanced
