"""One unit of the search's work: a fresh sample of rows, a start, and a budget of fits.

Restarts matter more than length: a chain of edits soon runs into an approximation that no single
edit improves. So episodes are many and short, and differ in their rows, weights and target.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snip_jax.formula.tree import NODE, Formula, constant, factor
from snip_jax.search.archive import make_archive
from snip_jax.search.bench import ROWS_A_NAT, Manner, make_bench
from snip_jax.search.buffers import MAX_NODES
from snip_jax.search.evolution import evolve
from snip_jax.search.exponents import Inputs
from snip_jax.search.fitting import Sample
from snip_jax.search.front import Front
from snip_jax.search.length import EXACT, describe
from snip_jax.search.lifting import lift
from snip_jax.search.noise import Noise
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.pruning import prune
from snip_jax.search.screening import choose_columns
from snip_jax.search.targets import PLAIN, Target

# A formula within this factor of the front, before it is fitted to all rows, may yet join it.
_WORTH_REFITTING = 2.0


@dataclass(frozen=True)
class Episode:
    """What to search. `rng` is the episode's own, and `front` is as it stood at the planning."""

    front: Front
    rng: np.random.Generator
    manner: Manner
    budget: int
    rows: int
    noise: Noise
    seeds: Sequence[Formula] = ()
    target: Target = PLAIN
    tries: int = 1
    enough: float = EXACT


@dataclass(frozen=True)
class Outcome:
    """The candidates that might join the front, the fits made, and how each seed scored."""

    candidates: list[Candidate]
    fits: int
    seed_scores: np.ndarray


def _power_law(sample: Sample, inputs: Inputs) -> Formula:
    """The product of powers that a regression of logarithms gives."""
    active = inputs.active
    rows = (sample.y != 0) & (sample.columns.values[active] != 0).all(axis=0)
    if rows.sum() < len(active) + 2:
        return constant(1.0)
    logs, target = sample.columns.logs[active][:, rows].T, np.log(np.abs(sample.y[rows]))
    exponents = np.linalg.lstsq(logs - logs.mean(axis=0), target - target.mean())[0]
    odd = inputs.signed[active] & (np.rint(exponents) % 2 == 1)
    signs = np.sign(sample.y[rows]) * sample.columns.signs[active[odd]][:, rows].prod(axis=0)
    size = np.exp(np.clip((target - logs @ exponents).mean(), -700, 700))
    formula = constant(math.copysign(size, signs.sum()))
    for column, exponent, is_odd in zip(active, exponents, odd, strict=True):
        formula = factor(formula, column, exponent, odd=is_odd, free=True)
    return formula


def run_episode(problem: Problem, episode: Episode, halt: np.ndarray) -> Outcome:
    """Search until the budget is spent, a loss is small enough, or `halt[0]` is set."""
    rng, signed = episode.rng, problem.inputs.signed
    rows = rng.choice(len(problem.y), min(episode.rows, len(problem.y)), replace=False)
    plain = problem.sample(episode.noise, rows)
    sample = episode.target.restate(plain)
    inputs = problem.inputs._replace(active=choose_columns(problem, episode.front, rng))

    starts = [*episode.seeds] or [_power_law(sample, inputs)]
    starts.append(constant(1.0 / sample.weights.mean()))
    seeds = [lift(each, signed).nodes for each in starts]
    seeds = [each if len(each) <= MAX_NODES else each[:0] for each in seeds]
    # On a handful of rows a nat is worth more than any manner's price.
    manner = episode.manner._replace(price=max(episode.manner.price, ROWS_A_NAT / len(rows)))
    archive, scores = make_archive(), np.full(len(seeds), math.inf)
    fits = evolve(
        np.concatenate(seeds, dtype=NODE),
        np.cumsum([0, *map(len, seeds)]),
        episode.tries,
        episode.budget,
        episode.enough,
        make_bench(sample, inputs, manner),
        archive,
        halt,
        rng,
        scores,
    )

    found = []
    for kept, loss in archive.front(episode.manner.price):
        formula = lift(episode.target.back(kept), signed)
        if len(formula) > MAX_NODES:
            continue
        if loss <= EXACT:
            formula = prune(formula, plain, inputs, len(rows))[0]
        bar = _WORTH_REFITTING * episode.front.loss_at(describe(formula.nodes, signed)[0])
        if loss <= EXACT or problem.loss(formula) < bar:
            found.append(problem.fit(formula, episode.noise))
    return Outcome(found, fits, scores)
