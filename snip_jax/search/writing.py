"""A candidate as the user sees it: tidied, in their columns, polished and scored on all rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.tree import Formula, constant
from snip_jax.search.constants import simplify_constants
from snip_jax.search.dimensions import infer
from snip_jax.search.filling import tidy
from snip_jax.search.fitting import fit_sample, make_sample
from snip_jax.search.lowering import lower
from snip_jax.search.noise import Noise, inliers
from snip_jax.search.polish import polish
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.result import Answer, Entry, Named, score
from snip_jax.search.rules import calls_allowed
from snip_jax.search.template import is_named

POLISHING_ROWS = 20_000


class Writer:
    """Writes out a problem's candidates for the whole table."""

    def __init__(self, problem: Problem, X: np.ndarray, y: np.ndarray):
        self._problem, self._knowledge, self._X, self._y = problem, problem.knowledge, X, y
        self._given = problem.knowledge.row_weights(len(y))
        rows = np.flatnonzero(self._given)
        count = min(len(rows), POLISHING_ROWS)
        self._polishing_rows = rows[np.linspace(0, len(rows) - 1, count).astype(int)]

    def _balances(self, formula: Formula) -> bool:
        """Whether some units for the free constants suit the formula, as far as any are known."""
        target, units = self._knowledge.y_unit, self._problem.derived.units
        known = {j: np.array(unit.dimension) for j in formula.variables if (unit := units[j])}
        if target is None or len(known) < len(formula.variables):
            return True
        return infer(formula, known, np.array(target.dimension))[1]

    def _lower(self, formula: Formula) -> Formula:
        problem = self._problem
        any_wave = not problem.inputs.rules.binding
        formula = lower(formula, problem.inputs.signed, problem.negated, any_wave)
        if not calls_allowed(formula, problem.inputs.rules.allowed):
            raise ValueError("SymPy brought in a function that is not allowed.")
        return problem.derived.spell_out(formula)

    def _tidied(self, candidate: Candidate) -> Formula | None:
        sample = self._problem.reweighted(candidate)
        # Simple constants can change a function: a phase of pi/2 makes a sine a cosine.
        for simplifies in (True, False):
            filling, formula = candidate.filling, candidate.formula
            try:
                if filling is not None:
                    filling = tidy(filling, sample) if simplifies else filling
                    return replace(filling, parts=tuple(map(self._lower, filling.parts))).formula
                if simplifies:
                    formula = simplify_constants(formula, sample, self._balances)
                return self._lower(formula)
            except ValueError:  # or SymPy found it to be complex or infinite
                continue
        return None

    def _weights(self, noise: Noise, predicted: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """`Result.weights` for some rows."""
        given = self._given[rows]
        with np.errstate(all="ignore"):
            weights = np.where(given > 0, given * Noise(noise.knee).weights(predicted), 0.0)
        if self._knowledge.robust:
            used, trust = given > 0, given / self._problem.typical_weight
            weights[used] *= inliers(noise, self._y[rows][used], predicted[used], trust[used])
        return weights

    def write(self, candidate: Candidate) -> Formula | None:
        """The candidate's formula for the user. None if it cannot be written within the rules."""
        formula = self._tidied(candidate)
        if formula is None or candidate.exact:
            return formula
        rows, used = self._polishing_rows, list(formula.variables)
        X, y = self._X[np.ix_(rows, used)], self._y[rows]
        formula = formula.on_columns(np.searchsorted(used, np.arange(self._X.shape[1])))
        weights = self._weights(candidate.noise, evaluate(formula, X), rows)
        weights *= candidate.noise.unit / self._problem.typical_weight
        # BFGS knows nothing of a name that stands in several places.
        steps = 100 if candidate.filling else 10
        formula = fit_sample(formula, make_sample(X, y, weights), steps)[0]
        if not candidate.filling:
            formula = polish(formula, X, y, weights, iterations=10)
        return formula.on_columns(used)

    def shares(self, weights: np.ndarray) -> np.ndarray | None:
        """What each row counts for in an entry's scores, given the answer's `weights`."""
        if self._knowledge.weights is None and not self._knowledge.robust:
            return None
        return np.square(self._given / self._problem.typical_weight) * (weights != 0)

    def score(self, formula: Formula, shares: np.ndarray | None) -> Entry:
        """The entry of a written formula, in which each use of a name is a constant of its own."""
        nodes = formula.nodes.copy()
        named = is_named(nodes)
        nodes["free"][named], nodes["variable"][named] = True, 0
        return score(Formula(nodes), self._X, self._y, shares)

    def is_short(self, entry: Entry) -> bool:
        """Whether an entry is within `max_complexity`."""
        return entry.complexity <= self._problem.inputs.rules.largest

    def mean(self, shares: np.ndarray | None) -> Entry:
        """The entry of the target's mean."""
        size = float(np.abs(self._y).max()) or 1.0
        mean = float(np.average(self._y / size, weights=shares)) * size
        return self.score(constant(mean), shares)

    def mean_answer(self) -> Answer:
        """The answer when nothing is found."""
        predicted = evaluate(self._problem.mean.formula, self._X)
        weights = self._weights(self._problem.noises[-1], predicted, slice(None))
        return Answer(self.mean(self.shares(weights)), [], weights)

    def answer(self, candidate: Candidate) -> Answer | None:
        """A candidate as the answer, with no others beside it."""
        formula = self.write(candidate)
        if formula is None:
            return None
        weights = self._weights(candidate.noise, evaluate(formula, self._X), slice(None))
        return Answer(self.score(formula, self.shares(weights)), [], weights, self._named(formula))

    def _named(self, formula: Formula) -> dict[str, Named]:
        template, nodes = self._knowledge.template, formula.nodes
        if template is None:
            return {}
        numbers, named = nodes[nodes["free"] | is_named(nodes)], {}
        for index, name in enumerate(template.names):
            first, *others = np.flatnonzero(is_named(numbers) & (numbers["variable"] == 1 + index))
            named[name] = Named(float(numbers["value"][first]), None if others else int(first))
        return named | {name: Named(value, None) for name, value in template.given.items()}
