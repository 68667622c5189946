"""One random edit of a lifted formula."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from snip_jax.formula.elementary import log
from snip_jax.formula.operators import ARITY, Op
from snip_jax.formula.tree import NODES, Nodes
from snip_jax.kernels import inner, shared
from snip_jax.search.bench import BENCH, DRAFT, RNG, TERM, TRIAL, Bench
from snip_jax.search.buffers import copy, end_of, is_exponent, parent_of, put, put_op
from snip_jax.search.fitting import Vector, dot, linearise, measure
from snip_jax.search.grammar import Family, Hole, Kind, draw_template
from snip_jax.search.guide import find_term, orthonormalise
from snip_jax.search.pruning import CUTS, cut
from snip_jax.search.terms import DIFFERENCE, below, draw_site, log_uniform, put_difference

# The chance to edit the whole formula, on top of its chance as one site among the rest.
_AT_ROOT = 0.2
# The chance that a new term has a function in it, and that a new multiplier has.
_TERM_FUNCTION, _MULTIPLIER_FUNCTION = 0.6, 0.85
# Bounds on the terms scored for one edit: all together cost about as much as its fits.
_MOST_DRAWS, _NUDGES_A_COLUMN = 50.0, 6.0
# The chance to take a term unseen, for a valley that the slope does not point to.
_BLIND = 0.08


@inner
def _substitute(
    parent: Nodes, site: int, start: int, template: Nodes, number: float, out: Nodes
) -> tuple[int, int]:
    """Draft the parent with a template at `site`, where U is the subtree at `start`.

    K and T are written as `number`. Returns the draft's length and T's place.
    """
    at, term = copy(out, 0, parent, 0, site), 0
    for index in range(len(template)):
        hole = template[index].variable
        if template[index].op != Op.VARIABLE:
            at = copy(out, at, template, index, index + 1)
        elif hole <= Hole.R:
            part = start if hole == Hole.U else start + 1
            part = end_of(parent, part) if hole == Hole.R else part
            at = copy(out, at, parent, part, end_of(parent, part))
        else:
            term, at = at, put(out, at, Op.CONSTANT, number, False)
    return copy(out, at, parent, end_of(parent, site), len(parent)), term


@inner
def _draw_atom(nodes: Nodes, rng: Generator) -> int:
    """The start of a random atom if one is easily found, else of any site."""
    site = 0
    for _ in range(8):
        site = draw_site(nodes, rng)
        if site and nodes[site].op > Op.FACTOR and nodes[parent_of(nodes, site)].op == Op.MUL:
            break
    return site


@inner
def _size(values: Vector) -> float:
    return math.sqrt(dot(values, values) / len(values))


@inner
def _restate_as_logarithm(residual: Vector, slope: Vector) -> None:
    """If a positive multiplier could remove the residual, restate it as that multiplier's log."""
    for row in range(len(residual)):
        if not residual[row] / slope[row] > -1.0:
            return
    for row in range(len(residual)):
        residual[row] = slope[row] * log(1.0 + residual[row] / slope[row])


@inner
def _grow(parent: Nodes, bench: Bench, multiplies: bool, rng: Generator) -> int:
    """Bring in a new term, or a new multiplier, chosen by the guide."""
    draft, work, grammar = bench.buffers[DRAFT], bench.work, bench.grammar
    site = 0 if rng.random() < _AT_ROOT else draw_site(parent, rng)
    family = Family.SCALE if multiplies else Family.GROW
    template = grammar.nodes[draw_template(grammar, family, rng)]
    if multiplies and len(template) == 1:
        site = _draw_atom(parent, rng)
    neutral = 1.0 if multiplies else 0.0
    size, place = _substitute(parent, site, site, template, neutral, draft)
    if measure(draft[:size], bench.sample, work) == math.inf:
        return 0
    count = linearise(draft[:size], bench.sample, work, True)
    slope = work.tape.slopes[place]
    if multiplies:
        _restate_as_logarithm(work.residual, slope)
    rank = orthonormalise(work, count)

    columns = len(bench.inputs.active)
    family, draws = Family.PRODUCT, 2 + columns
    if rng.random() < (_MULTIPLIER_FUNCTION if multiplies else _TERM_FUNCTION):
        family = Family.MULTIPLIER if multiplies and rng.random() < 0.7 else Family.TERM
        draws = int(log_uniform(rng, 2.0, _MOST_DRAWS))
    nudges = int(_NUDGES_A_COLUMN * (1 + columns) * rng.random())
    blind = rng.random() < _BLIND
    if blind:
        draws, nudges = 1, 0
    count, scale = find_term(parent, bench, slope, rank, family, multiplies, draws, nudges, rng)
    if count == 0:
        return 0
    if blind and not multiplies:
        scale *= log_uniform(rng, 1.0, 30.0) * (1.0 if rng.random() < 0.7 else -1.0)

    tail = copy(bench.buffers[TRIAL], 0, draft, place + 1, size)
    at = put(draft, put_op(draft, place, Op.MUL), Op.CONSTANT, scale, True)
    at = copy(draft, at, bench.buffers[TERM], 0, count)
    return copy(draft, at, bench.buffers[TRIAL], 0, tail)


@inner
def _wrap(parent: Nodes, bench: Bench, rng: Generator) -> int:
    """Put a subtree inside a function, swap its function, or join a sum's terms another way."""
    site = start = 0 if rng.random() < _AT_ROOT else draw_site(parent, rng)
    op, family = parent[site].op, Family.WRAP
    if op == Op.ADD and rng.random() < 0.25:
        family = Family.JOIN
    elif op != Op.FACTOR and (ARITY[op] == 1 or op == Op.POW) and rng.random() < 0.7:
        start += 1
    values = bench.work.tape.values[start]
    scale = log_uniform(rng, 0.2, 2.0) / _size(values)
    scale *= -1.0 if (values[0] < 0.0) != (rng.random() < 0.25) else 1.0
    if rng.random() < (0.6 if start > site else 0.15):
        scale = 1.0
    template = bench.grammar.nodes[draw_template(bench.grammar, family, rng)]
    return _substitute(parent, site, start, template, scale, bench.buffers[DRAFT])[0]


@inner
def _move_origin(parent: Nodes, bench: Bench, rng: Generator) -> int:
    """Replace a column by a difference, in one place or in all."""
    draft, difference = bench.buffers[DRAFT], bench.buffers[TERM]
    chosen = below(rng, len(parent))
    while chosen > 0 and parent[chosen].op != Op.FACTOR:
        chosen -= 1
    if parent[chosen].op != Op.FACTOR:
        return 0
    column, everywhere = parent[chosen].variable, rng.random() < 0.6
    put_difference(difference, column, bench.sample, bench.inputs, rng)
    if rng.random() < 0.5:
        difference[DIFFERENCE - 1].value *= 0.6 * rng.random() - 0.3
    at = 0
    for index in range(len(parent)):
        node = parent[index]
        if index == chosen or (everywhere and node.op == Op.FACTOR and node.variable == column):
            if at > 3 * len(parent):  # no room for more
                return 0
            at = put_op(draft, put_op(draft, at, Op.MUL), Op.POW)
            at = copy(draft, at, difference, 0, DIFFERENCE)
            at = put(draft, at, Op.CONSTANT, np.rint(node.value) or node.value, False)
        else:
            at = copy(draft, at, parent, index, index + 1)
    return at


@inner
def redraw_coefficients(nodes: Nodes, bench: Bench, share: float, rng: Generator) -> None:
    """Give a share of the products a random size: about 1, or the target's in the outer sum."""
    logarithm, term = 0.0, 0
    for index in range(len(nodes)):
        node = nodes[index]
        if index == term and node.op == Op.ADD:
            term += 1
        elif node.op == Op.FACTOR:
            logarithm += node.value * bench.inputs.centres[node.variable]
        elif node.op == Op.CONSTANT and not is_exponent(nodes, index):
            size = log_uniform(rng, 0.2, 5.0) * math.exp(-logarithm)
            if index >= term:
                size /= _size(bench.sample.weights)
                term = end_of(nodes, term)
            if rng.random() < share:
                node.value = math.copysign(size, node.value * (rng.random() - 0.2))
            logarithm = 0.0


@shared(NODES, BENCH, RNG)
def edit(parent: Nodes, bench: Bench, rng: Generator) -> int:
    """Draft a child of a formula in the buffer `DRAFT`. Its length, or 0 if there is none."""
    draft, choice, kind = bench.buffers[DRAFT], rng.random(), 0
    while bench.grammar.mix[kind] <= choice:
        kind += 1
    if kind <= Kind.SCALE:
        return _grow(parent, bench, kind == Kind.SCALE, rng)
    if kind == Kind.MOVE_ORIGIN:
        return _move_origin(parent, bench, rng)
    if kind == Kind.REDRAW:
        size = copy(draft, 0, parent, 0, len(parent))
        redraw_coefficients(draft[:size], bench, rng.random() + 0.2, rng)
        return size
    if measure(parent, bench.sample, bench.work) == math.inf:
        return 0
    if kind == Kind.WRAP:
        return _wrap(parent, bench, rng)
    size = 0
    for _ in range(10):
        index, way = below(rng, len(parent)), below(rng, CUTS)
        size = cut(parent, bench.work.tape, index, way, bench.inputs, draft)
        if size:
            break
    return size
