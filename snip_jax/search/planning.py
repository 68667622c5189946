"""Which episode to run next. The shares were tuned on generated problems."""

from __future__ import annotations

import numpy as np

from snip_jax.formula.tree import Formula
from snip_jax.search.bench import LAW, SHORTER, for_trend
from snip_jax.search.episodes import Episode
from snip_jax.search.front import Front
from snip_jax.search.problem import Problem
from snip_jax.search.targets import draw_target

SHORTEST = 700  # fits, or about 25 ms
_LONGEST = 4  # times as many
# Exact rows give a law away quickly. Noise, or a weak signal, calls for more.
_FEW_ROWS, _MORE_ROWS, _TREND_ROWS = 32, 64, 256
_TREND_BUDGET = 300
# While the best loss is above this, there may be no short law.
_ROUGH = 3e-3
K = dict(few=.5, elite=.35, absolute=.35, best=.2, plain=10.)


def _luby(index: int) -> int:
    """The restart lengths 1, 1, 2, 1, 1, 2, 4, ..., which are near the best for any problem."""
    index += 1
    while index != (full := 2 ** index.bit_length() - 1):
        index -= full // 2
    return (index + 1) // 2


def _elites(front: Front, with_best: bool, rng: np.random.Generator) -> list[Formula]:
    picks = [front.candidates[i] for i in rng.integers(len(front.candidates), size=3)]
    return [each.formula for each in picks + [front.best] * with_best if not each.exact]


def _trend_share(problem: Problem, front: Front, index: int, noisy: bool) -> float:
    """The share of episodes that refine the front, where the others look for a law."""
    if index < 8 or len(problem.y) < _FEW_ROWS:
        return 0.0
    if front.best.loss > _ROUGH:
        return min(0.85, index / 40)
    return 0.3 if noisy else 0.03


def plan_episode(
    problem: Problem, front: Front, index: int, noisy: bool, rng: np.random.Generator
) -> Episode:
    """Draw an episode's settings. `noisy` says that the best formula leaves mostly noise."""
    if front.best.exact and index % 2:  # look for a shorter way to write it
        noise, seeds = problem.noises[0], [front.best.formula]
        return Episode(front, rng, SHORTER, SHORTEST, _MORE_ROWS, noise, seeds, enough=-1.0)
    if rng.random() < _trend_share(problem, front, index, noisy):
        rows = min(int(_TREND_ROWS * rng.uniform(0.5, 1.5)) // 32 * 32, len(problem.y))
        seeds = _elites(front, rng.random() < 0.7, rng) if rng.random() < 0.85 else []
        return Episode(front, rng, for_trend(rows), _TREND_BUDGET, rows, front.best.noise, seeds)

    budget = SHORTEST * min(_luby(index), _LONGEST)
    rows = _FEW_ROWS if index and not noisy and rng.random() < K["few"] else _MORE_ROWS
    if index > 1 and rng.random() < (0.6 if noisy else 0.08):
        rows = 3 * _MORE_ROWS
    noise = problem.noises[0 if index == 0 or rng.random() > K["absolute"] else rng.integers(1, 3)]
    if noisy and rng.random() < 0.8:
        noise = front.best.noise
    if index < 2:
        return Episode(front, rng, LAW, budget, rows, noise)
    if rng.random() < K["elite"]:
        seeds = _elites(front, noisy or rng.random() < K["best"], rng)
        return Episode(front, rng, LAW, budget, rows, noise, seeds)
    return Episode(front, rng, LAW, budget, rows, noise, target=draw_target(problem.y, rng))
