"""Which episode to run next. The shares were tuned on generated problems."""

from __future__ import annotations

import numpy as np

from snip_jax.formula.tree import Formula
from snip_jax.search.bench import LAW, SHORTER, for_trend
from snip_jax.search.episodes import Episode
from snip_jax.search.fitting import Sample
from snip_jax.search.front import Front
from snip_jax.search.linear_forms import build_products
from snip_jax.search.noise import Noise
from snip_jax.search.problem import Problem
from snip_jax.search.series import RECIPES, Term, build_series
from snip_jax.search.targets import draw_target

_SHORTEST = 700  # fits, or about 25 ms
_LONGEST = 4  # times as many
# Exact rows give a law away quickly. Noise, or a weak signal, calls for more.
_FEW_ROWS, _MORE_ROWS, _TREND_ROWS = 32, 64, 256
_TREND_BUDGET, _NETWORK_BUDGET = 300, 1500
_SERIES_AT, _SERIES_ROWS, _SERIES_BUDGET = 10, 20, 120
# While the best loss is above this, there may be no short law.
_ROUGH = 3e-3
# The shares of episodes that start from the front, and that weigh the large rows more.
_ELITE, _ABSOLUTE = 0.45, 0.35
# The share that start from the user's guesses, whose constants may be far off: so many starts each.
_GUESSED, _GUESS_TRIES = 0.15, 12
# On centred columns: the shares that start from a product of linear forms, and that weigh the small
# rows more where the largest is so many times the median. Many wrong formulas fit a few spikes.
_PRODUCTS, _SMALL_ROWS, _SPIKE = 0.05, 0.1, 20.0
_MANY_NUMBERS = 9


def _luby(index: int) -> int:
    """The restart lengths 1, 1, 2, 1, 1, 2, 4, ..., which are near the best for any problem."""
    index += 1
    while index != (full := 2 ** index.bit_length() - 1):
        index -= full // 2
    return (index + 1) // 2


def _elites(front: Front, with_best: bool, rng: np.random.Generator) -> list[Formula]:
    picks = [front.candidates[i] for i in rng.integers(len(front.candidates), size=3)]
    return [each.formula for each in picks + [front.best] * with_best if not each.exact]


def _is_centred(problem: Problem) -> bool:
    """Whether most of several columns change sign, as standardised ones do.

    Their zeros then mean little, and a formula for them is long, with a number at every turn.
    """
    signed = problem.inputs.signed[problem.inputs.active]
    return len(signed) > 2 and signed.mean() > 0.5 and len(problem.y) >= _MORE_ROWS


def _trend_share(problem: Problem, front: Front, index: int, noisy: bool) -> float:
    """The share of episodes that refine the front, where the others look for a law."""
    if index < 8 or len(problem.y) < _FEW_ROWS:
        return 0.0
    if front.best.loss > _ROUGH:
        return min(0.65, index / 50)
    if _is_centred(problem) and front.best.freedom >= _MANY_NUMBERS and not front.best.exact:
        return 0.5
    return 0.3 if noisy else 0.03


def _noise(problem: Problem, index: int) -> Noise:
    return problem.noises[min(index, len(problem.noises) - 1)]  # error bars leave only one


def _draw_sample(
    problem: Problem, front: Front, noisy: bool, rng: np.random.Generator
) -> tuple[int, Noise]:
    """How many rows an episode that looks for a law sees, and how it weighs them."""
    rows = _FEW_ROWS if not noisy and rng.random() < 0.6 else _MORE_ROWS
    if rng.random() < (0.6 if noisy else 0.08):
        rows = 3 * _MORE_ROWS
    if noisy and rng.random() < 0.8:
        return rows, front.best.noise
    return rows, _noise(problem, int(rng.integers(1, 3)) if rng.random() < _ABSOLUTE else 0)


def _recipe(problem: Problem, index: int) -> tuple[Term, ...]:
    """For a curve along one column, each recipe twice, once the easy laws have had their turn."""
    columns = set(problem.inputs.active.tolist()) - set(problem.derived.formulas)
    due = _SERIES_AT <= index < _SERIES_AT + 2 * len(RECIPES)
    is_curve = len(columns) == 1 and len(problem.y) >= _SERIES_ROWS
    return RECIPES[(index - _SERIES_AT) % len(RECIPES)] if due and is_curve else ()


def _plan_centred(
    problem: Problem, front: Front, index: int, rng: np.random.Generator
) -> Episode | None:
    """For some turns on centred columns: a product of linear forms, or a fit of the small rows."""
    if index < _SERIES_AT or front.best.exact or not _is_centred(problem):
        return None
    sizes, choice = np.abs(problem.y), rng.random() * (index > _SERIES_AT)
    is_spiky = sizes.max() > _SPIKE * np.median(sizes)
    if choice < _PRODUCTS and (is_spiky or front.best.loss > _ROUGH):
        rows, noise = min(_TREND_ROWS, len(sizes)), _noise(problem, int(rng.integers(1, 3)))
        manner = for_trend(rows)
        return Episode(front, rng, manner, _TREND_BUDGET, rows, noise, builder=build_products)
    if choice > 1 - _SMALL_ROWS and is_spiky:
        rows, noise = min(2 * _MORE_ROWS, len(sizes)), _noise(problem, int(rng.integers(2)))
        seeds = _elites(front, False, rng)[: rng.integers(2)]
        return Episode(front, rng, for_trend(rows), _NETWORK_BUDGET, rows, noise, seeds)
    return None


def plan_proposals(
    problem: Problem, front: Front, noisy: bool, rng: np.random.Generator
) -> Episode:
    """An episode for the network to seed."""
    return Episode(front, rng, LAW, _NETWORK_BUDGET, *_draw_sample(problem, front, noisy, rng))


def plan_episode(
    problem: Problem, front: Front, index: int, noisy: bool, rng: np.random.Generator
) -> Episode:
    """Draw an episode's settings. `noisy` says that the best formula leaves mostly noise."""
    if front.best.exact and index % 2:  # look for a shorter way to write it
        noise, seeds = problem.noises[0], [front.best.formula]
        return Episode(front, rng, SHORTER, _SHORTEST, _MORE_ROWS, noise, seeds, enough=-1.0)
    if problem.guesses and (index == 0 or rng.random() < _GUESSED):
        rows, noise = _draw_sample(problem, front, noisy, rng)
        seeds = [problem.guesses[i] for i in rng.permutation(len(problem.guesses))]
        return Episode(front, rng, LAW, _NETWORK_BUDGET, rows, noise, seeds, tries=_GUESS_TRIES)
    if recipe := _recipe(problem, index):
        rows = min(_TREND_ROWS, len(problem.y))
        noise = problem.noises[-1] if index < _SERIES_AT + len(RECIPES) else front.best.noise

        def series(sample: Sample, columns: np.ndarray, _: object) -> list[Formula]:
            return build_series(recipe, sample, columns[0])

        return Episode(front, rng, for_trend(rows), _SERIES_BUDGET, rows, noise, builder=series)
    if episode := _plan_centred(problem, front, index, rng):
        return episode
    if rng.random() < _trend_share(problem, front, index, noisy):
        rows = min(int(_TREND_ROWS * rng.uniform(0.5, 1.5)) // 32 * 32, len(problem.y))
        seeds = _elites(front, rng.random() < 0.7, rng) if rng.random() < 0.85 else []
        return Episode(front, rng, for_trend(rows), _TREND_BUDGET, rows, front.best.noise, seeds)

    budget = _SHORTEST * min(_luby(index), _LONGEST)
    rows, noise = _draw_sample(problem, front, noisy, rng)
    if index < 2:
        return Episode(front, rng, LAW, budget, _MORE_ROWS, _noise(problem, index))
    if rng.random() < _ELITE:
        seeds = _elites(front, noisy or rng.random() < 0.45, rng)
        return Episode(front, rng, LAW, budget, rows, noise, seeds)
    target = draw_target(problem.y, rng, problem.inputs.rules)
    return Episode(front, rng, LAW, budget, rows, noise, target=target)
