"""What one episode works with: its rows, its manner of searching, and its room to work in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from snip_jax.formula.evaluator import Tape, make_tape
from snip_jax.formula.tree import Nodes
from snip_jax.search.buffers import MAX_DRAFT, MAX_NODES, make_buffers
from snip_jax.search.exponents import INPUTS, Inputs
from snip_jax.search.fitting import SAMPLE, Sample, Workspace, make_workspace
from snip_jax.search.grammar import Grammar, make_grammar


class Manner(NamedTuple):
    """How an episode trades accuracy against length.

    Attributes:
        price: The fall in log loss that a nat of formula must buy.
        concavity: The power of the number of correct digits by which parents are ranked. Below 1,
            a tenth digit is worth less than a second: approximations gain digits for ever.
        greed: The least weight of that rank, against the log of a parent's children so far.
        thrift: The least weight of a parent's cost, against its rank.
        thawing: How readily exponents are freed, from 0 to 1.
        tolerance: The share of the loss that a step of a fit should gain.
    """

    price: float
    concavity: float
    greed: float
    thrift: float
    thawing: float
    tolerance: float


# By description length a nat must buy 2/rows of log loss; a little more, as fits flatter.
ROWS_A_NAT = 3.0
# For finding a law. Tuned on generated problems, where halving or doubling any one matters little.
LAW = Manner(price=0.15, concavity=0.35, greed=2.2, thrift=0.06, thawing=0.48, tolerance=0.12)
# For rewriting an exact formula: only the exact ones are worth editing.
SHORTER = LAW._replace(concavity=1.0, greed=1.0, thawing=0.2)


def for_trend(rows: int) -> Manner:
    """For following noisy rows, or rows with no short law, as closely as they can justify."""
    price = ROWS_A_NAT / rows
    return Manner(price, concavity=1.0, greed=5.0, thrift=0.4 * price, thawing=0.1, tolerance=0.02)


class Bench(NamedTuple):
    """All that one thread needs to edit formulas. The buffers are named by the constants below."""

    sample: Sample
    inputs: Inputs
    manner: Manner
    grammar: Grammar
    work: Workspace
    term_tape: Tape
    direction: Float[np.ndarray, " rows"]
    buffers: Nodes


PARENT, THAWED, DRAFT, CHILD, TERM, TRIAL, PARTS, BEST_PARTS = range(8)


def make_bench(sample: Sample, inputs: Inputs, manner: Manner) -> Bench:
    """A bench for one sample."""
    rows = len(sample.y)
    work, tape = make_workspace(MAX_DRAFT, 3 * MAX_NODES, rows), make_tape(MAX_DRAFT, rows)
    grammar = make_grammar(tuple(inputs.rules.allowed.tolist()))
    return Bench(sample, inputs, manner, grammar, work, tape, np.empty(rows), make_buffers(8))


# Examples, for the signatures of kernels.
BENCH, RNG = make_bench(SAMPLE, INPUTS, LAW), np.random.default_rng(0)
