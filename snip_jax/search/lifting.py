"""The lifted form, in which the search edits and fits formulas.

A lifted formula is a sum of terms. A term is a power product, `c * x0**a * x1**b * ...`, alone
or times some atoms; an atom is a sum, a power of a formula, or a function of one. There is no
subtraction, division or bare variable, every coefficient is free, and any exponent can be freed.
"""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool

from snip_jax.formula.operators import NAMED_POWERS, Op
from snip_jax.formula.tree import NODE, NODES, Formula, Nodes
from snip_jax.kernels import inner, shared
from snip_jax.search.buffers import (
    coefficient_of,
    copy,
    end_of,
    is_odd,
    put,
    put_factor,
    put_op,
)

# The exponent that each operator stands for, or 0.
_EXPONENTS = np.zeros(len(Op))
_EXPONENTS[list(NAMED_POWERS.values())] = list(NAMED_POWERS)

# `normalise` keeps its operands on a stack that grows down from the end of the buffer: `top` is
# the start of the first. Each helper drafts its result at the front, and moves it to the stack.


@inner
def _push(out: Nodes, size: int, stop: int) -> int:
    copy(out, stop - size, out, 0, size)
    return stop - size


@inner
def _split(out: Nodes, start: int) -> tuple[int, int, int]:
    """Where an operand's product and atoms start, and where it ends. Either part can be empty."""
    stop = end_of(out, start)
    if out[start].op == Op.ADD:
        return start, start, stop
    product = start + 1 if out[start].op == Op.MUL else start
    return product, coefficient_of(out, product) + 1, stop


@inner
def _merge_factors(out: Nodes, first: int, at: int, start: int, stop: int) -> int:
    """Multiply the factors `out[first:at]` by those among `out[start:stop]`."""
    for index in range(start, stop):
        node = out[index]
        if node.op != Op.FACTOR:
            continue
        match = first
        while match < at and out[match].variable != node.variable:
            match += 1
        if match == at:
            at = copy(out, at, out, index, index + 1)
        else:
            out[match].value += node.value
            out[match].odd ^= node.odd
            out[match].free |= node.free
        if out[match].value == 0.0 and not (out[match].odd or out[match].free):
            at -= 1
            out[match] = out[at]
    return at


@inner
def scale_sum(out: Nodes, start: int, stop: int, scale: float) -> None:
    """Multiply the lifted formula in `out[start:stop]` by a number."""
    while start < stop:
        if out[start].op == Op.ADD:
            start += 1
        else:
            out[coefficient_of(out, start)].value *= scale
            start = end_of(out, start)


@inner
def _multiply(out: Nodes, top: int) -> int:
    """Replace two operands by their product."""
    left, left_atoms, middle = _split(out, top)
    right, right_atoms, stop = _split(out, middle)
    atoms = (left_atoms < middle) + (right_atoms < stop)
    first = put_op(out, 0, Op.MUL) if atoms else 0
    at = _merge_factors(out, first, first, left, left_atoms)
    at = _merge_factors(out, first, at, right, right_atoms)
    scale = out[left_atoms - 1].value if left < left_atoms else 1.0
    scale *= out[right_atoms - 1].value if right < right_atoms else 1.0
    lone = left_atoms if left_atoms < middle else right_atoms
    if atoms == 1 and at == first and out[lone].op == Op.ADD:
        size = copy(out, 0, out, lone, end_of(out, lone))
        scale_sum(out, 0, size, scale)
        return _push(out, size, stop)
    at = put(out, at, Op.CONSTANT, scale, True)
    if atoms == 2:
        at = put_op(out, at, Op.MUL)
    at = copy(out, at, out, left_atoms, middle)
    return _push(out, copy(out, at, out, right_atoms, stop), stop)


@inner
def _call(out: Nodes, top: int, op: int) -> int:
    """Replace an operand by a function of it."""
    put_op(out, put(out, put_op(out, top - 3, Op.MUL), Op.CONSTANT, 1.0, True), op)
    return top - 3


@inner
def _raise(out: Nodes, top: int, exponent: float, free: bool) -> int:
    """Replace an operand by a power of it, which goes into its product where signs allow."""
    product, atoms, stop = _split(out, top)
    if exponent == 1.0 and not free:
        return top
    if exponent == 0.0 and not free:
        return put(out, stop - 1, Op.CONSTANT, 1.0, True) - 1
    whole = exponent == np.floor(exponent) and not free
    keeps_sign = whole and is_odd(exponent)
    if not whole and atoms < stop:
        for index in range(product, atoms):
            if out[index].odd or (out[index].op == Op.CONSTANT and out[index].value < 0.0):
                product = atoms = top
                break

    at = put_op(out, 0, Op.MUL) if atoms < stop else 0
    for index in range(product, atoms - 1):
        at = copy(out, at, out, index, index + 1)
        out[at - 1].value *= exponent
        out[at - 1].odd &= keeps_sign
        out[at - 1].free |= free
    scale = out[atoms - 1].value if product < atoms else 1.0
    sign = -1.0 if scale < 0.0 and keeps_sign else 1.0
    at = put(out, at, Op.CONSTANT, sign * abs(scale) ** exponent, True)
    if atoms == stop:
        return _push(out, at, stop)

    base_stop, last = stop, out[stop - 1]
    if out[atoms].op == Op.POW and (whole or last.free or not is_odd(0.5 * last.value)):
        exponent, free = exponent * last.value, free or last.free
        atoms, base_stop = atoms + 1, stop - 1
    if exponent == 1.0 and not free and out[atoms].op != Op.MUL:
        return _push(out, copy(out, at, out, atoms, base_stop), stop)
    at = copy(out, put_op(out, at, Op.POW), out, atoms, base_stop)
    return _push(out, put(out, at, Op.CONSTANT, exponent, free), stop)


@inner
def _swap(out: Nodes, top: int) -> None:
    middle = end_of(out, top)
    stop = end_of(out, middle)
    _push(out, copy(out, copy(out, 0, out, middle, stop), out, top, middle), stop)


@shared(NODES, np.zeros(1, bool), NODES)
def normalise(source: Nodes, signed: Bool[np.ndarray, " columns"], out: Nodes) -> int:
    """Write any formula to the front of `out` in lifted form, and return its length.

    `signed` says which columns have negative values. `out` is at least 8 times the source's size.
    """
    top = len(out)
    for index in range(len(source) - 1, -1, -1):
        node = source[index]
        op = node.op
        if op == Op.CONSTANT:
            top = put(out, top - 1, op, node.value, True) - 1
        elif op == Op.VARIABLE:
            top -= 2
            at = put_factor(out, top, node.variable, 1.0, signed[node.variable])
            put(out, at, Op.CONSTANT, 1.0, True)
        elif op == Op.FACTOR:
            if node.value != 0.0 or node.odd or node.free:
                put(out, copy(out, top - 2, source, index, index + 1), Op.CONSTANT, 1.0, True)
                top = _multiply(out, top - 2)
        elif op == Op.MUL:
            top = _multiply(out, top)
        elif op == Op.ADD:
            top = put_op(out, top - 1, Op.ADD) - 1
        elif op == Op.DIV:
            _swap(out, top)
            top = _multiply(out, _raise(out, top, -1.0, False))
        elif op == Op.NEG:
            scale_sum(out, top, end_of(out, top), -1.0)
        elif op == Op.SUB:
            middle = end_of(out, top)
            scale_sum(out, middle, end_of(out, middle), -1.0)
            top = put_op(out, top - 1, Op.ADD) - 1
        elif _EXPONENTS[op]:
            top = _raise(out, top, _EXPONENTS[op], False)
        elif op != Op.POW:
            top = _call(out, top, op)
        else:
            exponent = source[end_of(source, index + 1)]
            if exponent.op == Op.CONSTANT:
                _swap(out, top)
                top = _raise(out, top + 1, exponent.value, exponent.free)
            else:
                top = _call(out, _multiply(out, _call(out, top, Op.LOG)), Op.EXP)
    return copy(out, 0, out, top, len(out))


def lift(formula: Formula, signed: Bool[np.ndarray, " columns"]) -> Formula:
    """The same function in lifted form, on columns that are negative only where `signed`."""
    out = np.zeros(8 * len(formula) + 8, NODE)
    return Formula(out[: normalise(formula.nodes, signed, out)].copy())
