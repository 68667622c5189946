"""Formulas that are one operator or one variable away from another."""

from __future__ import annotations

import numpy as np

from snip_jax.data.choice import below
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula

_BINARY = (Op.ADD, Op.SUB, Op.MUL, Op.DIV)
_POWERS = (Op.INV, Op.POW2, Op.POW3, Op.SQRT)
_COMMON_FUNCTIONS = (Op.SIN, Op.COS, Op.EXP, Op.LOG, Op.TANH)
_RARE_FUNCTIONS = (Op.TAN, Op.ARCTAN, Op.ARCSIN, Op.ARCCOS, Op.ABS)
# What each operator may become.
_RIVALS = (
    dict.fromkeys(_BINARY, _BINARY)
    | dict.fromkeys(_POWERS, _POWERS * 3 + _COMMON_FUNCTIONS)
    | dict.fromkeys(
        _COMMON_FUNCTIONS + _RARE_FUNCTIONS, _COMMON_FUNCTIONS * 3 + _POWERS + _RARE_FUNCTIONS
    )
)


def near_miss(formula: Formula, columns: int, rng: np.random.Generator) -> Formula:
    """The formula with one operator or variable changed, or itself if it has none to change."""
    nodes = formula.nodes.copy()
    ops = nodes["op"].tolist()
    # The product of a coefficient and its term is no part of the shape.
    sites = [
        index
        for index, op in enumerate(ops)
        if (op == Op.VARIABLE and columns > 1)
        or (op in _RIVALS and not (op == Op.MUL and ops[index + 1] == Op.CONSTANT))
    ]
    if not sites:
        return formula
    site = sites[below(rng, len(sites))]
    if ops[site] == Op.VARIABLE:
        nodes["variable"][site] = (nodes["variable"][site] + 1 + below(rng, columns - 1)) % columns
    else:
        rivals = [op for op in _RIVALS[ops[site]] if op != ops[site]]
        nodes["op"][site] = rivals[below(rng, len(rivals))]
    return Formula(nodes)
