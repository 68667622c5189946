"""Freeing a lifted formula's exponents, and rounding them again."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from snip_jax.formula.evaluator import Tape
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Nodes
from snip_jax.kernels import inner
from snip_jax.search.buffers import (
    coefficient_of,
    copy,
    is_bracket,
    is_exponent,
    is_odd,
    put_factor,
)
from snip_jax.search.rules import Rules, make_rules


class Inputs(NamedTuple):
    """What edits know of the columns.

    Attributes:
        active: The columns that an edit may bring into a formula.
        signed: Whether a column has negative values.
        centres: The logarithm of a column's typical size.
        spreads: A column's standard deviation.
        rules: What the user allows a formula to be.
    """

    active: Int[np.ndarray, " active"]
    signed: Bool[np.ndarray, " columns"]
    centres: Float[np.ndarray, " columns"]
    spreads: Float[np.ndarray, " columns"]
    rules: Rules


def describe_inputs(X: Float[np.ndarray, "rows columns"], rules: Rules | None = None) -> Inputs:
    """The `Inputs` of a table, with every column active."""
    sizes = np.abs(X)
    typical = np.median(sizes, axis=0)
    typical = np.where(typical > 0, typical, sizes.max(axis=0))
    typical[typical == 0] = 1.0
    spreads = (X / typical).std(axis=0) * typical
    signed = (X < 0).any(axis=0)
    return Inputs(np.arange(X.shape[1]), signed, np.log(typical), spreads, rules or make_rules())


INPUTS = describe_inputs(np.ones((1, 1)))  # an example, for the signatures of kernels


@inner
def set_exponent(nodes: Nodes, index: int, exponent: float, inputs: Inputs) -> None:
    """Fix an exponent, keeping its product's typical size."""
    node = nodes[index]
    if node.op == Op.FACTOR:
        shift = (node.value - exponent) * inputs.centres[node.variable]
        nodes[coefficient_of(nodes, index)].value *= math.exp(shift)
    node.value, node.free = exponent, False


@inner
def _leads_bracket(nodes: Nodes, start: int) -> bool:
    """Whether the product at `start` is the first in a bracket: those outside can stand for it."""
    start -= 1 if start > 0 and nodes[start - 1].op == Op.MUL else 0
    while start > 0 and nodes[start - 1].op == Op.ADD:
        start -= 1
    return is_bracket(nodes, start)


@inner
def thaw(nodes: Nodes, tape: Tape, inputs: Inputs, dense: bool, out: Nodes) -> int:
    """Copy an evaluated formula with its exponents free; if `dense`, on every active column."""
    at = first = 0
    for index in range(len(nodes)):
        node = nodes[index]
        if index > 0 and nodes[index - 1].op != Op.FACTOR:
            first = index
        exponent = is_exponent(nodes, index)
        if dense and node.op == Op.CONSTANT and not (exponent or _leads_bracket(nodes, first)):
            for column in inputs.active:
                present = False
                for other in range(first, index):
                    present |= nodes[other].variable == column
                if not present:
                    at = put_factor(out, at, column, 0.0, False)
                    out[at - 1].free = True
        at = copy(out, at, nodes, index, index + 1)
        if node.op == Op.FACTOR:
            out[at - 1].free = not _leads_bracket(nodes, first)
        elif exponent:
            power = index - 1
            while not (nodes[power].op == Op.POW and tape.ends[power + 1] == index):
                power -= 1
            positive = True
            for base in tape.values[power + 1]:
                positive &= base >= 0.0
            out[at - 1].free = positive
    return at


@inner
def round_exponents(nodes: Nodes, inputs: Inputs, reach: float) -> bool:
    """Fix the free exponents within `reach` of a whole number, or near a half. Any changed?"""
    changed = False
    for index in range(len(nodes)):
        node = nodes[index]
        if not (node.free and is_exponent(nodes, index)):
            continue
        whole, half = np.rint(node.value), 0.5 * np.rint(2.0 * node.value)
        distance = abs(node.value - whole)
        if node.op == Op.FACTOR and inputs.signed[node.variable]:
            if node.odd != is_odd(whole) and distance > 0.02:
                whole += 1.0 if node.value > whole else -1.0
            half, distance = whole, 0.5 * abs(node.value - whole)
        elif node.op != Op.FACTOR and whole == 0.0:
            distance = math.inf
        if half not in (whole, 0.0) and abs(node.value - half) <= 0.25 * reach:
            set_exponent(nodes, index, half, inputs)
        elif distance <= reach:
            set_exponent(nodes, index, whole, inputs)
        changed |= not node.free
    return changed
