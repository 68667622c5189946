"""An episode's memory: the best few shapes of each size, and which to edit next."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import NODE, NODES, Formula, Nodes
from snip_jax.kernels import inner, shared
from snip_jax.search.bench import BENCH, Bench, Manner
from snip_jax.search.buffers import MAX_NODES, copy
from snip_jax.search.fitting import fit
from snip_jax.search.length import EXACT, describe
from snip_jax.search.rules import obeys
from snip_jax.search.terms import log_uniform

# Sizes count a formula's products and exponents.
SIZES = 20
SHAPES = 7
_FIT_STEPS = 25
# A formula may have this many degrees of freedom for each row of the sample.
_FREEDOM = 0.7
# Each pick draws its weights from their least up to this multiple, to visit the whole front.
_WEIGHT_RANGE = 9.0
_CHILD = 0.5  # what each child adds to its parent's `visits`

_ENTRY = np.dtype(
    [("length", "i8")]
    + [(name, "f8") for name in ("loss", "cost", "score", "shape", "rank", "visits", "fatigue")]
)


class Archive(NamedTuple):
    """`SHAPES` slots for each size. Slot i holds `nodes[i, :entries[i].length]`."""

    entries: np.ndarray
    nodes: Nodes

    def front(self, price: float) -> Iterator[tuple[Formula, float]]:
        """Each formula that is clearly more accurate than all cheaper ones, with its loss."""
        least = math.inf
        for slot in np.lexsort((self.entries["loss"], self.entries["cost"])):
            length, loss, *_ = self.entries[slot].item()
            if max(loss, EXACT) < least * math.exp(-price):
                least = max(loss, EXACT)
                yield Formula(self.nodes[slot, :length]), loss


def make_archive() -> Archive:
    """An empty archive."""
    entries = np.zeros(SIZES * SHAPES, _ENTRY)
    entries["score"] = entries["loss"] = math.inf
    return Archive(entries, np.zeros((SIZES * SHAPES, MAX_NODES), NODE))


@inner
def _shape(nodes: Nodes, stack: np.ndarray) -> tuple[int, float]:
    """A formula's size, and a hash that leaves out columns, numbers and the order of operands."""
    size = depth = 0
    for index in range(len(nodes) - 1, -1, -1):
        op = nodes[index].op
        if op == Op.CONSTANT:
            stack[depth] = 1.2345
            size, depth = size + 1, depth + 1
        elif op == Op.ADD:
            depth -= 1
            stack[depth - 1] += stack[depth]
        elif op == Op.MUL:
            depth -= 1
            stack[depth - 1] *= stack[depth]
        elif op == Op.POW:
            depth -= 1
            stack[depth - 1] = 1.0 + 1.0 / (op + stack[depth])
        elif op != Op.FACTOR:
            stack[depth - 1] = 1.0 + 1.0 / (op + stack[depth - 1])
    return size, float(np.float32(stack[0]))


@shared(NODES, BENCH, make_archive())
def offer(nodes: Nodes, bench: Bench, archive: Archive) -> tuple[float, bool]:
    """Fit a formula in place, and keep it if it is among the best shapes of its size.

    Returns its loss, and whether it is news.
    """
    entries, manner, signed = archive.entries, bench.manner, bench.inputs.signed
    if len(nodes) > MAX_NODES:
        return math.inf, False
    size, shape = _shape(nodes, bench.work.vectors[0])
    if size > SIZES or describe(nodes, signed)[1] > _FREEDOM * len(bench.sample.y):
        return math.inf, False
    loss = fit(nodes, bench.sample, bench.work, _FIT_STEPS, manner.tolerance)
    # What breaks the rules may yet lead somewhere, as free exponents do, but ends no episode.
    if bench.inputs.rules.binding and not obeys(nodes, signed, bench.inputs.rules, math.inf):
        return max(loss, 2 * EXACT), False
    cost, log_loss = describe(nodes, signed)[0], math.log(max(loss, EXACT))
    score = log_loss + manner.price * cost

    slot = (size - 1) * SHAPES
    for other in range(slot, slot + SHAPES):
        if entries[other].shape == shape:
            slot = other
            break
        if entries[other].score > entries[slot].score:
            slot = other
    entry = entries[slot]
    gain = (entry.score - score) / manner.price
    if not gain > 0.01:
        return loss, False
    if entry.shape != shape or gain > 1.0:
        entry.visits, entry.fatigue = 1.0, 0.0
    entry.length = copy(archive.nodes[slot], 0, nodes, 0, len(nodes))
    entry.loss, entry.cost, entry.score, entry.shape = loss, cost, score, shape
    entry.rank = -(max(1.0 - log_loss, 0.1) ** manner.concavity) / manner.concavity
    return loss, gain > 0.2


@inner
def pick(entries: np.ndarray, manner: Manner, rng: Generator) -> int:
    """The slot most worth an edit: accurate, short, and not yet tried often. -1 if none."""
    greed = manner.greed * log_uniform(rng, 1.0, _WEIGHT_RANGE)
    thrift = greed * manner.thrift * log_uniform(rng, 1.0, _WEIGHT_RANGE)
    best, least = -1, math.inf
    for slot in range(len(entries)):
        entry = entries[slot]
        priority = greed * entry.rank + thrift * entry.cost + entry.fatigue
        if entry.length and priority < least:
            best, least = slot, priority
    if best >= 0:
        entries[best].visits += _CHILD
        entries[best].fatigue = math.log(entries[best].visits)
    return best
