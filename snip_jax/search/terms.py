"""Drawing new terms at random, and changing them a little."""

from __future__ import annotations

import enum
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
_INHERITED = np.array([1.0, 1.0, 1.0, 1.0, 1.0, -1.0, -1.0, 2.0])
_STEPS = np.array([1.0, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0, 2.0, -2.0])
# Multipliers of an argument whose columns are angles, or have no units.
_NATURAL = np.array([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 0.5, math.pi, 2 * math.pi])
# A product this many e-folds from 1 is plainly not such an argument.
_NATURAL_RANGE = 4.0
_FASTEST_WAVE = 300.0  # radians over a column's typical size
_LIKE_SIZE = 2.3  # columns within this many e-folds of each other may have the same units
DIFFERENCE = 5  # the nodes in one


class Change(enum.IntEnum):
    """What `change_parts` draws anew."""

    ALL = 0
    ARGUMENTS = enum.auto()
    SCALES = enum.auto()
    NUDGE = enum.auto()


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
def _shift_exponent(product: Nodes, index: int, step: float, inputs: Inputs) -> None:
    """Change an exponent. A coefficient that is `free` follows, to keep the product's size."""
    node = product[index]
    node.value += step
    node.odd = inputs.signed[node.variable] and is_odd(np.rint(node.value))
    if product[-1].free:
        product[-1].value *= math.exp(-step * inputs.centres[node.variable])


@inner
def _multiply_by(product: Nodes, parent: Nodes, index: int, power: float, inputs: Inputs) -> None:
    """Multiply by a power of the parent's product at or after `index`, with whole exponents."""
    index = coefficient_of(parent, index) - 1
    while index >= 0 and parent[index].op == Op.FACTOR:
        for place in range(len(product) - 1):
            if product[place].variable == parent[index].variable:
                _shift_exponent(product, place, power * np.rint(parent[index].value), inputs)
        index -= 1


@inner
def _draw_product(
    product: Nodes, parent: Nodes, inputs: Inputs, empty: float, inherited: float, rng: Generator
) -> None:
    """A factor for each active column, mostly to the power 0, and a coefficient that makes it 1."""
    columns = len(inputs.active)
    for place in range(columns):
        put_factor(product, place, inputs.active[place], 0.0, False)
    put(product, columns, Op.CONSTANT, 1.0, True)
    if rng.random() < empty:
        return
    if rng.random() < inherited:
        index, power = below(rng, len(parent)), _INHERITED[below(rng, len(_INHERITED))]
        _multiply_by(product, parent, index, power, inputs)
        if rng.random() < 0.3:  # the ratio of two terms has no units
            _multiply_by(product, parent, below(rng, len(parent)), -power, inputs)
        for place in range(columns):
            if product[place].value != 0.0:
                return
    while True:
        step = _EXPONENTS[below(rng, len(_EXPONENTS))]
        _shift_exponent(product, below(rng, columns), step, inputs)
        if rng.random() < 0.6:
            return


@inner
def _nudge_product(product: Nodes, inputs: Inputs, rng: Generator) -> None:
    while True:
        place, step = below(rng, len(product) - 1), _STEPS[below(rng, len(_STEPS))]
        if product[place].value != 0.0 and rng.random() < 0.2:
            step = -product[place].value
        _shift_exponent(product, place, step, inputs)
        if rng.random() < 0.7:
            return


@inner
def _draw_scale(log_size: float, periodic: bool, rng: Generator) -> tuple[float, bool]:
    """A multiplier for an argument of some size, and whether it was drawn to suit that size."""
    sign = -1.0 if not periodic and rng.random() < 0.2 else 1.0
    if abs(log_size) < _NATURAL_RANGE and rng.random() < 0.4:
        return sign * _NATURAL[below(rng, len(_NATURAL))], False
    largest = _FASTEST_WAVE if periodic and rng.random() < 0.4 else 6.0
    return sign * log_uniform(rng, 0.3, largest) * math.exp(-log_size), True


@inner
def put_difference(out: Nodes, column: int, sample: Sample, inputs: Inputs, rng: Generator) -> None:
    """Write a column less another, or less one of its own values, in `DIFFERENCE` nodes."""
    other = inputs.active[below(rng, len(inputs.active))]
    at = put_factor(out, put_op(out, 0, Op.ADD), column, 1.0, inputs.signed[column])
    at = put(out, at, Op.CONSTANT, 1.0, True)
    if other == column or rng.random() < 0.15:
        power, ratio = 0.0, sample.columns.values[column, below(rng, len(sample.y))]
    else:
        shift = inputs.centres[column] - inputs.centres[other]
        power, ratio = 1.0, math.exp(shift) if abs(shift) > _LIKE_SIZE else 1.0
        ratio *= -1.0 if rng.random() < 0.15 else 1.0
    put(out, put_factor(out, at, other, power, inputs.signed[other]), Op.CONSTANT, -ratio, True)


@inner
def _rename_column(nodes: Nodes, inputs: Inputs, rng: Generator) -> None:
    """Put a random column for one that a subtree reads: laws repeat a pattern over like columns."""
    old = nodes[max(coefficient_of(nodes, below(rng, len(nodes))) - 1, 0)]
    if old.op != Op.FACTOR:
        return
    column, new = old.variable, inputs.active[below(rng, len(inputs.active))]
    shift = inputs.centres[column] - inputs.centres[new]
    for index in range(len(nodes)):
        node = nodes[index]
        if node.op == Op.FACTOR and node.variable == column:
            node.variable, node.odd = new, inputs.signed[new] and is_odd(np.rint(node.value))
            if abs(shift) > _LIKE_SIZE:
                nodes[coefficient_of(nodes, index)].value *= math.exp(shift * node.value)


@inner
def _holes(template: Nodes) -> tuple[int, bool]:
    """A bit for each hole of a template, and whether it has a wave."""
    holes, periodic = 0, False
    for index in range(len(template)):
        periodic |= Op.SIN <= template[index].op <= Op.COS
        if template[index].op == Op.VARIABLE:
            holes |= 1 << template[index].variable
    return holes, periodic


@inner
def change_parts(
    parts: Nodes,
    change: int,
    template: Nodes,
    parent: Nodes,
    sample: Sample,
    inputs: Inputs,
    rng: Generator,
) -> None:
    """Change what fills a template's holes. `parts` holds P, A, D and then S."""
    width = len(inputs.active) + 1
    amplitude, argument = parts[:width], parts[width : 2 * width]
    difference = parts[2 * width : 2 * width + DIFFERENCE]
    repeat = 2 * width + DIFFERENCE
    holes, periodic = _holes(template)
    if change == Change.NUDGE:
        hole = 0
        for _ in range(12):
            hole = Hole.P + below(rng, 4)
            if holes >> hole & 1:
                break
        if hole == Hole.P:
            _nudge_product(amplitude, inputs, rng)
        elif hole == Hole.A and rng.random() < 0.7:
            _nudge_product(argument, inputs, rng)
        elif hole == Hole.S:
            _rename_column(parts[repeat : end_of(parts, repeat)], inputs, rng)
        else:
            step = log_uniform(rng, 0.01, 1.0) * (2.0 * rng.random() - 1.0)
            if hole == Hole.A:
                argument[-1].value *= math.exp(step)
            elif difference[3].value == 0.0 and rng.random() < 0.5:
                spread = inputs.spreads[difference[1].variable]
                difference[4].value += step * difference[2].value * spread
            else:
                difference[2].value *= math.exp(step)
                difference[4].value *= math.exp(step)
        return

    if change == Change.ALL:
        _draw_product(amplitude, parent, inputs, 0.5 if len(template) > 1 else 0.1, 0.5, rng)
    if change != Change.SCALES:
        _draw_product(argument, parent, inputs, 0.0, 0.5, rng)
        column = inputs.active[below(rng, len(inputs.active))]
        put_difference(difference, column, sample, inputs, rng)
    if holes >> Hole.S & 1:
        site = draw_site(parent, rng)
        stop = copy(parts, repeat, parent, site, end_of(parent, site))
        for _ in range(below(rng, 4)):
            _rename_column(parts[repeat:stop], inputs, rng)
    if holes >> Hole.A & 1:
        log_size = 0.0
        for place in range(width - 1):
            log_size += argument[place].value * inputs.centres[argument[place].variable]
        argument[-1].value, argument[-1].free = _draw_scale(log_size, periodic, rng)
    if holes >> Hole.D & 1:
        log_size = math.log(inputs.spreads[difference[1].variable])
        scale = _draw_scale(log_size, periodic and not holes >> Hole.A & 1, rng)[0]
        difference[4].value *= scale / difference[2].value
        difference[2].value = scale


@inner
def parts_length(parts: Nodes, columns: int) -> int:
    """How many nodes the parts take up."""
    return end_of(parts, 2 * (columns + 1) + DIFFERENCE)


@inner
def assemble(template: Nodes, parts: Nodes, columns: int, out: Nodes) -> tuple[int, float]:
    """Fill a template's holes. Returns the term's length, and the size of its exponents."""
    at, weight = 0, 0.0
    for index in range(len(template)):
        if template[index].op != Op.VARIABLE:
            at = copy(out, at, template, index, index + 1)
            continue
        hole = template[index].variable
        start = min(hole - Hole.P, 2) * (columns + 1) + (DIFFERENCE if hole == Hole.S else 0)
        for place in range(start, end_of(parts, start)):
            node = parts[place]
            if node.op != Op.FACTOR or node.value != 0.0:
                at = copy(out, at, parts, place, place + 1)
                weight += 1.0 + abs(node.value) if node.op == Op.FACTOR else 0.0
                out[at - 1].free = False
    return at, weight
