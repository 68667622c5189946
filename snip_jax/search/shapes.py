"""Finding the coefficients of a shape, which the decoder gives without any.

Most starts would leave one term drowning the others, or a function far out on its tail. So a start
is balanced from the leaves up, and only the best of several is fitted.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from jaxtyping import Bool
from numpy.random import Generator

from snip_jax.formula.elementary import log
from snip_jax.formula.evaluator import forward
from snip_jax.formula.operators import ARITY, Op
from snip_jax.formula.tree import NODE, Formula, Nodes
from snip_jax.kernels import inner, kernel
from snip_jax.search.buffers import MAX_NODES, coefficient_of, copy, end_of, parent_of
from snip_jax.search.fitting import Sample, Workspace, dot, fit, make_workspace, measure
from snip_jax.search.length import EXACT
from snip_jax.search.lifting import lift, scale_sum
from snip_jax.search.terms import log_uniform

# Rows that show a part's typical size, and the e-folds by which a plain coefficient may miss it.
_PROBED_ROWS, _PLAUSIBLE = 12, 2.5
# With these, two tries find nine in ten of the hard generator's laws from their shapes.
_DRAWS, _STEPS, _TOLERANCE = 6, 40, 0.08


@inner
def _log_size(nodes: Nodes, start: int, sample: Sample, work: Workspace) -> float:
    forward(nodes[start : end_of(nodes, start)], sample.columns, work.tape)
    total, count = 0.0, 0
    for value in work.tape.values[0, :_PROBED_ROWS]:
        if 0.0 < abs(value) < math.inf:
            total, count = total + log(abs(value)), count + 1
    return total / count if count else 0.0


@inner
def _balance_sum(
    nodes: Nodes, start: int, plain: float, sample: Sample, work: Workspace, rng: Generator
) -> None:
    """Bring each term to about the size of the first."""
    stop, first, sign = end_of(nodes, start), math.nan, 1.0
    while start < stop:
        if nodes[start].op == Op.ADD:
            start += 1
            continue
        coefficient = nodes[coefficient_of(nodes, start)]
        size = _log_size(nodes, start, sample, work)
        if math.isnan(first):
            first, sign = size, coefficient.value
        elif abs(size - first) > _PLAUSIBLE or rng.random() > plain:
            spread = 1.6 if sign * coefficient.value < 0.0 and rng.random() < 0.5 else 4.0
            coefficient.value *= math.exp(first - size) * log_uniform(rng, 1.0 / spread, spread)
        start = end_of(nodes, start)


@inner
def _balance(nodes: Nodes, plain: float, sample: Sample, work: Workspace, rng: Generator) -> float:
    """Draw a start, keeping each plausible coefficient with the chance `plain`. Its loss."""
    for index in range(len(nodes) - 1, -1, -1):
        op = nodes[index].op
        if op == Op.ADD and (index == 0 or nodes[parent_of(nodes, index)].op != Op.ADD):
            _balance_sum(nodes, index, plain, sample, work, rng)
        elif ARITY[op] == 1 and op != Op.FACTOR:
            size = _log_size(nodes, index + 1, sample, work)
            if abs(size) > _PLAUSIBLE or rng.random() > plain:
                low, high = (0.5, 15.0) if Op.SIN <= op <= Op.COS else (0.25, 3.5)
                if op >= Op.ARCSIN:
                    low, high = 0.1, 0.5
                scale = log_uniform(rng, low, high) * math.exp(-size)
                scale_sum(nodes, index + 1, end_of(nodes, index), scale)
    if measure(nodes, sample, work) == math.inf:
        return math.inf
    values, target = work.tape.values[0], work.residual
    for row in range(len(values)):
        values[row] *= sample.weights[row]
        target[row] = sample.weights[row] * sample.y[row]
    overlap = dot(values, target)
    scale = overlap / dot(values, values)
    scale_sum(nodes, 0, len(nodes), scale)
    return dot(target, target) - scale * overlap


@kernel
def _fit_shapes(
    shapes: Nodes,
    starts: np.ndarray,
    tries: np.ndarray,
    sample: Sample,
    work: Workspace,
    room: Nodes,
    rng: Generator,
    losses: np.ndarray,
) -> None:
    for number in range(len(losses)):
        best = shapes[starts[number] : starts[number + 1]]
        size = len(best)
        shape, draft, chosen = room[0, :size], room[1, :size], room[2, :size]
        copy(shape, 0, best, 0, size)
        for attempt in range(tries[number]):
            least = math.inf
            for draw in range(_DRAWS):
                copy(draft, 0, shape, 0, size)
                plain = 1.0 if attempt + draw == 0 else (0.6 if rng.random() < 0.5 else 0.1)
                loss = _balance(draft, plain, sample, work, rng)
                if loss < least:
                    least = loss
                    copy(chosen, 0, draft, 0, size)
            loss = fit(chosen, sample, work, _STEPS, _TOLERANCE) if least < math.inf else math.inf
            if loss < losses[number]:
                losses[number] = loss
                copy(best, 0, chosen, 0, size)
            if loss <= EXACT:
                break


def fit_shapes(
    tries: Mapping[Formula, int],
    sample: Sample,
    signed: Bool[np.ndarray, " columns"],
    rng: Generator,
) -> list[tuple[Formula, float]]:
    """Each formula lifted and fitted from so many starts, its own among them, with its loss.

    One that is too long for the search, or undefined from every start, has an infinite loss.
    """
    lifted = [lift(formula, signed).nodes for formula in tries]
    counts = np.array(
        [n * (len(f) <= MAX_NODES) for f, n in zip(lifted, tries.values(), strict=True)], int
    )
    nodes = np.frombuffer(bytearray().join(each.tobytes() for each in lifted), NODE)
    starts, losses = np.cumsum([0, *map(len, lifted)]), np.full(len(lifted), math.inf)
    work = make_workspace(MAX_NODES, MAX_NODES, len(sample.y))
    _fit_shapes(nodes, starts, counts, sample, work, np.zeros((3, MAX_NODES), NODE), rng, losses)
    return [
        (Formula(nodes[a:b]), loss)
        for a, b, loss in zip(starts, starts[1:], losses.tolist(), strict=False)
    ]
