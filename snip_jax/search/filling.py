"""Fitting a template: its named constants from many starts, and its free parts one at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, factor, subtree_size, variable
from snip_jax.search.constants import fix_scales, snap_constants
from snip_jax.search.fitting import Sample, fit_sample
from snip_jax.search.length import EXACT
from snip_jax.search.template import Template, is_named

_NEWTON_STEPS = 8
# A start may be decades off, and a prefactor then has a long, curved valley to follow.
_START_STEPS, _LAST_STEPS = 60, 1000


@dataclass(frozen=True, eq=False)
class Filling:
    """A template, with values for its names and a lifted formula for each free part."""

    template: Template
    values: np.ndarray
    parts: tuple[Formula, ...]

    @property
    def formula(self) -> Formula:
        """The whole formula."""
        return self.template.filled(self.values, self.parts)

    def with_part(self, index: int, part: Formula) -> Filling:
        """The same, but for one part."""
        return replace(self, parts=(*self.parts[:index], part, *self.parts[index + 1 :]))

    def with_numbers(self, formula: Formula) -> Filling:
        """The same, with the numbers of a whole formula that has been fitted."""
        nodes, values, parts, at = formula.nodes, self.values.copy(), list(self.parts), 0
        leaders = nodes[is_named(nodes) & nodes["free"]]
        values[leaders["variable"] - 1] = leaders["value"]
        for column in self.template.skeleton.nodes["variable"].tolist():
            size = len(parts[-1 - column]) if column < 0 else 1
            if column < 0:
                parts[-1 - column] = Formula(nodes[at : at + size].copy())
            at += size
        return Filling(self.template, values, tuple(parts))

    def fitted(
        self, sample: Sample, steps: int = 100, tolerance: float = 1e-6
    ) -> tuple[Filling, float]:
        """With all its numbers fitted together, and its loss."""
        formula, loss = fit_sample(self.formula, sample, steps, tolerance)
        return self.with_numbers(formula), loss

    def isolate(self, index: int, sample: Sample) -> Sample:
        """What one part would have to be on each row, weighted so that errors count as they did.

        Newton's method solves the template for the part, with everything else as it stands.
        """
        X = sample.columns.values.T
        outer = self.with_part(index, variable(X.shape[1])).formula

        def whole(values: np.ndarray) -> np.ndarray:
            return evaluate(outer, np.column_stack([X, values]))

        start = values = evaluate(self.parts[index], X)
        reach, residual = np.ones(len(X)), sample.y - whole(values)
        with np.errstate(all="ignore"):
            for _ in range(_NEWTON_STEPS):
                nudge = 1e-5 * (np.abs(values) + 1e-3 * (np.abs(start).mean() or 1.0))
                slope = (whole(values + nudge) - whole(values - nudge)) / (2 * nudge)
                trial = values + reach * residual / slope
                trial_residual = sample.y - whole(trial)
                better = np.abs(trial_residual) < np.abs(residual)
                values = np.where(better, trial, values)
                residual = np.where(better, trial_residual, residual)
                reach = np.where(better, 1.0, 0.25 * reach)
                if (np.abs(residual) <= 1e-15 * np.abs(sample.y)).all():
                    break
            values, weights = values + residual / slope, sample.weights * np.abs(slope)
        usable = np.isfinite(values) & np.isfinite(weights)
        return Sample(sample.columns, np.where(usable, values, start), np.where(usable, weights, 0))


def _draw_size(sample: Sample, columns: Sequence[int], rng: np.random.Generator) -> float:
    """A number that might suit a constant: near 1, or near what the columns and target make."""
    choice, size = rng.random(), math.exp(rng.normal())
    if choice < 0.1:
        return size * 10 ** rng.uniform(-8, 8)
    for _ in range(0 if choice < 0.25 else 1 + (choice > 0.75)):
        of_column = columns and rng.random() < 0.7
        values = sample.columns.values[rng.choice(columns)] if of_column else sample.y
        if choice < 0.45:  # a place, such as a peak's
            return values[rng.integers(len(values))]
        typical = (values.std() if rng.random() < 0.5 else np.abs(values).mean()) or 1.0
        size *= typical if rng.random() < (0.5 if of_column else 0.85) else 1 / typical
    return size if rng.random() < 0.8 else -size


def restart(start: Filling, sample: Sample, starts: int, rng: np.random.Generator) -> Filling:
    """The best of so many fits, each with some or all of the best one's names drawn anew."""
    columns = [j for j in start.template.skeleton.variables if j >= 0]
    best, least = start.fitted(sample, _START_STEPS, 1e-3)
    for _ in range(starts if len(start.values) else 0):
        if least <= EXACT:
            break
        trial, share = (start, 1.0) if rng.random() < 0.5 else (best, rng.uniform(0.2, 0.7))
        with np.errstate(all="ignore"):
            values = [
                _draw_size(sample, columns, rng) if rng.random() < share else value
                for value in trial.values
            ]
        trial, loss = replace(trial, values=np.array(values)).fitted(sample, _START_STEPS, 1e-3)
        # Of equal fits, such as a width's two signs, the one with positive constants is meant.
        plainer = (trial.values < 0).sum() < (best.values < 0).sum()
        if loss < least * (1 + 1e-4 if plainer else 1 - 1e-4):
            best, least = trial, loss
    return best.fitted(sample, _LAST_STEPS, 1e-8)[0]


def plain_fillings(
    template: Template, arguments: Sequence[np.ndarray], sample: Sample
) -> list[Filling]:
    """Fillings to start from. Each part is 1, or 1/2, or its first argument scaled to about 1."""
    sizes = np.abs(sample.columns.values).max(axis=1)
    lines = [factor(constant(1 / (sizes[j] or 1)), j, 1.0, odd=True) for j, *_ in arguments]
    halves = [constant(0.5 ** (1 + index)) for index in range(len(arguments))]
    choices = dict.fromkeys(map(tuple, ([constant(1.0)] * len(arguments), halves, lines)))
    return [Filling(template, np.ones(len(template.names)), parts) for parts in choices]


def _terms(part: Formula) -> list[Formula]:
    """The terms of a lifted formula's outer sum, shortest first."""
    terms, start, nodes = [], 0, part.nodes
    while start < len(nodes):
        size = 1
        if nodes["op"][start] != Op.ADD:
            size = subtree_size(nodes[start:])
            terms.append(Formula(nodes[start : start + size].copy()))
        start += size
    return sorted(terms, key=len)


def _total(terms: Sequence[Formula]) -> Formula:
    return terms[0] if len(terms) == 1 else apply(Op.ADD, terms[0], _total(terms[1:]))


def _without_offset(part: Formula) -> Formula:
    first, *others = _terms(part)
    return _total(others) if others and len(first) == 1 else part


def _without_scale(part: Formula) -> Formula:
    terms = _terms(part)
    places = [np.argmax(term.nodes["op"] == Op.CONSTANT) for term in terms]
    scale = terms[0].nodes["value"][places[0]] or 1.0
    for term, place in zip(terms, places, strict=True):
        term.nodes["value"][place] /= scale
    terms[0].nodes["free"][places[0]] = False
    return _total(terms)


def tidy(filling: Filling, sample: Sample) -> Filling:
    """With simple constants in its parts, and none that a name could stand for.

    In `A*f(c) + B` the data cannot tell A from the scale of f, nor B from its offset.
    """
    filling, loss = filling.fitted(sample)
    for index in range(len(filling.parts)):
        nodes = filling.parts[index].nodes.copy()
        fix_scales(nodes)
        filling = filling.with_part(index, Formula(nodes))
        for change in (_without_offset, _without_scale):
            trial = filling.with_part(index, change(filling.parts[index]))
            trial, trial_loss = _refitted_around(trial, index, sample)
            if trial_loss <= max(loss * (1 + 1e-5), EXACT):
                filling, loss = trial, trial_loss

    def leaves_names_free(formula: Formula) -> bool:
        return (is_named(formula.nodes) & formula.nodes["free"]).sum() == len(filling.values)

    return filling.with_numbers(snap_constants(filling.formula, sample, leaves_names_free))


def _refitted_around(filling: Filling, index: int, sample: Sample) -> tuple[Filling, float]:
    """Fit all but one part, and then everything."""
    held = filling.parts[index].nodes.copy()
    held["free"] = False
    others = filling.with_part(index, Formula(held)).fitted(sample)[0]
    return others.with_part(index, filling.parts[index]).fitted(sample)
