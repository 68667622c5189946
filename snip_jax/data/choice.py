"""Single random choices, many times quicker than NumPy's `choice` and `integers`."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Mapping

import numpy as np


class Choice[T]:
    """Options with their relative weights. Call it with a generator to draw one."""

    def __init__(self, weights: Mapping[T, float]) -> None:
        self.weights = dict(weights)
        self._options = list(weights)
        *self._edges, self._total = itertools.accumulate(weights.values())

    def __call__(self, rng: np.random.Generator) -> T:
        return self._options[bisect.bisect(self._edges, rng.random() * self._total)]


def below(rng: np.random.Generator, count: int) -> int:
    """A whole number from 0 to `count - 1`."""
    return int(rng.random() * count)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return low * math.exp(rng.random() * math.log(high / low))
