"""One unit of the search's work: a fresh sample of rows, a start, and a budget of fits.

Restarts matter more than length: a chain of edits soon runs into an approximation that no single
edit improves. So episodes are many and short, and differ in their rows, weights and target.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from snip_jax.formula.evaluator import Columns, evaluate, make_columns
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import NODE, Formula, apply, constant, factor
from snip_jax.search.buffers import MAX_NODES
from snip_jax.search.derived import substitute
from snip_jax.search.exponents import Inputs, describe_inputs
from snip_jax.search.evolution import evolve, make_archive
from snip_jax.search.fitting import Sample
from snip_jax.search.front import Front
from snip_jax.search.guide import TUNE, make_bench
from snip_jax.search.length import EXACT, describe
from snip_jax.search.lifting import lift
from snip_jax.search.noise import Noise, normalised
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.pruning import prune
from snip_jax.search.screening import MAX_ACTIVE, choose_columns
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
    derived: int = 0
    focus: Sequence[int] = ()
    price: float = 0.1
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
    if index > 8 and rng.random() < (TUNE[43] if front.best.loss > 3e-3 else 0.05):
        rows = min(int(TUNE[44] * rng.uniform(0.5, 1.5)) // 32 * 32, len(problem.y))
        picks = [front.candidates[i] for i in rng.integers(len(front.candidates), size=2)]
        picks += [front.best] if rng.random() < TUNE[45] else []
        seeds = [pick.formula for pick in picks if not pick.exact] if rng.random() < 0.85 else []
        return Episode(int(TUNE[46]), rows, front.best.noise, view, seeds, front, rng, price=TUNE[47] / rows)
    if index > 1 and rng.random() < TUNE[34]:
        picks = [front.candidates[i] for i in rng.integers(len(front.candidates), size=3)]
        picks += [front.best] if noisy or rng.random() < TUNE[35] else []
        seeds = [pick.formula for pick in picks if not pick.exact]
    elif index > 3 and rng.random() < TUNE[40] and len(front.best.formula.variables) > 1:
        formula = front.candidates[-1 - int(rng.integers(len(front.candidates)) // 2)].formula
        focus = rng.permutation(formula.variables)[: 1 + rng.geometric(0.6) - 1].tolist()
        if focus:
            return Episode(int(TUNE[41]), rows, noise, view, [formula], front, rng, 0, focus)
    elif index > 1:
        view = draw_view(problem.y, rng)
    derives = len(problem.inputs.active) <= MAX_ACTIVE and len(problem.y) >= 30
    derived = int(rng.integers(1, 5)) if derives and index > 1 and rng.random() < TUNE[38] else 0
    return Episode(budget, rows, noise, view, seeds, front, rng, derived)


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


def _held_still(formula: Formula, columns: Sequence[int], row: np.ndarray) -> Formula:
    """A lifted formula with some columns held at their values in a row."""

    def visit(node: np.void, operands: list[Formula]) -> Formula:
        part = Formula(np.concatenate([[node], *(each.nodes for each in operands)], dtype=NODE))
        if node["op"] == Op.FACTOR and node["variable"] in columns:
            size = evaluate(Formula(np.concatenate([[node], constant(1).nodes], dtype=NODE)), row[None])
            return apply(Op.MUL, constant(size[0]), operands[0])
        if node["op"] > Op.MUL and not part.variables:
            return constant(evaluate(part, row[None])[0])
        return part

    return formula.fold(visit)


def _choose_features(problem: Problem, episode: Episode) -> list[Formula]:
    if not episode.derived:
        return []
    rng, target = episode.rng, problem.y
    if episode.seeds and rng.random() < 0.7:
        target = target - problem.predict(episode.seeds[0])
    elif rng.random() < 0.3:
        with np.errstate(all="ignore"):
            target = episode.view.forward(target)
    if not np.isfinite(target).all():
        return []
    features = problem.dictionary.choose(target, episode.derived, rng)
    return [each for each in features if np.isfinite(problem.predict(each)).all()]


def _with_features(
    problem: Problem,
    sample: Sample,
    inputs: Inputs,
    features: Sequence[Formula],
    rows: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Sample, Inputs]:
    """The sample and its inputs, with the features as further columns."""
    if not features:
        return sample, inputs
    values = np.column_stack([problem.predict(each) for each in features])
    columns = map(np.vstack, zip(sample.columns, make_columns(values[rows]), strict=True))
    described = describe_inputs(values)
    described = described._replace(active=described.active + len(inputs.signed))
    seen = Inputs(*map(np.concatenate, zip(inputs, described, strict=True)))
    if rng.random() < TUNE[39]:  # the features may be all that the law knows of their columns
        hidden = [column for each in features if rng.random() < 0.8 for column in each.variables]
        seen = seen._replace(active=np.setdiff1d(seen.active, hidden))
    return sample._replace(columns=Columns(*columns)), seen


def run_episode(problem: Problem, episode: Episode, halt: np.ndarray) -> Outcome:
    """Search until the budget is spent, a fit is exact, or `halt[0]` is set."""
    rng, view = episode.rng, episode.view
    rows = rng.choice(len(problem.y), min(episode.rows, len(problem.y)), replace=False)
    plain = problem.sample(episode.noise, rows)
    inputs = problem.inputs._replace(active=choose_columns(problem, episode.front, rng))
    if episode.focus:
        inputs = inputs._replace(active=np.array(episode.focus))
        seed = _held_still(episode.seeds[0], episode.focus, problem.X[rows[0]])
        episode = replace(episode, seeds=[seed])
    features = _choose_features(problem, episode)
    sample, seen = _with_features(problem, plain, inputs, features, rows, rng)
    if view is not PLAIN:
        with np.errstate(all="ignore"):
            y, weights = view.forward(plain.y), plain.weights / np.abs(view.slope(plain.y))
            weights = normalised(y, weights)
        view = view if np.isfinite(y * weights).all() else PLAIN
        sample = sample if view is PLAIN else Sample(sample.columns, y, weights)

    seeds = [*episode.seeds] + [constant(1.0 / sample.weights.mean())] * (not episode.focus)
    if not episode.seeds:
        seeds.append(_power_law(sample, seen.active, seen.signed))
    entries, kept = make_archive()
    nodes = np.concatenate([seed.nodes for seed in seeds], dtype=NODE)
    starts = np.cumsum([0, *map(len, seeds)])
    bench = make_bench(sample, seen)
    if episode.price != 0.1:
        bench = bench._replace(tune=TUNE.copy())
        for k, v in {12: episode.price, 25: 1, 14: TUNE[48], 15: TUNE[48] * 10, 16: episode.price * 0.5, 17: episode.price * TUNE[49], 21: TUNE[50], 24: 0.05, 20: TUNE[51], 23: TUNE[52], 11: TUNE[53], 19: 0.95, 1: TUNE[54], 5: TUNE[55], 0: TUNE[56], 7: TUNE[57]}.items():
            bench.tune[k] = v
    scores = np.full(len(seeds), math.inf)
    fits = evolve(
        nodes, starts, episode.tries, scores, episode.budget, bench, entries, kept, halt, rng
    )

    found = []
    least, pruned = math.inf, False
    for slot in np.lexsort((entries["loss"], entries["cost"])):
        length, loss, cost = entries[["length", "loss", "cost"]][slot].item()
        if not loss < (1 - episode.price) * least:
            continue
        least = loss
        formula = Formula(kept[slot, :length])
        formula = substitute(formula, features, seen.signed) if features else formula
        formula = lift(view.back(formula), inputs.signed)
        if len(formula) > MAX_NODES:
            continue
        if loss <= EXACT or (TUNE[59] and loss < 1e-9 and not pruned):
            pruned = True
            formula = prune(formula, plain, inputs, len(rows))[0]
        if loss <= EXACT or problem.loss(formula) < TUNE[42] * episode.front.loss_at(describe(formula.nodes, inputs.signed)[0]):
            found.append(problem.fit(formula, episode.noise))
    return Outcome(found, fits, scores)
