"""Whether to believe each formula of a front: its verdict, χ² and the errors of its constants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from jaxtyping import Float

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.tree import Formula
from snip_jax.law.alternatives import find_alternatives
from snip_jax.law.equation import FULL_DIGITS, MIN_DIGITS, Constant, Equation, Verdict
from snip_jax.law.intervals import intervals, largest_leverage
from snip_jax.law.residuals import (
    FALSE_ALARM,
    Neighbours,
    chi_squared_p,
    has_outliers,
    rules_out,
    within_rounding,
)
from snip_jax.search.fitting import Sample, fit_sample, make_sample
from snip_jax.search.result import Entry
from snip_jax.search.writing import POLISHING_ROWS

# Above this many rows, intervals are narrow enough for a formula to be linear across them.
PROFILE_ROWS = 300
# Enough rows to see what rounding a constant does.
ROUNDING_ROWS = 200
# Rounding for display may move a formula's values by this share of their spread.
ROUNDING_TOLERANCE = 1e-3
# Residuals this small, against the target, are a double's rounding errors.
_NO_RESIDUAL = 1e-12
# With fewer degrees of freedom than this, even a plain pattern cannot be told from chance.
_FEW_SPARE_ROWS = 10
# The leverage of a row that has a constant to itself.
_OWN_ROW = 0.999
_OUTLIERS = ". If some rows are outliers, the robust loss will set them aside"


def reserve(rows: int) -> float:
    """The seconds to keep back for appraising a front: three times what one core needs."""
    return 0.05 + 1e-5 * min(rows, POLISHING_ROWS) + 3e-7 * rows


class Appraisal:
    """The rows by which a front is judged, all under the weights of its chosen formula.

    `weights` multiply the residuals, and are 0 for outliers. With `error_bars` they are 1/error.
    """

    def __init__(
        self,
        X: Float[np.ndarray, "rows columns"],
        y: Float[np.ndarray, " rows"],
        weights: Float[np.ndarray, " rows"],
        error_bars: bool,
        chosen: Formula,
    ):
        # The rows that the constants were polished on.
        rows = np.linspace(0, len(y) - 1, min(len(y), POLISHING_ROWS)).astype(int)
        rows = rows[weights[rows] > 0]
        self._X, self._y, self._chosen = X[rows], y[rows], chosen
        weights = weights[rows] / (largest := weights.max())
        size = float(np.abs(weights * self._y).max()) or 1.0
        self._weights = weights / size
        self._error_bar = 1 / largest / size if error_bars else None
        self._least_misfit = float(np.sum(np.square(self._residuals(chosen))))

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._X, list(self._chosen.variables))

    def equation(self, entry: Entry, names: Sequence[str], units: Sequence[str | None]) -> Equation:
        """A row of the front, given the names and units of its constants. A name may recur."""
        formula, distinct = entry.formula, list(dict.fromkeys(names))
        places, spare = [distinct.index(name) for name in names], len(self._y) - len(distinct)
        narrow, sample = self._narrowed(formula)
        model = _tied(narrow, places)
        # Another formula may have been fitted under other weights, which must not count against it.
        best, loss = fit_sample(model, sample, steps=20 if len(self._y) <= PROFILE_ROWS else 2)
        misfit = loss * len(self._y)
        own = float(np.sum(np.square(self._residuals(formula))))
        chi_squared = None if self._error_bar is None else float(own / self._error_bar**2)
        verdict, reason = self._verdict(formula, spare, misfit, chi_squared)
        if verdict is Verdict.NOISE and self._bends(formula):
            verdict, reason = Verdict.APPROXIMATION, f"it bends to meet single rows{_OUTLIERS}"

        # Error bars say how large the noise is, unless χ² rejects them.
        if self._error_bar and chi_squared_p(misfit / self._error_bar**2, spare) >= FALSE_ALARM:
            noise, freedom = float(self._error_bar), math.inf
        else:
            noise, freedom = math.sqrt(misfit / spare) if spare > 0 else math.inf, spare
        is_curved = len(self._y) <= PROFILE_ROWS and verdict is not Verdict.EXACT
        limits = intervals(model, sample, noise, freedom, best if is_curved else None)
        constants = zip(
            names, formula.constants.tolist(), limits[places].tolist(), units, strict=True
        )
        return Equation(
            formula,
            int(entry.complexity),
            float(entry.loss),
            float(entry.r2),
            digits_needed(formula, self._X[:: math.ceil(len(self._y) / ROUNDING_ROWS)]),
            tuple(
                Constant(name, value, error, low, high, unit)
                for name, value, (error, low, high), unit in constants
            ),
            verdict,
            reason,
            spare,
            misfit,
            chi_squared,
        )

    def alternatives(self, front: Sequence[Formula]) -> list[Formula]:
        """Curves that are not on the front, and that a small table cannot tell from the answer."""
        if len(self._chosen.variables) != 1 or len(self._y) > PROFILE_ROWS:
            return []
        return find_alternatives(self._chosen, front, self._X, self._y, self._weights)

    def is_fluke(self) -> bool:
        """Whether the answer bends through a few wild rows, and else does as the mean does."""
        if not self._bends(self._chosen):
            return False
        y, weights, count = self._y, self._weights, len(self._chosen.constants)
        rest = np.argsort(weights * np.abs(y - np.median(y)))[:-count]
        mean = np.average(y[rest], weights=np.square(weights[rest]))
        flat, own = (weights * (y - mean))[rest], self._residuals(self._chosen)[rest]
        # The nats gained on the other rows, against the price of the constants.
        return bool(len(rest) * np.log(flat @ flat / (own @ own)) < count * math.log(len(rest)))

    def _bends(self, formula: Formula) -> bool:
        """Whether a row has a constant to itself, as when a term passes through an outlier."""
        count = len(formula.constants)
        if count < 2 or len(self._y) - count < 2 * _FEW_SPARE_ROWS:
            return False
        return largest_leverage(*self._narrowed(formula)) > _OWN_ROW

    def _narrowed(self, formula: Formula) -> tuple[Formula, Sample]:
        """A formula, and a sample of only the columns that it reads."""
        used = list(formula.variables)
        narrow = formula.on_columns(np.searchsorted(used, np.arange(self._X.shape[1])))
        return narrow, make_sample(self._X[:, used], self._y, self._weights)

    def _residuals(self, formula: Formula) -> Float[np.ndarray, " rows"]:
        return self._weights * (self._y - evaluate(formula, self._X))

    def _verdict(
        self, formula: Formula, spare: int, misfit: float, chi_squared: float | None
    ) -> tuple[Verdict, str]:
        y, predicted = self._y, evaluate(formula, self._X)
        residuals = self._weights * (y - predicted)
        if spare > 0 and np.abs(residuals).max() <= _NO_RESIDUAL:
            return Verdict.EXACT, "it matches every row"
        if not formula.variables:
            if self._chosen.variables:
                return Verdict.APPROXIMATION, "it is only the mean"
            reason = "no formula explains the target better than a constant does"
            return Verdict.NOTHING, reason + _OUTLIERS * has_outliers(residuals)
        if spare < 1:
            return Verdict.APPROXIMATION, "it has as many constants as there are rows"
        if spare > 2 and within_rounding(y, predicted):
            return Verdict.EXACT, "it matches every row to the digits given"
        if has_outliers(residuals):
            return Verdict.APPROXIMATION, f"it misses a few rows by far{_OUTLIERS}"
        if self._neighbours.alike(residuals):
            return Verdict.APPROXIMATION, "its residuals follow a pattern, which it has missed"
        if chi_squared is not None and chi_squared_p(chi_squared, spare) < FALSE_ALARM:
            return Verdict.APPROXIMATION, "it misses by more than the error bars allow"
        if rules_out(self._least_misfit, len(y) - len(self._chosen.constants), misfit):
            return Verdict.APPROXIMATION, "another formula of the front fits clearly better"
        if chi_squared is not None:
            return Verdict.NOISE, "its residuals agree with the error bars"
        doubt = ", though so few rows could hide one" if spare < _FEW_SPARE_ROWS else ""
        return Verdict.NOISE, f"its residuals show no pattern{doubt}"


def _tied(formula: Formula, places: list[int]) -> Formula:
    """With one free number for each place, which fitting copies to the others, as in a template."""
    nodes = formula.nodes.copy()
    for order, index in enumerate(np.flatnonzero(nodes["free"]).tolist()):
        if places.count(places[order]) > 1:
            nodes["variable"][index] = 1 + places[order]
            nodes["free"][index] = places.index(places[order]) == order
    return Formula(nodes)


def digits_needed(formula: Formula, X: Float[np.ndarray, "rows columns"]) -> int:
    """The fewest digits that keep the formula's values on X. An offset like 1.7e9 needs many."""
    exact = evaluate(formula, X)
    tolerance = ROUNDING_TOLERANCE * (np.ptp(exact) or abs(exact[0]))
    for digits in range(MIN_DIGITS, FULL_DIGITS):
        constants = np.array([float(f"{value:.{digits}g}") for value in formula.constants])
        if np.abs(evaluate(formula.with_constants(constants), X) - exact).max() <= tolerance:
            return digits
    return FULL_DIGITS
