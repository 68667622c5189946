"""How a formula behaves between a table's rows, and just beyond them."""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float

from snip_jax.formula.evaluator import evaluate, forward, make_columns, make_tape
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula

_PROBES = 500
# How far past the rows, as a share of the distance between two of them, a formula must behave.
_REACH = 0.08
# A formula has a pole if it leaves the target's range by this multiple of that range. It is kept
# only if it is far better, as a law with a true pole is.
_OVERSHOOT, _POLE_HANDICAP = 2.0, 2.0
# A term that is this steep at the end of a column is there to pass through one wild row.
_EXPLOSION, _WALL_HANDICAP = 100.0, 100.0


class Surroundings:
    """Points at which a formula that is not exact should stay near the target's range."""

    def __init__(
        self,
        X: Float[np.ndarray, "rows columns"],
        y: Float[np.ndarray, " rows"],
        signed: Bool[np.ndarray, " columns"],
        rng: np.random.Generator,
    ):
        self._X, self._low, self._high, self._signed = X, y.min(), y.max(), signed
        ends = X[rng.integers(len(y), size=(2, _PROBES))]
        probes = ends[0] + rng.uniform(-_REACH, 1 + _REACH, (_PROBES, 1)) * (ends[1] - ends[0])
        lowest = np.where(signed, -np.inf, (1 - _REACH) * X.min(axis=0))
        self._probes = make_columns(np.maximum(probes, lowest))
        self._extreme_rows = np.array([X.argmin(axis=0), X.argmax(axis=0)])
        reach = _REACH * np.ptp(X, axis=0)
        self._beyond = np.maximum([X.min(axis=0) - reach, X.max(axis=0) + reach], lowest)

    def handicap(self, formula: Formula, values: Float[np.ndarray, "nodes rows"]) -> float:
        """The factor on the loss of a lifted formula whose nodes have these values on the rows."""
        if self._has_wall(formula):
            return _WALL_HANDICAP
        return _POLE_HANDICAP if self._has_pole(formula, values) else 1.0

    def _has_wall(self, formula: Formula) -> bool:
        """Whether the formula explodes as the last row at either end of a column moves outward."""
        used = list(formula.variables)
        points = self._X[self._extreme_rows[:, used]]
        points[:, np.arange(len(used)), used] = self._beyond[:, used]
        values = evaluate(formula, points.reshape(-1, self._X.shape[1]))
        margin = _EXPLOSION * (self._high - self._low)
        return bool(((values < self._low - margin) | (values > self._high + margin)).any())

    def _has_pole(self, formula: Formula, values: np.ndarray) -> bool:
        """Whether there is a pole, or an edge of the domain, between the rows or just beyond."""
        nodes = formula.nodes
        tape = make_tape(len(nodes), _PROBES)
        forward(nodes, self._probes, tape)
        low, high = self._low, self._high
        margin = _OVERSHOOT * (high - low)
        if not low - margin <= tape.values[0].min() <= tape.values[0].max() <= high + margin:
            return True
        for index in np.flatnonzero(nodes["op"] == Op.POW):
            base = values[index + 1]
            if nodes["value"][tape.ends[index + 1]] < 0 and base.min() < 0 < base.max():
                return True
        divisors = nodes["variable"][(nodes["op"] == Op.FACTOR) & (nodes["value"] < 0)]
        return bool(self._signed[divisors].any())
