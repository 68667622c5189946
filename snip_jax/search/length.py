"""Description length: how many nats it takes to state a lifted formula, and then the data."""

from __future__ import annotations

import math

import numpy as np
from jaxtyping import Bool

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import NODES, Nodes
from snip_jax.kernels import inner, shared
from snip_jax.search.buffers import (
    coefficient_of,
    end_of,
    is_bracket,
    is_exponent,
    is_odd,
    parent_of,
)

# A loss this small, relative to the target, is an exact fit: 13 digits agree. Approximations
# of a smooth curve reach 11.
EXACT = 1e-26
# Stands for a loss of 0: below any that is not exact, even on a target over many decades.
_NO_LOSS = 1e-60
# What a fitted number costs, before its digits. While the search ranks formulas it is all.
PARAMETER = 2.0
# What is saved on a coefficient that is plainly no fitted number, as in a law with no units.
_NATURAL = 2.5
_COLUMN = 1.0
_FREE_EXPONENT = 2.5
# Laws seldom have steep powers: x**18 is mostly an exponential in disguise. A free exponent costs
# more from the first size up, and a whole one from the second is a fitted number that was rounded.
_STEEP, _ROUNDED = 4.0, 6.0
# Outside a plain power law, a column seldom has a fractional power.
_STRAY_ROOT = 2.0
# An absolute value that a power of a signed column implies. A bare sign costs twice this.
_HIDDEN_ABS = 3.0

# The rarer an operator is in laws of nature, the more it costs.
_OPERATOR = np.full(len(Op), 5.0)
_OPERATOR[[Op.MUL, Op.CONSTANT]] = 0.0
_OPERATOR[[Op.ADD, Op.POW]] = 1.5
_OPERATOR[[Op.EXP, Op.LOG]] = 2.5
_OPERATOR[[Op.SIN, Op.COS]] = 3.5
_OPERATOR[Op.TANH] = 4.5


@inner
def exponent_cost(exponent: float) -> float:
    """Small whole exponents are the cheapest, then halves, then other fractions."""
    cost = 1.6 * math.log(max(abs(exponent), 1.0)) + (0.3 if exponent < 0.0 else 0.0)
    if exponent == np.rint(exponent):
        return cost
    return cost + (1.5 if 2.0 * exponent == np.rint(2.0 * exponent) else 4.0)


@inner
def _is_natural(nodes: Nodes, index: int) -> bool:
    """Whether a coefficient is 1, 2 or 1/2 to within a percent, in a bracket against the first."""
    start = index
    while start > 0 and nodes[start - 1].op == Op.FACTOR:
        start -= 1
    if start > 0 and nodes[start - 1].op == Op.MUL:
        start -= 1
        for inside in range(index, end_of(nodes, start)):
            if is_bracket(nodes, inside):  # which can take over any scale
                return False
    while start > 0 and nodes[parent_of(nodes, start)].op == Op.ADD:
        start = parent_of(nodes, start)
    size = abs(nodes[index].value)
    if is_bracket(nodes, start):
        first = coefficient_of(nodes, start)
        size = size / abs(nodes[first].value) if first != index else 0.0
    return abs(size - 1.0) < 0.01 or abs(size - 2.0) < 0.01 or abs(size - 0.5) < 0.0025


@shared(NODES, np.zeros(1, bool))
def describe(nodes: Nodes, signed: Bool[np.ndarray, " columns"]) -> tuple[float, int]:
    """A lifted formula's cost in nats, and its degrees of freedom."""
    cost, freedom, power_law = 0.0, 0, nodes[0].op == Op.FACTOR
    column_cost = _COLUMN + 0.5 * math.log(len(signed))
    for index in range(len(nodes)):
        node = nodes[index]
        freedom += node.free - is_bracket(nodes, index)
        cost += column_cost if node.op == Op.FACTOR else _OPERATOR[node.op]
        if is_exponent(nodes, index):
            if node.free:
                cost += _FREE_EXPONENT + 2.8 * math.log(max(abs(node.value) / _STEEP, 1.0))
            else:
                cost += exponent_cost(node.value)
                freedom += abs(node.value) > _ROUNDED
            if node.op == Op.FACTOR and not (power_law or node.free or node.value % 1.0 == 0.0):
                cost += _STRAY_ROOT
            if node.op == Op.CONSTANT and node.value == -1.0:
                cost -= _OPERATOR[np.intp(Op.POW)]  # a quotient is as common as a product
        elif node.op == Op.CONSTANT and node.free and _is_natural(nodes, index):
            cost -= _NATURAL
        if node.op == Op.FACTOR and signed[node.variable]:
            plain = node.value == np.rint(node.value) and node.odd == is_odd(node.value)
            cost += 0.0 if plain else _HIDDEN_ABS * (2 if node.value == 0.0 else 1)
    return cost + PARAMETER * freedom, freedom


@shared(1.0, 1, 1.0, 1)
def description_length(cost: float, freedom: int, loss: float, rows: int) -> float:
    """The nats for a formula and its residuals. `loss` is relative to the target's variance.

    Each fitted number uses up one row, as it would in a marginal likelihood; so a formula gains
    nothing by passing through as many points as it has numbers.
    """
    spare = rows - freedom
    if spare < 1 or not loss < math.inf:
        return math.inf
    fit = 0.5 * spare * math.log(max(loss, _NO_LOSS) * rows / spare)
    return cost + 0.5 * freedom * (math.log(rows) - 1.0) + fit
