"""The user's limits on a lifted formula: its operators, and its size when printed."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import NODES, Formula, Nodes
from snip_jax.kernels import inner, shared
from snip_jax.search.buffers import is_exponent, is_odd, parent_of

# The functions that a lifted formula spells out. The other operators hide in its exponents.
FUNCTIONS = frozenset(op for op in Op if op >= Op.SIN) | {Op.ABS}
_ANY_SIZE = 10**6


class Rules(NamedTuple):
    """Whether each `Op` is allowed, the most SymPy nodes, and whether either limits anything."""

    allowed: Bool[np.ndarray, " operators"]
    largest: int
    binding: bool


def make_rules(operators: Collection[Op] | None = None, max_complexity: int | None = None) -> Rules:
    """Coefficients multiply and have signs, so `*` is always allowed, and `+` and `-` are one."""
    allowed = np.array([operators is None or op in operators for op in Op])
    allowed[Op.ADD] |= allowed[Op.SUB]
    allowed[Op.DIV] |= allowed[Op.INV] | allowed[Op.POW]
    allowed[Op.SQRT] |= allowed[Op.POW]
    largest = min(max_complexity or _ANY_SIZE, _ANY_SIZE)
    return Rules(allowed, largest, largest < _ANY_SIZE or not allowed.all())


def calls_allowed(formula: Formula, allowed: Bool[np.ndarray, " operators"]) -> bool:
    """Whether every function in a formula, lifted or not, is allowed."""
    return all(allowed[op] for op in FUNCTIONS.intersection(formula.nodes["op"].tolist()))


@inner
def _allows_exponent(allowed: np.ndarray, exponent: float, free: bool) -> bool:
    if exponent < 0.0 and not allowed[np.intp(Op.DIV)]:
        return False
    if free or 2.0 * exponent != np.rint(2.0 * exponent):
        return allowed[np.intp(Op.POW)]
    return exponent == np.rint(exponent) or allowed[np.intp(Op.SQRT)]


@inner
def _product_size(nodes: Nodes, coefficient: int, nearly_one: float) -> int:
    """The SymPy nodes for a term's coefficient, and for the product that joins its parts."""
    first = coefficient
    while first > 0 and nodes[first - 1].op == Op.FACTOR:
        first -= 1
    parts = coefficient - first
    if first > 0 and nodes[first - 1].op == Op.MUL:
        parts += 2 if nodes[coefficient + 1].op == Op.MUL else 1
    shown = parts == 0 or not abs(nodes[coefficient].value - 1.0) < nearly_one
    return int(shown) + int(parts + shown > 1)


@shared(NODES, np.zeros(1, bool), make_rules(), 1.0)
def obeys(
    nodes: Nodes, signed: Bool[np.ndarray, " columns"], rules: Rules, nearly_one: float
) -> bool:
    """Whether a lifted formula keeps the rules, if coefficients `nearly_one` are not printed."""
    allowed, size = rules.allowed, 0
    for index in range(len(nodes)):
        node = nodes[index]
        if is_exponent(nodes, index):
            if not _allows_exponent(allowed, node.value, node.free):
                return False
            size += 3 if node.op == Op.FACTOR and (node.value != 1.0 or node.free) else 1
            if node.op == Op.FACTOR and signed[node.variable]:
                if node.free or node.value % 1.0 != 0.0 or node.odd != is_odd(node.value):
                    size += 1
                    if not allowed[np.intp(Op.ABS)]:
                        return False
        elif node.op == Op.CONSTANT:
            size += _product_size(nodes, index, nearly_one)
        elif node.op != Op.MUL:
            if node.op != Op.POW and not allowed[node.op]:
                return False
            joined = index > 0 and nodes[parent_of(nodes, index)].op == Op.ADD
            size += not (node.op == Op.ADD and joined)
    return size <= rules.largest
