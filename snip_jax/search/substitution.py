"""Putting formulas in the place of columns, and columns in the place of formulas."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Bool

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import NODE, Formula, apply, constant


def substitute(formula: Formula, columns: Mapping[int, Formula]) -> Formula:
    """The formula with `columns[j]` for each bare variable j. Factors are left as they are."""
    nodes: list[tuple[int, bool, bool, int, float]] = []
    for node in formula.nodes.tolist():
        replaced = node[0] == Op.VARIABLE and node[3] in columns
        nodes += columns[node[3]].nodes.tolist() if replaced else [node]
    return Formula(np.array(nodes, NODE))


def abbreviate(formula: Formula, part: Formula, replacement: Formula) -> Formula:
    """The formula with a replacement for each subtree that is `part`, free numbers or not."""

    def spelling(each: Formula) -> Sequence[object]:
        return each.nodes[["op", "variable", "value"]].tolist()

    text, wanted, pieces, index = spelling(formula), spelling(part), [], 0
    while index < len(text):
        found = text[index : index + len(wanted)] == wanted
        pieces.append(replacement.nodes if found else formula.nodes[index : index + 1])
        index += len(wanted) if found else 1
    return Formula(np.concatenate(pieces, dtype=NODE))


def substitute_products(formula: Formula, columns: Mapping[int, Formula]) -> Formula:
    """A formula of factors with the product `columns[j]` for each column j. It needs lifting."""
    nodes: list[tuple[int, bool, bool, int, float]] = []
    for node in formula.nodes.tolist():
        op, free, odd, column, exponent = node
        if op != Op.FACTOR or column not in columns:
            nodes.append(node)
            continue
        *factors, (*_, scale) = columns[column].nodes.tolist()
        size = math.exp(min(exponent * math.log(abs(scale) or 1e-300), 700.0))
        nodes.append((Op.MUL, False, False, 0, 0.0))
        nodes += [(op, free, odd and own, j, exponent * power) for _, _, own, j, power in factors]
        nodes.append((Op.CONSTANT, True, False, 0, math.copysign(size, scale) if odd else size))
    return Formula(np.array(nodes, NODE))


def substitute_in_factors(
    formula: Formula, columns: Sequence[Formula], signed: Bool[np.ndarray, " columns"]
) -> Formula:
    """A formula of factors with any formula `columns[j]` for each column j. It needs lifting."""

    def visit(node: np.void, operands: list[Formula]) -> Formula:
        op, free, odd, column, value = node.item()
        if op == Op.CONSTANT:
            return constant(value, bool(free))
        if op != Op.FACTOR:
            return apply(Op(op), *operands)
        base, rest = columns[column], operands[0]
        if signed[column] and (free or value % 2 != odd):  # no plain power of the column
            rest, value = (apply(Op.MUL, rest, base), value - 1) if odd else (rest, value)
            base = apply(Op.ABS, base)
        return apply(Op.MUL, rest, apply(Op.POW, base, constant(value, bool(free))))

    return formula.fold(visit)
