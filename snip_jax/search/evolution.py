"""The kernel of an episode: pick a parent, edit it, fit the child, and keep what is good."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from snip_jax.formula.tree import Nodes
from snip_jax.kernels import inner, kernel
from snip_jax.search.archive import Archive, offer, pick
from snip_jax.search.bench import CHILD, DRAFT, PARENT, THAWED, Bench
from snip_jax.search.buffers import MAX_DRAFT, MAX_NODES, copy
from snip_jax.search.edits import edit, redraw_coefficients
from snip_jax.search.exponents import round_exponents, thaw
from snip_jax.search.fitting import measure
from snip_jax.search.length import EXACT
from snip_jax.search.lifting import normalise
from snip_jax.search.terms import log_uniform

FITS_A_CHILD = 3  # at most
# The chance to go on from the last child, however it fared: two edits can cross a ridge.
_AGAIN = 0.06


@inner
def _thawed(nodes: Nodes, bench: Bench, dense: bool, out: Nodes) -> int:
    measure(nodes, bench.sample, bench.work)
    return thaw(nodes, bench.work.tape, bench.inputs, dense, out)


@inner
def _develop(
    size: int, goal: float, bench: Bench, archive: Archive, rng: Generator
) -> tuple[int, float, int]:
    """Fit the draft as it is; if that shows promise, with its exponents freed and then rounded.

    `goal` is its parent's loss. Returns the length of the child that is left in the buffer
    `CHILD`, the best loss, and the fits made.
    """
    child, draft, manner = bench.buffers[CHILD], bench.buffers[DRAFT], bench.manner
    size = normalise(draft[:size], bench.inputs.signed, child)
    loss, news = offer(child[:size], bench, archive)
    promising = news or loss < goal * math.exp(-3.5 * manner.price)
    if not (EXACT < loss < math.inf and (promising or rng.random() < manner.thawing)):
        return size, loss, 1

    count = _thawed(child[:size], bench, rng.random() < manner.thawing, draft)
    free_loss = offer(draft[:count], bench, archive)[0]
    loss = min(loss, free_loss)
    reach = 0.5 if rng.random() < 0.5 else log_uniform(rng, 0.03, 0.5)
    gains = free_loss < goal * math.exp(-manner.price)
    if not (gains and round_exponents(draft[:count], bench.inputs, reach)):
        return size, loss, 2

    size = normalise(draft[:count], bench.inputs.signed, child)
    return size, min(loss, offer(child[:size], bench, archive)[0]), 3


@kernel
def evolve(
    seeds: Nodes,
    starts: np.ndarray,
    tries: int,
    budget: int,
    enough: float,
    bench: Bench,
    archive: Archive,
    halt: np.ndarray,
    rng: Generator,
) -> int:
    """Fill an archive from some lifted seeds, and then from edits. Returns the fits made.

    Seed i is `seeds[starts[i]:starts[i + 1]]`. It is fitted from its own constants and from
    `tries - 1` random ones. The episode ends after `budget` fits, at a loss of `enough`, or once
    `halt[0]` is set.
    """
    buffers, entries = bench.buffers, archive.entries
    parent, draft = buffers[PARENT], buffers[DRAFT]
    fits = trials = size = 0
    loss = goal = math.inf
    while fits + FITS_A_CHILD <= budget and loss > enough and not halt[0]:
        seed, attempt = divmod(trials, tries)
        trials += 1
        if seed + 1 < len(starts):
            drafted = copy(draft, 0, seeds, starts[seed], starts[seed + 1])
            if attempt:
                redraw_coefficients(draft[:drafted], bench, 1.0, rng)
        else:
            slot = pick(entries, bench.manner, rng)
            if slot < 0:
                break
            source = archive.nodes[slot, : entries[slot].length]
            if loss < math.inf and size <= MAX_NODES and rng.random() < _AGAIN:
                source = buffers[CHILD, :size]
            else:
                goal = entries[slot].loss
            source = parent[: copy(parent, 0, source, 0, len(source))]
            if rng.random() < bench.manner.thawing:
                dense = rng.random() < 0.5 * bench.manner.thawing
                count = _thawed(source, bench, dense, buffers[THAWED])
                source = buffers[THAWED, :count] if count <= MAX_NODES else source
            drafted = edit(source, bench, rng)

        loss, made = math.inf, 1
        if 0 < drafted <= MAX_DRAFT:
            size, loss, made = _develop(drafted, goal, bench, archive, rng)
        fits += made
    return fits
