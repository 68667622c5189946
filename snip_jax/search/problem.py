"""A table as the search sees it, and how well a formula describes it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from jaxtyping import Float

from snip_jax.formula.evaluator import Columns, forward, make_columns, make_tape
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, constant
from snip_jax.search.exponents import describe_inputs
from snip_jax.search.fitting import Sample, fit_sample
from snip_jax.search.length import EXACT, describe, description_length
from snip_jax.search.noise import Noise, likeliest_noise, noise_models
from snip_jax.search.pruning import prune

# Candidates are compared on this many rows; the final front is polished and scored on more.
SCORING_ROWS = 2000
_PROBES = 500
_NEIGHBOUR_COLUMNS = 12
# How far past the rows, as a share of the distance between two of them, a formula must behave.
_REACH = 0.08
# A formula misbehaves if it leaves the target's range by this multiple of that range.
_OVERSHOOT = 2.0
# A formula that misbehaves is kept only if it is far better, as a law with a true pole is.
_POLE_HANDICAP = 2.0


@dataclass(frozen=True)
class Candidate:
    """A fitted, lifted formula.

    Attributes:
        cost: The nats that it takes to state the formula.
        loss: The mean squared error, over the target's variance, of a fit with absolute noise that
            would be as likely as this one is with `noise`.
        length: The nats for the formula and its residuals. The shortest is the best.
    """

    formula: Formula
    cost: float
    freedom: int
    loss: float
    length: float
    noise: Noise
    exact: bool


def _wave_cost(formula: Formula, values: np.ndarray) -> float:
    """The nats to single out each frequency, among all that have as many turns over the rows."""
    ops = formula.nodes["op"]
    waves = np.flatnonzero((Op.SIN <= ops) & (ops <= Op.TAN))
    turns = np.nan_to_num(np.ptp(values[waves + 1], axis=1)) / (2 * math.pi)
    return 1.5 * float(np.log(np.maximum(turns, 1.0)).sum())


class Problem:
    """The rows on which candidates are compared, with any all-negative column negated."""

    def __init__(
        self, X: Float[np.ndarray, "rows columns"], y: np.ndarray, rng: np.random.Generator
    ):
        rows = rng.choice(len(y), min(len(y), SCORING_ROWS), replace=False)
        self.negated = (X[rows] < 0).any(axis=0)
        self.negated[self.negated] = [X[:, j].max() <= 0 for j in np.flatnonzero(self.negated)]
        self.X, self.y = np.where(self.negated, -X[rows], X[rows]), y[rows]
        self.columns = make_columns(self.X)
        _, distinct = np.unique(self.X, axis=1, return_index=True)
        useful = np.sort(distinct[np.ptp(self.X[:, distinct], axis=0) > 0])
        signed = (X.min(axis=0) < 0) & ~self.negated
        self.inputs = describe_inputs(self.X)._replace(active=useful, signed=signed)
        self.noises = noise_models(self.y)
        self._neighbours = lru_cache(maxsize=32)(self._find_neighbours)

        ends = self.X[rng.integers(len(rows), size=(2, _PROBES))]
        probes = ends[0] + rng.uniform(-_REACH, 1 + _REACH, (_PROBES, 1)) * (ends[1] - ends[0])
        lowest = np.where(signed, -np.inf, (1 - _REACH) * self.X.min(axis=0))
        self._probes = make_columns(np.maximum(probes, lowest))

    def _find_neighbours(self, columns: tuple[int, ...]) -> np.ndarray:
        """For each row, the nearest other row, by their ranks in some columns."""
        from scipy.spatial import KDTree  # An exact fit never needs it.

        points = self.X[:, columns[:_NEIGHBOUR_COLUMNS]].argsort(axis=0).argsort(axis=0)
        return KDTree(points).query(points, k=2)[1][:, 1]

    def sample(self, noise: Noise, rows: np.ndarray | slice = slice(None)) -> Sample:
        """Some of the rows, weighted for a kind of noise."""
        columns = Columns(*(np.ascontiguousarray(each[:, rows]) for each in self.columns))
        return Sample(columns, self.y[rows].copy(), noise.weights(self.y)[rows].copy())

    def predict(self, formula: Formula) -> np.ndarray:
        """The formula's value on each row."""
        tape = make_tape(len(formula), len(self.y))
        forward(formula.nodes, self.columns, tape)
        return tape.values[0]

    def fit(self, formula: Formula, noise: Noise) -> Candidate:
        """Fit a lifted formula to all the rows, under the noise that it turns out to have."""
        for _ in range(2):
            sample = Sample(self.columns, self.y, noise.weights(self.y))
            formula = fit_sample(formula, sample, steps=40, tolerance=1e-3)[0]
            candidate = self.assess(formula)
            if candidate.noise is noise or candidate.exact:
                break
            noise = candidate.noise
        return candidate

    @cached_property
    def mean(self) -> Candidate:
        """The formula that says nothing."""
        return self.fit(constant(float(np.median(self.y))), self.noises[-1])

    def loss(self, formula: Formula) -> float:
        """What a formula's `Candidate.loss` would be as it stands, if it behaves."""
        return likeliest_noise(self.noises, self.y, self.predict(formula))[1]

    def assess(self, formula: Formula) -> Candidate:
        """Score a lifted formula as it stands."""
        tape = make_tape(len(formula), len(self.y))
        forward(formula.nodes, self.columns, tape)
        noise, loss, exact = likeliest_noise(self.noises, self.y, tape.values[0])
        if not exact and loss < math.inf and self._misbehaves(formula, tape.values):
            loss *= _POLE_HANDICAP
        cost, freedom = describe(formula.nodes, self.inputs.signed)
        cost += _wave_cost(formula, tape.values) if loss < math.inf else 0.0
        length = description_length(cost, freedom, loss, len(self.y))
        return Candidate(formula, cost, freedom, loss, length, noise, exact)

    def reweighted(self, candidate: Candidate) -> Sample:
        """All the rows, weighted by a candidate's values, which hold no noise."""
        return Sample(
            self.columns, self.y, candidate.noise.weights(self.predict(candidate.formula))
        )

    def pruned(self, candidate: Candidate) -> Candidate:
        """The candidate without the parts and odd exponents that the rows do not justify."""
        if candidate.exact:
            return candidate
        sample = self.reweighted(candidate)
        return self.assess(prune(candidate.formula, sample, self.inputs, len(self.y))[0])

    def residual_correlation(self, candidate: Candidate) -> float:
        """How alike the residuals of neighbouring rows are: about 0 if only noise is left."""
        predicted = self.predict(candidate.formula)
        residual = (self.y - predicted) * candidate.noise.weights(predicted)
        residual = np.clip(residual, *np.quantile(residual, [0.02, 0.98]))
        # Unused columns hide a row's neighbours, and the formula's own may lack one that matters.
        choices = {tuple(self.inputs.active), candidate.formula.variables} - {()}
        alike = max(residual @ residual[self._neighbours(columns)] for columns in choices)
        return float(alike / max(residual @ residual, EXACT))

    def _misbehaves(self, formula: Formula, values: np.ndarray) -> bool:
        """Whether there is a pole, or an edge of the domain, between the rows or just beyond."""
        nodes = formula.nodes
        tape = make_tape(len(nodes), _PROBES)
        forward(nodes, self._probes, tape)
        low, high = self.y.min(), self.y.max()
        margin = _OVERSHOOT * (high - low)
        if not low - margin <= tape.values[0].min() <= tape.values[0].max() <= high + margin:
            return True
        for index in np.flatnonzero(nodes["op"] == Op.POW):
            base = values[index + 1]
            if nodes["value"][tape.ends[index + 1]] < 0 and base.min() < 0 < base.max():
                return True
        divisors = nodes["variable"][(nodes["op"] == Op.FACTOR) & (nodes["value"] < 0)]
        return bool(self.inputs.signed[divisors].any())
