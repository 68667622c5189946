"""The front before any episode: the mean and the user's guesses, or else their template."""

from __future__ import annotations

import math

import numpy as np

from snip_jax.search.filling import plain_fillings, restart
from snip_jax.search.front import Front
from snip_jax.search.problem import Problem
from snip_jax.search.template import Template

_START_ROWS = 128
# Starts for each name. Episodes go on restarting a template that has free parts.
_STARTS_ALONE, _STARTS_WITH_PARTS = 200, 15
# Bounds the starts times the template's nodes, to about a second.
_EFFORT = 30_000


def _template_front(problem: Problem, template: Template, rng: np.random.Generator) -> Front:
    front = Front()
    starts = len(template.names) * (_STARTS_WITH_PARTS if template.arguments else _STARTS_ALONE)
    starts = min(starts, _EFFORT // len(template.skeleton))
    # Relative weights see a decay's tail, and absolute ones a peak. Outliers show only after a fit.
    for noise in dict.fromkeys([problem.noises[0], problem.noises[-1]]):
        trusted = front.best if front.candidates else problem.mean
        sample = problem.sample(noise, problem.draw_rows(_START_ROWS, trusted, rng))
        for filling in plain_fillings(template, problem.derived.arguments, sample):
            front = front.merged([problem.fit(restart(filling, sample, starts // 2, rng), noise)])
    if not front.candidates:
        if len(problem.y) <= len(template.names) + len(template.arguments):
            raise ValueError(
                f"The template has too many unknowns for {len(problem.y)} rows. "
                "Give values to some of its constants, or add rows."
            )
        raise ValueError(
            "The template is undefined on some rows, for every value of its constants that was "
            "tried. Check its divisors, roots and logarithms against the columns."
        )
    return front


def first_front(problem: Problem, rng: np.random.Generator) -> Front:
    """The front that a search starts from."""
    if problem.derived.template is not None:
        return _template_front(problem, problem.derived.template, rng)
    fitted = [problem.fit(each, problem.noises[-1]) for each in (*problem.guesses, *problem.warm)]
    usable = [each for each in fitted if each.length < math.inf and problem.allows(each.formula)]
    return Front((problem.mean,)).merged(usable)
