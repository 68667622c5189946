"""Drawing new terms at random, and changing them a little."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Nodes
from snip_jax.kernels import inner
from snip_jax.search.buffers import (
    coefficient_of,
    copy,
    end_of,
    is_exponent,
    is_odd,
    put,
    put_factor,
    put_op,
)
from snip_jax.search.exponents import Inputs
from snip_jax.search.fitting import Sample
from snip_jax.search.grammar import Hole

_EXPONENTS = np.array([1.0, 1.0, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, 2.0, 2.0, -2.0])
_STEPS = np.array([1.0, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0, 2.0, -2.0])
# Multipliers of an argument whose columns are angles, or have no units.
_NATURAL = np.array([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 0.5, math.pi, 2 * math.pi])
# A product this many e-folds from 1 is plainly not such an argument.
_NATURAL_RANGE = 4.0


@inner
def below(rng: Generator, count: int) -> int:
    """A whole number from 0 up to `count`."""
    return int(rng.random() * count)


@inner
def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A number between two bounds, with each decade as likely."""
    return low * math.exp(rng.random() * math.log(high / low))


@inner
def draw_site(nodes: Nodes, rng: Generator) -> int:
    """The start of a random product, term, sum or atom."""
    while True:
        index = below(rng, len(nodes))
        inside_product = index > 0 and nodes[index - 1].op == Op.FACTOR
        if not (inside_product or (nodes[index].op == Op.CONSTANT and is_exponent(nodes, index))):
            return index


@inner
def _shift_exponent(nodes: Nodes, index: int, step: float, inputs: Inputs) -> None:
    node = nodes[index]
    node.value += step
    node.odd = inputs.signed[node.variable] and is_odd(np.rint(node.value))


@inner
def _put_product(
    out: Nodes, at: int, parent: Nodes, inputs: Inputs, empty: float, rng: Generator
) -> float:
    """Write a factor for each active column, mostly to the power 0. Returns the log of its size."""
    active = inputs.active
    for offset in range(len(active)):
        put_factor(out, at + offset, active[offset], 0.0, False)
    if rng.random() < empty:
        return 0.0
    used = False
    if rng.random() < 0.4:  # like one of the parent's products
        index = coefficient_of(parent, below(rng, len(parent))) - 1
        power = _EXPONENTS[below(rng, len(_EXPONENTS))]
        while index >= 0 and parent[index].op == Op.FACTOR:
            for offset in range(len(active)):
                if active[offset] == parent[index].variable:
                    step = np.rint(power * parent[index].value)
                    _shift_exponent(out, at + offset, step, inputs)
                    used |= step != 0.0
            index -= 1
    while not used or rng.random() < 0.35:
        step = _EXPONENTS[below(rng, len(_EXPONENTS))]
        _shift_exponent(out, at + below(rng, len(active)), step, inputs)
        used = True
    size = 0.0
    for offset in range(len(active)):
        size += out[at + offset].value * inputs.centres[active[offset]]
    return size


@inner
def put_difference(
    out: Nodes, at: int, column: int, scale: float, sample: Sample, inputs: Inputs, rng: Generator
) -> int:
    """Write `scale` times a column, less another column or one of its own values."""
    other = inputs.active[below(rng, len(inputs.active))]
    at = put_factor(out, put_op(out, at, Op.ADD), column, 1.0, inputs.signed[column])
    at = put(out, at, Op.CONSTANT, scale, True)
    if other == column or rng.random() < 0.2:
        value = sample.columns.values[column, below(rng, len(sample.y))]
        return put(out, at, Op.CONSTANT, -scale * value, True)
    ratio = math.exp(inputs.centres[column] - inputs.centres[other])
    ratio = 1.0 if 0.1 < ratio < 10.0 else ratio  # columns of like size may have like units
    at = put_factor(out, at, other, 1.0, inputs.signed[other])
    return put(out, at, Op.CONSTANT, scale * (ratio if rng.random() < 0.2 else -ratio), True)


@inner
def draw_term(
    template: Nodes, parent: Nodes, sample: Sample, inputs: Inputs, rng: Generator, out: Nodes
) -> int:
    """Fill a term's template at random, and return its length.

    A coefficient is left `free` if it only sets its product's size, and fixed if it is natural.
    """
    at = 0
    natural = rng.random() < 0.5
    for index in range(len(template)):
        hole = template[index].variable
        periodic = index > 0 and Op.SIN <= template[index - 1].op <= Op.COS
        size = log_uniform(rng, 0.3, 300.0 if periodic and rng.random() < 0.4 else 5.0)
        if template[index].op != Op.VARIABLE:
            at = copy(out, at, template, index, index + 1)
        elif hole == Hole.S:
            site = draw_site(parent, rng)
            at = copy(out, at, parent, site, end_of(parent, site))
        elif hole == Hole.D:
            column = inputs.active[below(rng, len(inputs.active))]
            scale = size / inputs.spreads[column]
            if natural and abs(math.log(inputs.spreads[column])) < _NATURAL_RANGE:
                scale = _NATURAL[below(rng, len(_NATURAL))]
            at = put_difference(out, at, column, scale, sample, inputs, rng)
        else:
            empty = 0.0 if hole == Hole.A else (0.5 if len(template) > 1 else 0.1)
            logarithm = _put_product(out, at, parent, inputs, empty, rng)
            at += len(inputs.active)
            sign = -1.0 if not periodic and rng.random() < 0.25 else 1.0
            if hole == Hole.A and natural and abs(logarithm) < _NATURAL_RANGE:
                at = put(out, at, Op.CONSTANT, sign * _NATURAL[below(rng, len(_NATURAL))], False)
            else:
                at = put(out, at, Op.CONSTANT, sign * size * math.exp(-logarithm), True)
    for index in range(at):
        out[index].free &= not is_exponent(out[:at], index)
    return at


@inner
def nudge_term(term: Nodes, inputs: Inputs, rng: Generator) -> None:
    """Change one or two exponents of a term, or one of its coefficients."""
    index = below(rng, len(term))
    for _ in range(20):
        if term[index].op == Op.FACTOR:
            break
        if term[index].op == Op.CONSTANT and len(term) > len(inputs.active) + 1:
            if index > 0 and term[index - 1].op == Op.FACTOR:
                natural = _NATURAL[below(rng, len(_NATURAL))]
                spread = log_uniform(rng, 0.01, 1.0) * (2.0 * rng.random() - 1.0)
                scaled = term[index].value * math.exp(spread)
                term[index].value = scaled if term[index].free else natural
                return
        index = below(rng, len(term))
    coefficient = term[coefficient_of(term, index)]
    while term[index].op == Op.FACTOR:
        step = _STEPS[below(rng, len(_STEPS))]
        if term[index].value != 0.0 and rng.random() < 0.2:
            step = -term[index].value
        _shift_exponent(term, index, step, inputs)
        if coefficient.free:
            coefficient.value *= math.exp(-step * inputs.centres[term[index].variable])
        if rng.random() < 0.7:
            return
        index = coefficient_of(term, index) - 1 - below(rng, len(inputs.active))
        if index < 0 or term[coefficient_of(term, index)].value != coefficient.value:
            return
