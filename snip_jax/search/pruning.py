"""Making a formula shorter: dropping its dead parts, and giving it simple exponents."""

from __future__ import annotations

import math

import numpy as np

from snip_jax.formula.evaluator import Tape
from snip_jax.formula.operators import ARITY, Op
from snip_jax.formula.tree import NODES, Formula, Nodes
from snip_jax.kernels import inner, kernel, shared
from snip_jax.search.buffers import (
    MAX_NODES,
    copy,
    end_of,
    is_exponent,
    is_odd,
    make_buffers,
    parent_of,
    put,
    put_factor,
    put_op,
)
from snip_jax.search.exponents import INPUTS, Inputs, set_exponent
from snip_jax.search.fitting import (
    WORKSPACE,
    Sample,
    Workspace,
    fit,
    make_workspace,
    measure,
)
from snip_jax.search.length import EXACT, describe, description_length
from snip_jax.search.lifting import normalise
from snip_jax.search.rules import obeys

# An exponent is dropped, or rounded to a multiple of one of these.
_GRIDS = (0.0, 1.0, 2.0, 12.0, 10.0)
# A cut that costs this many nats more before its refit is not worth the refit.
_SLACK = 1.0
# Bounds the refits times nodes times rows of one pruning, to about a tenth of a second.
_EFFORT = 8_000_000
# A power this steep may be an exponential in disguise.
_STEEP = 3.5
CUTS = len(_GRIDS) + 3


@inner
def _cut_exponent(nodes: Nodes, index: int, way: int, inputs: Inputs) -> bool:
    node = nodes[index]
    signed = node.op == Op.FACTOR and inputs.signed[node.variable]
    exponent = np.rint(node.value * _GRIDS[way]) / _GRIDS[way] if way else 0.0
    if way == 1 and node.value == exponent and not node.free:  # as a logarithm lets one do
        exponent = np.sign(exponent)
    if signed and way == 2 and node.value == exponent:  # a whole power of the sign that it has
        exponent = 2.0 * np.rint(0.5 * (node.value - node.odd)) + node.odd
    odd = signed and (is_odd(exponent) if way < 2 else node.odd)
    if way and exponent == 0.0:
        return False
    if exponent == node.value and odd == node.odd and not node.free:
        return False
    set_exponent(nodes, index, exponent, inputs)
    node.odd = odd
    return True


@inner
def _put_terms_times(
    out: Nodes, at: int, nodes: Nodes, start: int, first: int, last: int, power: float
) -> int:
    """Write the sum at `start`, each term times the factors from `first` to `last`, to a power."""
    stop = end_of(nodes, start)
    while start < stop:
        end = start + 1
        if nodes[start].op != Op.ADD:
            end = end_of(nodes, start)
            for index in range(first, last):
                at = copy(out, at, nodes, index, index + 1)
                out[at - 1].value *= power
        at, start = copy(out, at, nodes, start, end), end
    return at


@inner
def _move_factor(nodes: Nodes, index: int, inward: bool, out: Nodes) -> int:
    """Take a factor out of the sum around it, or its whole product into the sum that it scales."""
    first = index
    while first > 0 and nodes[first - 1].op == Op.FACTOR:
        first -= 1
    multiplies = first > 0 and nodes[first - 1].op == Op.MUL
    if inward:
        start = end_of(nodes, first)
        if not (multiplies and index == first and nodes[start].op == Op.ADD):
            return 0
        at = copy(out, copy(out, 0, nodes, 0, first), nodes, start - 1, start)
        at = _put_terms_times(out, at, nodes, start, first, start - 1, 1.0)
    else:
        start = term = first - multiplies
        while start > 0 and nodes[parent_of(nodes, start)].op == Op.ADD:
            start = parent_of(nodes, start)
        if start == term or nodes[index].free:
            return 0
        at = copy(out, copy(out, 0, nodes, 0, start), nodes, index, index + 1)
        at = _put_terms_times(out, at, nodes, start, index, index + 1, -1.0)
    return copy(out, at, nodes, end_of(nodes, start), len(nodes))


@inner
def _take_limit(nodes: Nodes, index: int, inputs: Inputs, out: Nodes) -> int:
    """Write out the logarithm that a tiny exponent stands for, or a steep one's exponential."""
    node = nodes[index]
    at = copy(out, 0, nodes, 0, index)
    if node.op == Op.FACTOR and abs(node.value) < 0.1:  # x**a is 1 + a*log(x)
        at = put(out, put_op(out, put_op(out, at, Op.MUL), Op.ADD), Op.CONSTANT, 1.0, True)
        at = put(out, put_op(out, at, Op.MUL), Op.CONSTANT, node.value, True)
        at = put_factor(out, put_op(out, at, Op.LOG), node.variable, 1.0, False)
        return copy(out, put(out, at, Op.CONSTANT, 1.0, True), nodes, index + 1, len(nodes))
    if node.op == Op.FACTOR and abs(node.value) > _STEEP and not inputs.signed[node.variable]:
        # Near a typical c, x**a is c**a * exp(a - a*c/x) if it rises, exp(a*x/c - a) if it falls.
        power, centre = -np.sign(node.value), inputs.centres[node.variable]
        size = math.exp(node.value * (centre - power))
        at = put(out, put_op(out, put_op(out, at, Op.MUL), Op.MUL), Op.CONSTANT, size, True)
        at = put_factor(out, put_op(out, at, Op.EXP), node.variable, power, False)
        at = put(out, at, Op.CONSTANT, node.value * power * math.exp(-power * centre), True)
        return copy(out, at, nodes, index + 1, len(nodes))
    return 0


@shared(NODES, WORKSPACE.tape, 1, 1, INPUTS, NODES)
def cut(nodes: Nodes, tape: Tape, index: int, way: int, inputs: Inputs, out: Nodes) -> int:
    """Draft an evaluated formula, simplified at a node in one of `CUTS` ways. 0 if it cannot be."""
    op = nodes[index].op
    if way == CUTS - 1:
        return _take_limit(nodes, index, inputs, out)
    if way >= len(_GRIDS):
        return _move_factor(nodes, index, way > len(_GRIDS), out) if op == Op.FACTOR else 0
    if is_exponent(nodes, index):
        size = copy(out, 0, nodes, 0, len(nodes))
        return size if _cut_exponent(out[:size], index, way, inputs) else 0
    at = copy(out, 0, nodes, 0, index)
    if way < ARITY[op] and op not in (np.uint8(Op.MUL), np.uint8(Op.POW)):
        operand = end_of(nodes, index + 1) if way else index + 1
        at = copy(out, at, nodes, operand, end_of(nodes, operand))
    elif way == 2 and op != Op.CONSTANT:
        total = 0.0
        for value in tape.values[index]:
            total += value
        at = put(out, at, Op.CONSTANT, total / tape.values.shape[1], True)
    else:
        return 0
    return copy(out, at, nodes, end_of(nodes, index), len(nodes))


@kernel
def _prune(
    size: int, buffers: Nodes, sample: Sample, work: Workspace, inputs: Inputs, rows: int
) -> tuple[int, float]:
    best, draft, trial = buffers[0], buffers[1], buffers[2]
    loss = max(fit(best[:size], sample, work, 60, 1e-3), EXACT)
    cost, freedom = describe(best[:size], inputs.signed)
    length = description_length(cost, freedom, loss, rows)
    way = index = idle = 0
    trials = _EFFORT // (size * len(sample.y))
    # Each way sweeps the whole formula before a finer one is tried; a success starts them anew.
    while idle < CUTS and trials > 0 and loss < np.inf:
        if index >= size:
            way, index, idle = (way + 1) % CUTS, 0, idle + 1
            continue
        measure(best[:size], sample, work)
        drafted = cut(best[:size], work.tape, index, way, inputs, draft)
        index += 1
        count = normalise(draft[:drafted], inputs.signed, trial) if drafted else 0
        if not 0 < count <= MAX_NODES:
            continue
        if inputs.rules.binding and not obeys(trial[:count], inputs.signed, inputs.rules, np.inf):
            continue
        cost, freedom = describe(trial[:count], inputs.signed)
        if description_length(cost - _SLACK, freedom, loss, rows) > length:
            continue
        trials -= 1
        trial_loss = max(fit(trial[:count], sample, work, 25, 0.02), EXACT)
        cost = describe(trial[:count], inputs.signed)[0]
        trial_length = description_length(cost, freedom, trial_loss, rows)
        if trial_length < length - 0.1:
            size, loss, length = copy(best, 0, trial, 0, count), trial_loss, trial_length
            index, idle = index - 1, -1
    return size, loss


def prune(formula: Formula, sample: Sample, inputs: Inputs, rows: int) -> tuple[Formula, float]:
    """Cut a lifted formula for as long as that shortens the description of so many rows."""
    buffers = make_buffers(3)
    buffers[0, : len(formula)] = formula.nodes
    work = make_workspace(MAX_NODES, MAX_NODES, len(sample.y))
    size, loss = _prune(len(formula), buffers, sample, work, inputs, rows)
    return Formula(buffers[0, :size].copy()), loss
