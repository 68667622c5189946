"""Choosing a new term by what it would explain, at a fiftieth of the cost of fitting it.

A candidate changes the formula's output along some direction. The part of that direction which
the formula's own numbers cannot reach is compared with the residual. This score test predicts
the loss after a whole refit, where a plain correlation with the residual does not.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from snip_jax.formula.elementary import log
from snip_jax.formula.evaluator import forward
from snip_jax.formula.tree import NODES, Nodes
from snip_jax.kernels import inner, shared
from snip_jax.search.bench import BENCH, BEST_PARTS, PARTS, RNG, TERM, TRIAL, Bench
from snip_jax.search.buffers import copy
from snip_jax.search.fitting import SAMPLE, Vector, Workspace, dot
from snip_jax.search.grammar import Family, draw_template
from snip_jax.search.terms import Change, assemble, change_parts, parts_length

# The share of nudges that try another function of the same argument, or the reverse.
_SWAPS = 0.3


@inner
def _remove(vector: Vector, basis: np.ndarray, rank: int) -> None:
    for index in range(rank):
        axis = basis[index]
        share = dot(axis, vector)
        for row in range(len(vector)):
            vector[row] -= share * axis[row]


@inner
def orthonormalise(work: Workspace, count: int) -> int:
    """Make the Jacobian's first rows a basis of its span, and take that out of the residual."""
    basis, rank = work.jacobian, 0
    for index in range(count):
        vector, target = basis[index], basis[rank]
        before = dot(vector, vector)
        _remove(vector, basis, rank)
        after = dot(vector, vector)
        if after > 1e-16 * before:
            scale = 1.0 / math.sqrt(after)
            for row in range(len(vector)):
                target[row] = vector[row] * scale
            rank += 1
    _remove(work.residual, basis, rank)
    return rank


@inner
def _score(
    values: Vector, slope: Vector, work: Workspace, direction: Vector, rank: int, multiplies: bool
) -> tuple[float, float]:
    """The squared error that a term with these values would remove, and a coefficient for it."""
    negative = 0
    if multiplies:
        for row in range(len(values)):
            negative += values[row] <= 0.0
    # A multiplier of one sign adds its logarithm to that of what it multiplies.
    logarithmic = multiplies and (negative == 0 or negative == len(values))
    if logarithmic:
        for row in range(len(values)):
            direction[row] = slope[row] * log(abs(values[row]))
    else:
        for row in range(len(values)):
            direction[row] = slope[row] * values[row]
    whole = new = dot(direction, direction)
    if not 0.0 < whole < math.inf:
        return -math.inf, 0.0
    for index in range(rank):
        new -= dot(work.jacobian[index], direction) ** 2
    along = dot(direction, work.residual)
    if new < 1e-13 * whole:
        return -math.inf, 0.0
    if logarithmic:
        typical = math.exp(dot(direction, slope) / dot(slope, slope))
        return 2.0 * along - new, (-1.0 if negative else 1.0) / typical
    if multiplies:
        return along * along / new, (along + dot(direction, slope)) / whole
    # The full step needs the other numbers to move too, so start no further than the residual.
    limit = math.sqrt(dot(work.residual, work.residual) / whole)
    return along * along / new, max(-limit, min(limit, along / new))


@shared(NODES, BENCH, SAMPLE.y, 1, 1, True, 1, 1, RNG)
def find_term(
    parent: Nodes,
    bench: Bench,
    slope: Vector,
    rank: int,
    family: int,
    multiplies: bool,
    draws: int,
    nudges: int,
    rng: Generator,
) -> tuple[int, float]:
    """Leave the best of some random terms, improved by some nudges, in the buffer `TERM`.

    `slope` is the derivative of the weighted output by the term. Returns the term's length, or 0,
    and a coefficient to start it from.
    """
    buffers, inputs = bench.buffers, bench.inputs
    parts, best_parts, trial = buffers[PARTS], buffers[BEST_PARTS], buffers[TRIAL]
    columns = len(inputs.active)
    squares = dot(bench.work.residual, bench.work.residual)
    size, best_score, best_coefficient = 0, math.inf, 0.0
    place = best_place = draw_template(bench.grammar, family, rng)
    for attempt in range(draws + nudges):
        change, fresh = Change.ALL, True
        if attempt >= draws and size:
            copy(parts, 0, best_parts, 0, parts_length(best_parts, columns))
            place, change, fresh = best_place, Change.NUDGE, False
            if family != Family.PRODUCT and rng.random() < _SWAPS:
                fresh = rng.random() < 0.7
                change = Change.SCALES if fresh else Change.ARGUMENTS
        if fresh:
            place = draw_template(bench.grammar, family, rng)
        template = bench.grammar.nodes[place]
        change_parts(parts, change, template, parent, bench.sample, inputs, rng)
        count, weight = assemble(template, parts, columns, trial)
        forward(trial[:count], bench.sample.columns, bench.term_tape)
        values = bench.term_tape.values[0]
        gain, coefficient = _score(values, slope, bench.work, bench.direction, rank, multiplies)
        score = math.log(max(1.0 - gain / squares, 1e-12)) + 0.2 * bench.manner.price * weight
        if score < best_score and 0.0 < abs(coefficient) < math.inf:
            size = copy(buffers[TERM], 0, trial, 0, count)
            best_score, best_coefficient, best_place = score, coefficient, place
            copy(best_parts, 0, parts, 0, parts_length(parts, columns))
    return size, best_coefficient
