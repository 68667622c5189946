"""How a formula behaves between a table's rows, and just beyond them."""

from __future__ import annotations

import numpy as np
from jaxtyping import Bool, Float

from snip_jax.formula.evaluator import Tape, evaluate, forward, make_columns, make_tape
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
# So is one that rises this far between the rows, as `exp(-1/x)` does and no pole would.
_INNER_EXPLOSION = 1e12
# A column that changes sign may have thin tails, and new rows then fall well beyond the old. A wall
# may also take as far again as this share of the rows spans, if it then rises this far.
_TAIL, _TAIL_EXPLOSION = 0.05, 1e5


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
        least, low, high, most = np.quantile(X, [0, _TAIL, 1 - _TAIL, 1], axis=0)
        reach = _REACH * (most - least)
        self._beyond = np.maximum([least - reach, most + reach], lowest)
        self._past_tails = np.array([least, most]) + signed * np.array([least - low, most - high])

    def handicap(self, formula: Formula, values: Float[np.ndarray, "nodes rows"]) -> float:
        """The factor on the loss of a lifted formula whose nodes have these values on the rows."""
        probed = make_tape(len(formula), _PROBES)
        forward(formula.nodes, self._probes, probed)
        if (
            self._leaves_range(self._moved_out(formula, self._beyond), _EXPLOSION)
            or self._leaves_range(self._moved_out(formula, self._past_tails), _TAIL_EXPLOSION)
            or self._leaves_range(probed.values[0], _INNER_EXPLOSION)
        ):
            return _WALL_HANDICAP
        return _POLE_HANDICAP if self._has_pole(formula, values, probed) else 1.0

    def _leaves_range(self, values: np.ndarray, multiple: float) -> bool:
        margin = multiple * (self._high - self._low)
        return bool(((values < self._low - margin) | (values > self._high + margin)).any())

    def _moved_out(self, formula: Formula, ends: Float[np.ndarray, "2 columns"]) -> np.ndarray:
        """The formula's values as the last row at either end of a column moves to `ends`."""
        used = list(formula.variables)
        points = self._X[self._extreme_rows[:, used]]
        points[:, np.arange(len(used)), used] = ends[:, used]
        return evaluate(formula, points.reshape(-1, self._X.shape[1]))

    def _has_pole(self, formula: Formula, values: np.ndarray, probed: Tape) -> bool:
        """Whether there is a pole, or an edge of the domain, between the rows or just beyond."""
        nodes = formula.nodes
        if np.isnan(probed.values[0]).any() or self._leaves_range(probed.values[0], _OVERSHOOT):
            return True
        for index in np.flatnonzero(nodes["op"] == Op.POW):
            base = values[index + 1]
            if nodes["value"][probed.ends[index + 1]] < 0 and base.min() < 0 < base.max():
                return True
        divisors = nodes["variable"][(nodes["op"] == Op.FACTOR) & (nodes["value"] < 0)]
        return bool(self._signed[divisors].any())
