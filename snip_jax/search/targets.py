"""Other targets to search for. A law with a function around it is easier once that is undone."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, power, variable
from snip_jax.search.fitting import Sample
from snip_jax.search.noise import normalised
from snip_jax.search.rules import Rules, calls_allowed

type Elementwise = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Target:
    """A function of y, its derivative up to sign, and the way back for a formula that fits it.

    It applies where y lies strictly between `low` and `high`, and spans at least `span`.
    """

    weight: float
    forward: Elementwise
    slope: Elementwise
    back: Callable[[Formula], Formula]
    low: float = 1e-100
    high: float = 1e100
    span: float = 0.0

    def restate(self, sample: Sample) -> Sample:
        """The sample with this target, weighted so that a small error counts as it did."""
        y = self.forward(sample.y)
        weights = sample.weights / np.maximum(np.abs(self.slope(sample.y)), 1e-300)
        return sample if self is PLAIN else Sample(sample.columns, y, normalised(y, weights))


def _power(weight: float, exponent: float) -> Target:
    back = partial(power, exponent=1 / exponent)
    return Target(weight, lambda y: y**exponent, lambda y: y ** (exponent - 1), back)


def _mirrored(target: Target) -> Target:
    return Target(
        target.weight,
        lambda y: target.forward(-y),
        lambda y: target.slope(-y),
        lambda formula: apply(Op.NEG, target.back(formula)),
        -target.high,
        -target.low,
    )


def _inside(op: Op, forward: Elementwise, slope: Elementwise, low: float, high: float) -> Target:
    # Over a short span these functions are nearly straight, and nothing is gained.
    return Target(1.0, forward, slope, partial(apply, op), low, high, span=0.3)


PLAIN = Target(12.0, np.positive, np.ones_like, lambda formula: formula, -math.inf, math.inf)
_POSITIVE = (
    _power(2.0, -1.0),
    _power(1.5, 2.0),
    _power(0.7, -2.0),
    Target(1.0, np.log, np.reciprocal, partial(apply, Op.EXP)),
)
_RIGHT_ANGLE = math.pi / 2
TARGETS = (
    PLAIN,
    *_POSITIVE,
    *map(_mirrored, _POSITIVE),
    _inside(Op.LOG, np.exp, np.exp, -200.0, 200.0),
    _inside(Op.ARCSIN, np.sin, np.cos, -_RIGHT_ANGLE, _RIGHT_ANGLE),
    _inside(Op.ARCCOS, np.cos, np.sin, 0.0, math.pi),
    _inside(Op.ARCTAN, np.tan, lambda y: np.cos(y) ** -2, -_RIGHT_ANGLE, _RIGHT_ANGLE),
)


def draw_target(y: np.ndarray, rng: np.random.Generator, rules: Rules) -> Target:
    """One of the targets that apply to y and keep the rules, by their weights."""
    low, high = y.min(), y.max()
    targets = [each for each in TARGETS if each.low < low <= high - each.span <= high < each.high]
    if rules.binding:
        targets = [each for each in targets if calls_allowed(each.back(variable(0)), rules.allowed)]
    targets = targets or [PLAIN]
    weights = np.cumsum([each.weight for each in targets])
    return targets[np.searchsorted(weights, rng.random() * weights[-1])]
