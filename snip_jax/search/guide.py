"""Choosing a new term by what it would explain, at a fiftieth of the cost of fitting it.

A candidate changes the formula's output along some direction. The part of that direction which
the formula's own numbers cannot reach is compared with the residual. This score test predicts
the loss after a whole refit, where a plain correlation with the residual does not.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from snip_jax.formula.evaluator import Tape, forward, make_tape
from snip_jax.formula.elementary import log
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import NODES, Nodes
from snip_jax.kernels import inner, shared
from snip_jax.search.buffers import MAX_DRAFT, copy, make_buffers
from snip_jax.search.exponents import INPUTS, Inputs
from snip_jax.search.fitting import SAMPLE, Sample, Vector, Workspace, dot, make_workspace
from snip_jax.search.grammar import Family, Grammar, draw_template, make_grammar
from snip_jax.search.terms import Change, assemble, change_parts, parts_length


class Bench(NamedTuple):
    """All that one thread needs to edit formulas."""

    sample: Sample
    inputs: Inputs
    grammar: Grammar
    work: Workspace
    term_tape: Tape
    direction: Float[np.ndarray, " rows"]
    buffers: Nodes
    tried: np.ndarray
    tune: np.ndarray


TERM, TRIAL, DRAFT, THAWED, CHILD, PARENT, PARTS, BEST_PARTS = range(8)  # the buffers

import os
TUNE = np.zeros(64)
for _k, _v in {0:.02,1:.15,2:.5,3:40,4:9,5:.15,6:.65,7:.35,8:.15,9:.4,10:25,11:.07,12:.1,13:6,14:1,15:8,16:.06,17:.5,25:.55,27:.1,28:.5,29:.3,36:.65,37:1,38:.4,39:.4,40:.3,41:500,42:2,58:1,59:0,43:.8,44:256,45:.7,46:300,47:3,48:5,49:3,50:.1,51:.05,52:.1,53:.02,54:.3,55:.05,56:.005,57:.2,25:.4,14:1.5,15:12,16:.04,17:.5,24:.15,5:.08,34:.4,30:32,18:.3,19:.7,20:.35,21:.4,22:.07,23:.5,24:.3,
   30:64,31:.15,32:.4,33:500,34:.3,35:.2}.items():
    TUNE[_k] = _v


def make_bench(sample: Sample, inputs: Inputs) -> Bench:
    """A bench for one sample."""
    rows = len(sample.y)
    work, tape = make_workspace(MAX_DRAFT, 128, rows), make_tape(MAX_DRAFT, rows)
    return Bench(sample, inputs, make_grammar(), work, tape, np.empty(rows), make_buffers(8), np.zeros(8191, np.int32), TUNE)


# Examples, for the signatures of kernels.
BENCH, RNG = make_bench(SAMPLE, INPUTS), np.random.default_rng(0)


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
    buffers, inputs, tune = bench.buffers, bench.inputs, bench.tune
    parts, best_parts, trial = buffers[PARTS], buffers[BEST_PARTS], buffers[TRIAL]
    columns = len(inputs.active)
    squares = dot(bench.work.residual, bench.work.residual)
    size, best_score, best_coefficient = 0, math.inf, 0.0
    place = best_place = draw_template(bench.grammar, family, rng)
    # Either look for an argument, or keep the first and look for the function that suits it.
    keeps_argument = family != Family.PRODUCT and rng.random() < tune[28]
    for attempt in range(draws + nudges):
        change = Change.SCALES if attempt and keeps_argument else Change.ALL
        fresh = True
        if attempt >= draws and size:
            copy(parts, 0, best_parts, 0, parts_length(best_parts, columns))
            place, change, fresh = best_place, Change.NUDGE, False
            if family != Family.PRODUCT and rng.random() < tune[29]:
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
        score = math.log(max(1.0 - gain / squares, 1e-12)) + tune[0] * weight
        if score < best_score and 0.0 < abs(coefficient) < math.inf:
            size = copy(buffers[TERM], 0, trial, 0, count)
            best_score, best_coefficient, best_place = score, coefficient, place
            copy(best_parts, 0, parts, 0, parts_length(parts, columns))
    return size, best_coefficient
