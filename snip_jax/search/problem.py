"""A table as the search sees it, and how well a formula describes it."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from jaxtyping import Float

from snip_jax.formula.evaluator import Columns, forward, make_columns, make_tape
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, variable
from snip_jax.knowledge import NOTHING, Knowledge
from snip_jax.search.buffers import MAX_NODES
from snip_jax.search.constants import fix_scales
from snip_jax.search.derived import Derived
from snip_jax.search.exponents import describe_inputs
from snip_jax.search.filling import Filling
from snip_jax.search.fitting import Sample, fit_sample
from snip_jax.search.length import EXACT, PARAMETER, describe, description_length
from snip_jax.search.lifting import lift
from snip_jax.search.lowering import lower
from snip_jax.search.noise import Noise, inliers, likeliest_noise, noise_models
from snip_jax.search.outliers import tamed
from snip_jax.search.pruning import prune
from snip_jax.search.rules import make_rules, obeys
from snip_jax.search.substitution import substitute
from snip_jax.search.surroundings import Surroundings

# Candidates are compared on this many rows; the final front is polished and scored on more.
SCORING_ROWS = 2000
_NEIGHBOUR_COLUMNS = 12
# The nats for a power of a temperature in Celsius or Fahrenheit, whose zero is a convention.
_CELSIUS_POWER = 3.0
# Tidying is likely to drop a coefficient that is this close to 1.
_NEARLY_ONE = 1e-3
# Each refit without the outliers may show more of them.
_ROBUST_REFITS = 5


@dataclass(frozen=True)
class Candidate:
    """A fitted, lifted formula.

    Attributes:
        cost: The nats that it takes to state the formula.
        loss: The mean squared error, over the target's variance, of a fit with absolute noise that
            would be as likely as this one is with `noise`.
        length: The nats for the formula and its residuals. The shortest is the best.
        filling: Under a template, what the formula is made of. Only its parts are lifted.
    """

    formula: Formula
    cost: float
    freedom: int
    loss: float
    length: float
    noise: Noise
    exact: bool
    filling: Filling | None = None


def _wave_cost(formula: Formula, values: np.ndarray) -> float:
    """The nats to single out each frequency, among all that have as many turns over the rows."""
    ops = formula.nodes["op"]
    waves = np.flatnonzero((Op.SIN <= ops) & (ops <= Op.TAN))
    turns = np.nan_to_num(np.ptp(values[waves + 1], axis=1)) / (2 * math.pi)
    return 1.5 * float(np.log(np.maximum(turns, 1.0)).sum())


class Problem:
    """The rows on which candidates are compared, with any all-negative column negated.

    Attributes:
        trust: The user's weight for each row's residual, over `typical_weight`.
        guesses: The user's, lifted. `warm` is likewise an earlier front.
    """

    def __init__(
        self,
        X: Float[np.ndarray, "rows columns"],
        y: np.ndarray,
        rng: np.random.Generator,
        knowledge: Knowledge = NOTHING,
    ):
        self.knowledge, self.derived = knowledge, Derived(knowledge, X.shape[1])
        X, weights = self.derived.extend(X), knowledge.row_weights(len(y))
        rows = np.flatnonzero(weights)
        rows = rows[rng.choice(len(rows), min(len(rows), SCORING_ROWS), replace=False)]
        self.typical_weight = float(np.median(weights[rows]))
        self.trust = weights[rows] / self.typical_weight
        # A template reads the columns as the user wrote them.
        self.negated = (X[rows] < 0).any(axis=0) & (knowledge.template is None)
        self.negated[self.negated] = [X[:, j].max() <= 0 for j in np.flatnonzero(self.negated)]
        self.X, self.y = np.where(self.negated, -X[rows], X[rows]), y[rows]
        self.columns = make_columns(self.X)
        _, distinct = np.unique(self.X, axis=1, return_index=True)
        useful = np.sort(distinct[np.ptp(self.X[:, distinct], axis=0) > 0])
        signed = (X.min(axis=0) < 0) & ~self.negated
        rules = make_rules(knowledge.operators, knowledge.max_complexity)
        self.inputs = describe_inputs(self.X, rules)._replace(active=useful, signed=signed)
        self.constant_columns = np.flatnonzero(np.ptp(self.X, axis=0) == 0)
        self.noises = noise_models(tamed(self.y) if knowledge.robust else self.y, self.trust)
        if knowledge.error_bars:
            self.noises = self.noises[-1:]
        self.guesses = self._lift_guesses()
        warm = map(self.lift, map(self.derived.abbreviate, knowledge.warm))
        self.warm = [each for each in warm if len(each) <= MAX_NODES]
        self._neighbours = lru_cache(maxsize=32)(self._find_neighbours)
        self._surroundings = Surroundings(self.X, self.y, signed, rng)

    def lift(self, formula: Formula) -> Formula:
        """A formula of the user's columns, in the search's."""
        signs = {j: apply(Op.NEG, variable(j)) for j in np.flatnonzero(self.negated).tolist()}
        return lift(substitute(formula, signs), self.inputs.signed)

    def as_given(self, formula: Formula) -> Formula | None:
        """A lifted formula with `T + 273.15` for each absolute temperature. None if it has none."""
        if set(formula.variables).isdisjoint(self.derived.absolute.values()):
            return None
        with suppress(ValueError):
            lowered = lower(formula, self.inputs.signed, self.negated)
            if len(lifted := self.lift(self.derived.spell_out(lowered))) <= MAX_NODES:
                return lifted
        return None

    def _lift_guesses(self) -> list[Formula]:
        """Each guess as it is written, and with absolute temperatures."""
        guesses: list[Formula] = []
        for number, guess in enumerate(self.knowledge.guesses, 1):
            readings = dict.fromkeys([self.derived.made_absolute(guess), guess])
            guesses += map(self.lift, map(self.derived.abbreviate, readings))
            if len(guesses[-1]) > MAX_NODES:
                raise ValueError(f"Guess {number} is too long for the search. Shorten it.")
            if not obeys(guesses[-1].nodes, self.inputs.signed, self.inputs.rules, math.inf):
                raise ValueError(
                    f"Guess {number} needs more than operators and max_complexity allow. "
                    "Leave it out, or allow more."
                )
        return guesses

    def allows(self, formula: Formula) -> bool:
        """Whether a lifted formula is likely to keep the user's rules once it is tidied."""
        if not self.inputs.rules.binding:
            return True
        nodes = formula.nodes.copy()
        fix_scales(nodes)
        return obeys(nodes, self.inputs.signed, self.inputs.rules, _NEARLY_ONE)

    def _find_neighbours(self, columns: tuple[int, ...]) -> np.ndarray:
        """For each row, the nearest other row, by their ranks in some columns."""
        from scipy.spatial import KDTree  # An exact fit never needs it.

        points = self.X[:, columns[:_NEIGHBOUR_COLUMNS]].argsort(axis=0).argsort(axis=0)
        return KDTree(points).query(points, k=2)[1][:, 1]

    def sample(self, noise: Noise, rows: np.ndarray | slice = slice(None)) -> Sample:
        """Some of the rows, weighted for a kind of noise."""
        columns = Columns(*(np.ascontiguousarray(each[:, rows]) for each in self.columns))
        return Sample(columns, self.y[rows].copy(), (noise.weights(self.y) * self.trust)[rows])

    def draw_rows(self, count: int, trusted: Candidate, rng: np.random.Generator) -> np.ndarray:
        """Up to so many rows at random, none of which is an outlier to a candidate."""
        rows = np.arange(len(self.y))
        if self.knowledge.robust:
            rows = np.flatnonzero(self._kept(trusted.noise, self.predict(trusted.formula)))
        return rows[rng.choice(len(rows), min(count, len(rows)), replace=False)]

    def _kept(self, noise: Noise, predicted: np.ndarray) -> np.ndarray:
        """`trust`, with 0 for outliers."""
        if not self.knowledge.robust:
            return self.trust
        return self.trust * inliers(noise, self.y, predicted, self.trust)

    def predict(self, formula: Formula) -> np.ndarray:
        """The formula's value on each row."""
        tape = make_tape(len(formula), len(self.y))
        forward(formula.nodes, self.columns, tape)
        return tape.values[0]

    def fit(self, start: Formula | Filling, noise: Noise) -> Candidate:
        """Fit a lifted formula to all the rows, under the noise that it turns out to have."""
        filling, formula = (None, start) if isinstance(start, Formula) else (start, start.formula)
        robust = self.knowledge.robust
        kept = self._kept(noise, self.predict(formula)) if robust else self.trust
        for _ in range(_ROBUST_REFITS if robust else 2):
            sample = Sample(self.columns, self.y, noise.weights(self.y) * kept)
            formula = fit_sample(formula, sample, steps=40, tolerance=1e-3)[0]
            candidate = self.assess(filling.with_numbers(formula) if filling else formula)
            settled, noise = candidate.noise is noise, candidate.noise
            if robust:
                before, kept = kept, self._kept(noise, self.predict(formula))
                settled &= np.array_equal(before, kept)
            if settled or candidate.exact:
                break
        return candidate

    @cached_property
    def mean(self) -> Candidate:
        """The formula that says nothing."""
        return self.fit(constant(float(np.median(self.y))), self.noises[-1])

    def _likeliest(self, predicted: np.ndarray) -> tuple[Noise, float, bool]:
        return likeliest_noise(self.noises, self.y, predicted, self.trust, self.knowledge.robust)

    def loss(self, formula: Formula) -> float:
        """What a formula's `Candidate.loss` would be as it stands, if it behaves."""
        return self._likeliest(self.predict(formula))[1]

    def describe(self, what: Formula | Filling) -> tuple[float, int]:
        """The cost and the degrees of freedom. A template's own shape is known, and is free."""
        if isinstance(what, Formula):
            return describe(what.nodes, self.inputs.signed)
        costs = [(PARAMETER * len(what.values), len(what.values)), *map(self.describe, what.parts)]
        return sum(cost for cost, _ in costs), sum(freedom for _, freedom in costs)

    def assess(self, what: Formula | Filling) -> Candidate:
        """Score a lifted formula as it stands."""
        filling, formula = (None, what) if isinstance(what, Formula) else (what, what.formula)
        tape = make_tape(len(formula), len(self.y))
        forward(formula.nodes, self.columns, tape)
        noise, loss, exact = self._likeliest(tape.values[0])
        if not exact and loss < math.inf:
            loss *= self._surroundings.handicap(formula, tape.values)
        cost, freedom = self.describe(what)
        if self.derived.absolute and not exact:
            nodes = formula.nodes[
                (formula.nodes["op"] == Op.FACTOR) & (formula.nodes["value"] != 1)
            ]
            cost += _CELSIUS_POWER * np.isin(nodes["variable"], list(self.derived.absolute)).sum()
        cost += _wave_cost(formula, tape.values) if loss < math.inf else 0.0
        length = description_length(cost, freedom, loss, len(self.y))
        return Candidate(formula, cost, freedom, loss, length, noise, exact, filling)

    def reweighted(self, candidate: Candidate) -> Sample:
        """All the rows, weighted by a candidate's values, which hold no noise."""
        noise, predicted = candidate.noise, self.predict(candidate.formula)
        return Sample(self.columns, self.y, noise.weights(predicted) * self._kept(noise, predicted))

    def residual(self, candidate: Candidate) -> np.ndarray:
        """What a candidate leaves over on each row, weighted."""
        return (self.y - self.predict(candidate.formula)) * self.reweighted(candidate).weights

    def pruned(self, candidate: Candidate) -> Candidate:
        """The candidate without the parts and odd exponents that the rows do not justify."""
        if candidate.exact and not candidate.filling:
            return candidate
        sample, filling, rows = self.reweighted(candidate), candidate.filling, len(self.y)
        if filling is None:
            shorter = prune(candidate.formula, sample, self.inputs, rows)[0]
            return self.assess(shorter) if self.allows(shorter) else candidate
        for index in range(len(filling.parts)):
            part = prune(filling.parts[index], filling.isolate(index, sample), self.inputs, rows)[0]
            filling = filling.with_part(index, part).fitted(sample)[0]
        return self.assess(filling)

    def residual_correlation(self, candidate: Candidate) -> float:
        """How alike the residuals of neighbouring rows are: about 0 if only noise is left."""
        residual = self.residual(candidate)
        residual = np.clip(residual, *np.quantile(residual, [0.02, 0.98]))
        # Unused columns hide a row's neighbours, and the formula's own may lack one that matters.
        choices = {tuple(self.inputs.active), candidate.formula.variables} - {()}
        alike = max(residual @ residual[self._neighbours(columns)] for columns in choices)
        return float(alike / max(residual @ residual, EXACT))
