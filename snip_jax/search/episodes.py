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
from snip_jax.search.buffers import MAX_NODES
from snip_jax.search.evolution import evolve, make_archive
from snip_jax.search.fitting import Sample
from snip_jax.search.front import Front
from snip_jax.search.guide import TUNE, make_bench
from snip_jax.search.length import EXACT, description_length
from snip_jax.search.lifting import lift
from snip_jax.search.noise import Noise, normalised
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.pruning import prune
from snip_jax.search.screening import choose_columns
from snip_jax.search.targets import PLAIN, View, draw_view


@dataclass(frozen=True)
class Episode:
    """What to search. `rng` is the episode's own, and `front` is as it stood at the planning."""

    budget: int
    rows: int
    noise: Noise
    view: View
    seeds: Sequence[Formula]
    front: Front
    rng: np.random.Generator
    tries: int = 1


@dataclass(frozen=True)
class Outcome:
    """The candidates that might join the front, the fits made, and how each seed scored."""

    candidates: list[Candidate]
    fits: int
    seed_scores: np.ndarray


def _luby(index: int) -> int:
    """The restart lengths 1, 1, 2, 1, 1, 2, 4, ..., which are near the best for any problem."""
    index += 1
    while index != (full := 2 ** index.bit_length() - 1):
        index -= full // 2
    return (index + 1) // 2


def plan_episode(
    problem: Problem, front: Front, index: int, noisy: bool, rng: np.random.Generator
) -> Episode:
    """Draw the settings of an episode. `noisy` says that the best formula leaves mostly noise."""
    budget = int(TUNE[33] * min(_luby(index), 16))
    rows = int(TUNE[30])
    noise = problem.noises[0 if rng.random() < 1 - TUNE[32] else rng.integers(1, 3)]
    if noisy and rng.random() < 0.8:
        noise = front.best.noise
    if index > 1 and rng.random() < (0.6 if noisy else TUNE[31]):
        rows *= 3
    view, seeds = PLAIN, []
    if index > 1 and rng.random() < TUNE[34]:
        picks = [front.candidates[i] for i in rng.integers(len(front.candidates), size=3)]
        picks += [front.best] if noisy or rng.random() < TUNE[35] else []
        seeds = [pick.formula for pick in picks if not pick.exact]
    elif index > 1:
        view = draw_view(problem.y, rng)
    return Episode(budget, rows, noise, view, seeds, front, rng)


def _power_law(sample: Sample, active: np.ndarray, signed: np.ndarray) -> Formula:
    """The product of powers that a regression of logarithms gives."""
    rows = (sample.y != 0) & (sample.columns.values[active] != 0).all(axis=0)
    if rows.sum() < len(active) + 2:
        return constant(1.0)
    logs, target = sample.columns.logs[active][:, rows].T, np.log(np.abs(sample.y[rows]))
    exponents = np.linalg.lstsq(logs - logs.mean(axis=0), target - target.mean())[0]
    odd = signed[active] & (np.rint(exponents) % 2 == 1)
    signs = np.sign(sample.y[rows]) * sample.columns.signs[active[odd]][:, rows].prod(axis=0)
    size = np.exp(np.clip((target - logs @ exponents).mean(), -700, 700))
    formula = constant(math.copysign(size, signs.sum()))
    for column, exponent, is_odd in zip(active, exponents, odd, strict=True):
        formula = factor(formula, column, exponent, odd=is_odd, free=True)
    return formula


def run_episode(problem: Problem, episode: Episode, halt: np.ndarray) -> Outcome:
    """Search until the budget is spent, a fit is exact, or `halt[0]` is set."""
    rng, view = episode.rng, episode.view
    rows = rng.choice(len(problem.y), min(episode.rows, len(problem.y)), replace=False)
    plain = sample = problem.sample(episode.noise, rows)
    if view is not PLAIN:
        with np.errstate(all="ignore"):
            y, weights = view.forward(plain.y), plain.weights / np.abs(view.slope(plain.y))
            weights = normalised(y, weights)
        sample = Sample(plain.columns, y, weights) if np.isfinite(y * weights).all() else plain
        view = PLAIN if sample is plain else view
    inputs = problem.inputs._replace(active=choose_columns(problem, episode.front, rng))

    seeds = [*episode.seeds, constant(1.0 / sample.weights.mean())]
    if not episode.seeds:
        seeds.append(_power_law(sample, inputs.active, inputs.signed))
    entries, kept = make_archive()
    nodes = np.concatenate([seed.nodes for seed in seeds], dtype=NODE)
    starts = np.cumsum([0, *map(len, seeds)])
    bench = make_bench(sample, inputs)
    scores = np.full(len(seeds), math.inf)
    fits = evolve(
        nodes, starts, episode.tries, scores, episode.budget, bench, entries, kept, halt, rng
    )

    found = []
    least = math.inf
    for slot in np.lexsort((entries["loss"], entries["cost"])):
        length, loss, cost = entries[["length", "loss", "cost"]][slot].item()
        if not loss < 0.9 * least:
            continue
        least = loss
        formula = lift(view.back(Formula(kept[slot, :length])), inputs.signed)
        if len(formula) > MAX_NODES:
            continue
        if loss <= EXACT:
            formula = prune(formula, plain, inputs, len(rows))[0]
        if loss <= EXACT or problem.assess(formula).loss < 1.5 * episode.front.loss_at(cost - 5):
            found.append(problem.fit(formula, episode.noise))
    return Outcome(found, fits, scores)
