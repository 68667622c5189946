"""Reading and writing prefix arrays inside kernels, where nothing can be allocated."""

from __future__ import annotations

import numpy as np

from snip_jax.formula.operators import ARITY, Op
from snip_jax.formula.tree import NODE, Nodes
from snip_jax.kernels import inner

# The longest lifted formula that the search keeps: about 70 nodes when printed.
MAX_NODES = 96
# The longest formula under construction. An edit can triple one, and give it dense products.
MAX_DRAFT = 512
# Normalising makes at most four nodes of one, and needs as much again to work in.
BUFFER_NODES = 8 * MAX_DRAFT


def make_buffers(count: int) -> Nodes:
    """So many buffers, each with room to normalise any draft."""
    return np.zeros((count, BUFFER_NODES), NODE)


@inner
def put(out: Nodes, at: int, op: int, value: float, free: bool) -> int:
    """Write an operator or a constant, and return the next place."""
    node = out[at]
    node.op, node.value, node.free, node.odd, node.variable = op, value, free, False, 0
    return at + 1


@inner
def put_op(out: Nodes, at: int, op: int) -> int:
    """Write an operator, and return the next place."""
    return put(out, at, op, 0.0, False)


@inner
def put_factor(out: Nodes, at: int, column: int, exponent: float, signed: bool) -> int:
    """Write a fixed power of a column, odd where a whole power of a signed column would be."""
    node = out[at]
    node.op, node.value, node.free, node.variable = Op.FACTOR, exponent, False, column
    node.odd = signed and is_odd(exponent)
    return at + 1


@inner
def is_odd(number: float) -> bool:
    """Whether a number is an odd whole number."""
    return number - 2.0 * np.floor(0.5 * number) == 1.0


@inner
def copy(out: Nodes, at: int, source: Nodes, start: int, stop: int) -> int:
    """Write `source[start:stop]`, and return the next place."""
    for offset in range(stop - start):
        out[at + offset] = source[start + offset]
    return at + stop - start


@inner
def end_of(nodes: Nodes, start: int) -> int:
    """The index just past the subtree at `start`."""
    missing = 1
    while missing:
        missing += ARITY[nodes[start].op] - 1
        start += 1
    return start


@inner
def coefficient_of(nodes: Nodes, start: int) -> int:
    """The index of the constant that ends the run of factors at `start`."""
    while nodes[start].op != Op.CONSTANT:
        start += 1
    return start


@inner
def parent_of(nodes: Nodes, index: int) -> int:
    """The index of a node's parent; -1 for the root."""
    subtrees = 1
    for candidate in range(index - 1, -1, -1):
        if ARITY[nodes[candidate].op] >= subtrees:
            return candidate
        subtrees += 1 - ARITY[nodes[candidate].op]
    return -1


@inner
def is_exponent(nodes: Nodes, index: int) -> bool:
    """Whether a node of a lifted formula holds an exponent, of a column or of a subtree."""
    if nodes[index].op == Op.FACTOR:
        return True
    # A constant after a whole subtree is a second operand.
    if nodes[index].op != Op.CONSTANT or index == 0 or nodes[index - 1].op != Op.CONSTANT:
        return False
    return nodes[parent_of(nodes, index)].op == Op.POW


@inner
def is_bracket(nodes: Nodes, index: int) -> bool:
    """Whether a node is a whole sum inside a product, whose scale the product could take over."""
    if nodes[index].op != Op.ADD or index == 0:
        return False
    above = nodes[parent_of(nodes, index)].op
    return above == Op.MUL or above == Op.POW
