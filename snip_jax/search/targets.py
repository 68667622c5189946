"""Other targets to search for. A law with a function around it is easier once that is undone."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, power


@dataclass(frozen=True)
class View:
    """A target `forward(y)`, with its derivative, and the way back for a formula that fits it.

    It applies where all of y lies strictly between `low` and `high`.
    """

    weight: float
    forward: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]
    back: Callable[[Formula], Formula]
    low: float = 0.0
    high: float = math.inf


def _power(weight: float, exponent: float) -> View:
    return View(
        weight,
        lambda y: y**exponent,
        lambda y: exponent * y ** (exponent - 1),
        lambda formula: power(formula, 1 / exponent),
    )


def _call(op: Op) -> Callable[[Formula], Formula]:
    return lambda formula: apply(op, formula)


def _mirrored(view: View) -> View:
    return View(
        view.weight,
        lambda y: view.forward(-y),
        lambda y: view.slope(-y),
        lambda formula: apply(Op.MUL, constant(-1.0), view.back(formula)),
        -view.high,
        -view.low,
    )


PLAIN = View(10.0, lambda y: y, np.ones_like, lambda formula: formula, -math.inf)
_POSITIVE = (
    _power(2.0, -1.0),
    _power(1.5, 2.0),
    _power(1.0, -2.0),
    _power(0.3, 0.5),
    View(1.5, np.log, np.reciprocal, _call(Op.EXP)),
)
_RIGHT_ANGLE = math.pi / 2
VIEWS = (
    PLAIN,
    *_POSITIVE,
    *map(_mirrored, _POSITIVE),
    View(0.7, np.exp, np.exp, _call(Op.LOG), -200.0, 200.0),
    View(1.0, np.sin, np.cos, _call(Op.ARCSIN), -_RIGHT_ANGLE, _RIGHT_ANGLE),
    View(1.0, np.cos, np.sin, _call(Op.ARCCOS), 0.0, math.pi),
    View(1.0, np.tan, lambda y: np.cos(y) ** -2, _call(Op.ARCTAN), -_RIGHT_ANGLE, _RIGHT_ANGLE),
)


def draw_view(y: np.ndarray, rng: np.random.Generator) -> View:
    """One of the views that apply to a target, by their weights."""
    low, high = y.min(), y.max()
    # A target far inside a bounded view's range would only be seen as it is.
    views = [
        view
        for view in VIEWS
        if view.low < low and high < view.high and (view.high == math.inf or high - low > 0.3 or view.low == -math.inf)
    ]
    weights = np.array([view.weight for view in views])
    return views[np.searchsorted(weights.cumsum(), rng.random() * weights.sum())]
