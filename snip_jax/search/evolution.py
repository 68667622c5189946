"""An episode of the search: edit, fit and keep the best formulas of each size, in one kernel."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from snip_jax.formula.tree import NODE, NODES, Nodes
from snip_jax.kernels import inner, kernel, shared
from snip_jax.search.buffers import MAX_DRAFT, MAX_NODES, copy
from snip_jax.search.edits import edit, redraw_coefficients
from snip_jax.search.exponents import round_exponents, thaw
from snip_jax.search.fitting import fit, measure
from snip_jax.search.guide import BENCH, CHILD, DRAFT, PARENT, THAWED, Bench
from snip_jax.search.length import EXACT, describe, shape_of
from snip_jax.search.lifting import normalise
from snip_jax.search.terms import log_uniform

SIZES = 20
SHAPES = 12
ENTRY = np.dtype(
    [("length", "i8"), ("loss", "f8"), ("cost", "f8"), ("score", "f8"), ("shape", "f8"), ("visits", "f8"), ("rank", "f8")]
)


def make_archive() -> tuple[np.ndarray, Nodes]:
    """An empty archive: a table of `ENTRY`, and the nodes of each."""
    entries = np.zeros(SIZES * SHAPES, ENTRY)
    entries["score"] = entries["loss"] = math.inf
    return entries, np.zeros((SIZES * SHAPES, MAX_NODES), NODE)


@shared(NODES, BENCH, *make_archive())
def _offer(nodes: Nodes, bench: Bench, entries: np.ndarray, kept: Nodes) -> tuple[float, bool]:
    """Fit a formula in place, and keep it if it is among the best shapes of its size."""
    cost, freedom = describe(nodes, bench.inputs.signed)
    if len(nodes) > MAX_NODES or freedom > max(0.7 * len(bench.sample.y), 1.0):
        return math.inf, False
    size, shape = shape_of(nodes, bench.work.vectors[0], bench.tune[26] > 0.5)
    if size > SIZES:
        return math.inf, False
    loss = fit(nodes, bench.sample, bench.work, int(bench.tune[10]), bench.tune[11])
    cost = describe(nodes, bench.inputs.signed)[0]
    score = math.log(max(loss, EXACT)) + bench.tune[12] * cost
    slot = (size - 1) * SHAPES
    for other in range(slot, slot + int(bench.tune[13])):
        if entries[other].shape == shape:
            slot = other
            break
        if entries[other].score > entries[slot].score:
            slot = other
    entry = entries[slot]
    gain = entry.score - score
    if not gain > 1e-3:
        return loss, False
    if entry.shape != shape or gain > 0.1:
        entry.visits = 0.0
    entry.length, entry.loss, entry.cost = copy(kept[slot], 0, nodes, 0, len(nodes)), loss, cost
    entry.score, entry.shape, entry.rank = score, shape, -(max(1.0 - math.log(max(loss, EXACT)), 0.1) ** bench.tune[25]) / bench.tune[25]
    return loss, gain > 0.02


@inner
def _pick(entries: np.ndarray, tune: np.ndarray, rng: Generator) -> int:
    """The entry most worth an edit: accurate, short, and not yet tried often."""
    greed = log_uniform(rng, tune[14], tune[15])
    thrift = greed * log_uniform(rng, tune[16], tune[17])
    best, best_priority = -1, math.inf
    for slot in range(len(entries)):
        entry = entries[slot]
        if entry.length:
            priority = greed * entry.rank + thrift * entry.cost + entry.visits
            if priority < best_priority:
                best, best_priority = slot, priority
    if best >= 0:
        entries[best].visits = math.log(math.exp(entries[best].visits) + tune[18])
    return best


@inner
def _seen_before(nodes: Nodes, tried: np.ndarray, rng: Generator) -> bool:
    """Whether to skip a formula: the more often it was fitted, the likelier."""
    key = 0
    for index in range(len(nodes)):
        node = nodes[index]
        detail = int(12.0 * node.value) if not node.free else 1000 + (node.value < 0.0)
        key = (key * 1_000_003 + node.op + 32 * node.variable + 4099 * detail) & 0xFFFFFFFFFF
    slot = (key ^ key >> 20) % len(tried)
    if rng.random() * (1 + 2 * tried[slot]) > 1.0:
        return True
    tried[slot] += 1
    return False


@inner
def _develop(
    size: int, goal: float, bench: Bench, entries: np.ndarray, kept: Nodes, rng: Generator
) -> tuple[int, float, int]:
    """Fit the draft as it is; if that shows promise, with its exponents freed and then rounded.

    Returns the length of the result in the buffer `CHILD`, the best loss, and the fits made.
    """
    buffers, inputs, tune = bench.buffers, bench.inputs, bench.tune
    child, draft = buffers[CHILD], buffers[DRAFT]
    size = normalise(draft[:size], inputs.signed, child)
    if tune[58] and _seen_before(child[:size], bench.tried, rng):
        return size, math.inf, 0
    best, improved = _offer(child[:size], bench, entries, kept)
    fits = 1
    if not EXACT < best < math.inf:
        return size, best, fits
    if improved or best < tune[19] * goal or rng.random() < tune[20]:
        measure(child[:size], bench.sample, bench.work)
        count = thaw(child[:size], bench.work.tape, inputs, rng.random() < tune[21], draft)
        loss, improved = _offer(draft[:count], bench, entries, kept)
        fits += 1
        reach = 0.5 if rng.random() < 0.5 else log_uniform(rng, 0.03, 0.5)
        if loss < 0.9 * goal and round_exponents(draft[:count], inputs, reach):
            size = normalise(draft[:count], inputs.signed, child)
            best = min(best, _offer(child[:size], bench, entries, kept)[0])
            fits += 1
        best = min(best, loss)
    return size, best, fits


@kernel
def evolve(
    seeds: Nodes,
    starts: np.ndarray,
    tries: int,
    scores: np.ndarray,
    budget: int,
    bench: Bench,
    entries: np.ndarray,
    kept: Nodes,
    halt: np.ndarray,
    rng: Generator,
) -> int:
    """Fill an archive from the seeds, `seeds[starts[i]:starts[i + 1]]`, and from edits of them.

    Ends after `budget` fits, at an exact fit, or once `halt[0]` is set. Returns the fits made.
    """
    buffers, tune = bench.buffers, bench.tune
    parent, thawed = buffers[PARENT], buffers[THAWED]
    fits = trials = size = 0
    loss = goal = math.inf
    again = False
    while fits + 3 <= budget and loss > EXACT and not halt[0]:
        seed, attempt = divmod(trials, tries)
        trials += 1
        if seed < len(scores):
            source = seeds[starts[seed] : starts[seed + 1]]
            drafted = normalise(source, bench.inputs.signed, buffers[DRAFT])
            if attempt:
                redraw_coefficients(buffers[DRAFT][:drafted], bench, 1.0, rng)
        else:
            # Sometimes go on from the last child, however it fared: two edits can cross a ridge.
            again = loss < math.inf and rng.random() < tune[22]
            if again:
                size = copy(parent, 0, buffers[CHILD], 0, min(size, MAX_NODES))
            else:
                slot = _pick(entries, tune, rng)
                if slot < 0:
                    break
                size, goal = copy(parent, 0, kept[slot], 0, entries[slot].length), entries[slot].loss
            source = parent[:size]
            if rng.random() < tune[23]:
                measure(source, bench.sample, bench.work)
                count = thaw(source, bench.work.tape, bench.inputs, rng.random() < tune[24], thawed)
                source = thawed[:count] if count <= MAX_NODES else source
            drafted = edit(source, bench, rng)
        loss, made = math.inf, 1
        if 0 < drafted <= MAX_DRAFT:
            size, loss, made = _develop(drafted, goal, bench, entries, kept, rng)
        fits += max(made, trials % 4 == 0)
        if seed < len(scores):
            scores[seed] = min(scores[seed], math.log(max(loss, EXACT)) + tune[12] * drafted)
    return fits
