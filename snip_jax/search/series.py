"""Starts for a curve that is a sum of like terms: peaks on a background, waves, or decays.

Edits seldom reach such a sum, since one wrong term, such as a wave through two peaks, explains
more than one right term does. So each recipe here may use only its own kinds of term.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula, apply, constant
from snip_jax.search.fitting import Sample, fit_sample

_CENTRES, _WIDTHS, _RATES = 40, 8, 16
_STEPS_A_TURN = 4  # frequencies tried between two whose waves drift a whole turn apart
_MOST_TURNS = 64

type Grid = tuple[np.ndarray, ...]


class Term(NamedTuple):
    """A term's text, and from a column, its values and its numbers at each point of a grid."""

    text: str
    tabulate: Callable[[np.ndarray], tuple[np.ndarray, Grid]]


def _grid(*axes: np.ndarray) -> Grid:
    return tuple(each.reshape(-1, 1) for each in np.meshgrid(*axes))


def _peaks(shape: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> tuple[np.ndarray, Grid]:
    widths = np.ptp(x) * np.geomspace(0.01, 0.4, _WIDTHS)
    sharpness, centre = _grid(widths**-2, np.quantile(x, np.linspace(0, 1, _CENTRES)))
    return shape(sharpness * (x - centre) ** 2), (sharpness, centre)


def _waves(x: np.ndarray) -> tuple[np.ndarray, Grid]:
    turns = np.arange(2, _STEPS_A_TURN * min(len(x) // 3, _MOST_TURNS)) / _STEPS_A_TURN
    frequency, phase = _grid(2 * np.pi * turns / np.ptp(x), np.arange(4) * np.pi / 4)
    return np.cos(frequency * x + phase), (frequency, phase)


def _decays(x: np.ndarray) -> tuple[np.ndarray, Grid]:
    (rate,) = _grid(np.geomspace(0.3, 100, _RATES) / np.ptp(x))
    return np.exp(-rate * x), (rate,)


_LEVEL = Term("1", lambda x: (np.ones((1, len(x))), ()))
_SLOPE = Term("x0", lambda x: (x[None], ()))
_DECAY = Term("exp(-(1.0*x0))", _decays)
_WAVE = Term("cos(1.0*x0 + 1.0)", _waves)
_GAUSSIAN = Term("exp(-(1.0*(x0 - 1.0)**2))", functools.partial(_peaks, lambda u: np.exp(-u)))
_LORENTZIAN = Term("1/(1 + 1.0*(x0 - 1.0)**2)", functools.partial(_peaks, lambda u: 1 / (1 + u)))
# Three peaks and a background are as much as the search can hold.
RECIPES = (
    (_LEVEL, *[_GAUSSIAN] * 3),
    (_LEVEL, *[_WAVE] * 3),
    (_DECAY,) * 3,
    (_LEVEL, *[_LORENTZIAN] * 3),
    (_DECAY, *[_GAUSSIAN] * 3),
    (_LEVEL, _SLOPE, *[_GAUSSIAN] * 3),
    (_LEVEL, _SLOPE, *[_WAVE] * 3),
)


def build_series(recipe: tuple[Term, ...], sample: Sample, column: int) -> list[Formula]:
    """The sum after each term of a recipe: the one that best fits what the others leave over."""
    x, weights = sample.columns.values[column], sample.weights
    with np.errstate(all="ignore"):
        tables = {term: term.tabulate(x) for term in set(recipe)}
    sums: list[Formula] = []
    residual = sample.y * weights
    for term in recipe:
        values, grid = tables[term]
        with np.errstate(all="ignore"):
            values = values * weights
            along, squares = values @ residual, np.square(values).sum(axis=1)
            gains = np.nan_to_num(along**2 / squares, posinf=0.0)
        if not gains.any():
            break
        best = gains.argmax()
        shape = parse(term.text).with_constants(np.array([axis[best, 0] for axis in grid]))
        new = apply(Op.MUL, constant(along[best] / squares[best]), shape.on_columns([column]))
        total = apply(Op.ADD, sums[-1], new) if sums else new
        sums.append(fit_sample(total, sample, steps=40, tolerance=1e-3)[0])
        residual = (sample.y - evaluate(sums[-1], sample.columns.values.T)) * weights
    return sums
