"""One unit of the search's work: a fresh sample of rows, a start, and a budget of fits.

Restarts matter more than length: a chain of edits soon runs into an approximation that no single
edit improves. So episodes are many and short, and differ in their rows, weights and target.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from snip_jax.formula.tree import NODE, Formula, constant, factor
from snip_jax.search.archive import make_archive
from snip_jax.search.bench import ROWS_A_NAT, SHORTER, Manner, make_bench
from snip_jax.search.buffers import MAX_NODES
from snip_jax.search.evolution import evolve
from snip_jax.search.exponents import Inputs
from snip_jax.search.filling import Filling, restart
from snip_jax.search.fitting import Sample
from snip_jax.search.front import Front
from snip_jax.search.groups import draw_groups
from snip_jax.search.length import EXACT
from snip_jax.search.lifting import lift
from snip_jax.search.lowering import is_quick
from snip_jax.search.noise import Noise
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.pruning import prune
from snip_jax.search.screening import choose_columns
from snip_jax.search.substitution import substitute_products
from snip_jax.search.targets import PLAIN, Target, draw_target

# A formula within this factor of the front, before it is fitted to all rows, may yet join it.
_WORTH_REFITTING = 2.0
# The share of episodes that search dimensionless groups. The rest reach dimensional constants.
_GROUPED = 0.5
# The share that build on the best candidate: its other parts, or its view of which rows are wild.
_FROM_BEST = 0.7
# The share that first restart a template's named constants, so many times.
_RESTARTED, _RESTARTS = 0.15, 20


@dataclass(frozen=True)
class Episode:
    """What to search. `rng` is the episode's own, and `front` is as it stood at the planning.

    With a `builder`, the seeds are what it makes of the episode's rows, columns and `rng`.
    """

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
    builder: Callable[[Sample, np.ndarray, np.random.Generator], list[Formula]] | None = None


@dataclass(frozen=True)
class Outcome:
    """The candidates that might join the front, the fits made, and any leaders for the swarm."""

    candidates: list[Candidate]
    fits: int
    leaders: Sequence[Candidate] = ()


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


def _explore(
    sample: Sample, inputs: Inputs, episode: Episode, halt: np.ndarray
) -> tuple[list[tuple[Formula, float]], int]:
    """Evolve on a sample: the best lifted formulas with their losses, and the fits made."""
    rows, sample = len(sample.y), episode.target.restate(sample)
    starts = [*episode.seeds] or [_power_law(sample, inputs)]
    starts.append(constant(1.0 / sample.weights.mean()))
    seeds = [lift(each, inputs.signed).nodes for each in starts]
    seeds = [each if len(each) <= MAX_NODES else each[:0] for each in seeds]
    # On a handful of rows a nat is worth more than any manner's price.
    manner = episode.manner._replace(price=max(episode.manner.price, ROWS_A_NAT / rows))
    archive = make_archive()
    fits = evolve(
        np.concatenate(seeds, dtype=NODE),
        np.cumsum([0, *map(len, seeds)]),
        episode.tries,
        episode.budget,
        episode.enough,
        make_bench(sample, inputs, manner),
        archive,
        halt,
        episode.rng,
    )
    # Under a limit on size, every small gain may be the last that fits within it.
    kept = archive.front(0.0 if inputs.rules.binding else episode.manner.price)
    found = [(lift(episode.target.back(each), inputs.signed), loss) for each, loss in kept]
    return found, fits


def _restated(episode: Episode, seeds: list[Formula], sample: Sample, inputs: Inputs) -> Episode:
    """The episode for another table, to which its own target need not apply."""
    target = PLAIN if episode.target is PLAIN else draw_target(sample.y, episode.rng, inputs.rules)
    return replace(episode, seeds=seeds, target=target)


def _worth_refitting(problem: Problem, front: Front, what: Formula | Filling) -> bool:
    formula = what if isinstance(what, Formula) else what.formula
    return problem.loss(formula) < _WORTH_REFITTING * front.loss_at(problem.describe(what)[0])


def admit(
    problem: Problem, front: Front, formula: Formula, exact: bool, noise: Noise, plain: Sample
) -> list[Candidate]:
    """A lifted formula fitted to all the rows, if it might join the front."""
    if len(formula) > MAX_NODES:
        return []
    if not (exact or (is_quick(formula) and _worth_refitting(problem, front, formula))):
        return []
    forms = [formula]
    if exact:
        forms = [prune(formula, plain, problem.inputs, len(plain.y))[0]]
        if given := problem.as_given(forms[0]):  # the offset may cancel
            forms.insert(0, prune(given, plain, problem.inputs, len(plain.y))[0])
    candidates = (problem.fit(each, noise) for each in forms)
    return [each for each in candidates if problem.allows(each.formula)]


def _search_formula(problem: Problem, episode: Episode, plain: Sample, halt: np.ndarray) -> Outcome:
    """Search for the whole formula: in the columns, or in dimensionless groups of them."""
    rng, signed, groups = episode.rng, problem.inputs.signed, None
    inputs = problem.inputs._replace(active=choose_columns(problem, episode.front, rng))
    if episode.builder:
        episode = replace(episode, seeds=episode.builder(plain, inputs.active, rng))
    elif problem.knowledge.y_unit and episode.manner is not SHORTER and rng.random() < _GROUPED:
        groups = draw_groups(problem, plain, inputs, rng)
    if groups is None:
        found, fits = _explore(plain, inputs, episode, halt)
    else:
        seeds = [groups.inward(lift(each, signed)) for each in episode.seeds]
        inner = _restated(episode, seeds, groups.sample, groups.inputs)
        found, fits = _explore(groups.sample, groups.inputs, inner, halt)
        found = [(lift(groups.outward(each), signed), loss) for each, loss in found]

    admitted = (
        admit(problem, episode.front, formula, loss <= EXACT, episode.noise, plain)
        for formula, loss in found
    )
    return Outcome([each for candidates in admitted for each in candidates], fits)


def _search_part(problem: Problem, episode: Episode, plain: Sample, halt: np.ndarray) -> Outcome:
    """Search for one free part of the template, and refit the whole around each that is found."""
    rng, front = episode.rng, episode.front
    fillings = [each.filling for each in front.candidates if each.filling]
    base = fillings[rng.integers(len(fillings))]
    if rng.random() < _FROM_BEST:
        base = front.best.filling or base
    if rng.random() < _RESTARTED:
        base = restart(base, plain, _RESTARTS, rng)
    index = int(rng.integers(len(base.parts)))
    sample, columns = base.isolate(index, plain), problem.derived.arguments[index]
    if not sample.weights.any():
        return Outcome([], episode.budget)

    # A seed is a whole formula. It serves for the part with its other columns held still.
    inputs = problem.inputs._replace(active=columns)
    still = {
        j: constant(math.exp(size)) for j, size in enumerate(inputs.centres) if j not in columns
    }
    known = {each.formula: each.parts[index] for each in fillings}
    seeds = [
        known.get(each) or substitute_products(lift(each, inputs.signed), still)
        for each in episode.seeds
    ]
    found, fits = _explore(sample, inputs, _restated(episode, seeds, sample, inputs), halt)

    candidates = []
    for part, _ in found:
        if len(part) > MAX_NODES:
            continue
        filling, loss = base.with_part(index, part).fitted(plain, steps=40, tolerance=1e-2)
        if loss <= EXACT or (is_quick(part) and _worth_refitting(problem, front, filling)):
            candidate = problem.fit(filling, episode.noise)
            if candidate.exact:
                candidates.append(problem.pruned(candidate))
            candidates.append(candidate)
    kept = [c for c in candidates if c.filling and all(map(problem.allows, c.filling.parts))]
    return Outcome(kept, fits)


def run_episode(problem: Problem, episode: Episode, halt: np.ndarray) -> Outcome:
    """Search until the budget is spent, a loss is small enough, or `halt[0]` is set."""
    rng, trusted = episode.rng, episode.front.best
    if problem.knowledge.robust and rng.random() > _FROM_BEST:
        trusted = episode.front.candidates[rng.integers(len(episode.front.candidates))]
    plain = problem.sample(episode.noise, problem.draw_rows(episode.rows, trusted, rng))
    search = _search_formula if problem.derived.template is None else _search_part
    return search(problem, episode, plain, halt)
