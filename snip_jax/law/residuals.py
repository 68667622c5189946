"""What residuals look like: rounding, noise, or a pattern that the formula has missed."""

from __future__ import annotations

import math

import numpy as np
from jaxtyping import Float
from scipy.special import chdtrc, fdtri, ndtri

# The chance that pure noise is taken for a pattern, or that right error bars are taken for wrong.
FALSE_ALARM = 0.01
# A plain curve is one of few, and not the luckiest of a search, so it may have more constants.
CURVE_EXTRA = 2
# More rows would find patterns too faint to matter.
_PATTERN_ROWS = 2000
_PATTERN_COLUMNS = 10
# A table written to fewer digits than this has too coarse a last digit to call anything exact.
_COARSEST = 2e-3
# Times the 90th percentile of the residuals' sizes: 13 standard deviations of normal noise.
_WILD = 8.0


def chi_squared_p(chi_squared: float, spare_rows: int) -> float:
    """The chance of so large a χ², if the formula and the error bars are right."""
    return float(chdtrc(spare_rows, chi_squared)) if spare_rows > 0 else 1.0


def rules_out(misfit: float, spare_rows: int, other: float) -> bool:
    """Whether another formula's sum of squares is worse than chance allows, at the 5% level.

    Formulas are seldom nested, so this is an F-test as if they differed in two constants.
    """
    return spare_rows > 0 and not other <= misfit * (
        1 + 2 * fdtri(2, spare_rows, 0.95) / spare_rows
    )


def is_rival(
    misfit: float, spare_rows: int, other: float, other_spare_rows: int, most_extra: int = 1
) -> bool:
    """Whether the rows leave open the choice between the chosen formula and another.

    Up to `most_extra` more constants must earn their place, by an F-test that is the stricter the
    more they are. Else it is the answer again, with an idle term.
    """
    if (extra := spare_rows - other_spare_rows) <= 0:
        return not rules_out(misfit, spare_rows, other)
    if extra > most_extra or other_spare_rows < 1:
        return False
    critical = fdtri(extra, other_spare_rows, 0.95 if extra == 1 else 1 - FALSE_ALARM)
    return bool((misfit - other) / extra > critical * other / other_spare_rows)


def within_rounding(y: Float[np.ndarray, " rows"], predicted: Float[np.ndarray, " rows"]) -> bool:
    """Whether every prediction is right to the last digit that the target was written with."""
    sizes, miss = np.abs(y), np.abs(y - predicted)
    leading = 10 ** np.floor(np.log10(np.where(sizes > 0, sizes, sizes.max() or 1.0)))

    def last_digit(first: np.ndarray) -> np.ndarray:
        for digits in range(12):
            steps = y / (step := first / 10.0**digits)
            if np.abs(steps - steps.round()).max() < 1e-3:
                break
        return step

    # A table has a fixed number of significant digits, or of decimals, or was single precision.
    step = np.maximum(last_digit(leading), last_digit(leading.max()))
    if np.array_equal(y, y.astype(np.float32)):
        step = np.maximum(step, 1e-6 * np.maximum(sizes, np.median(sizes)))
    return bool(miss.max() <= _COARSEST * y.std() + 1e-12 * sizes.max() and (miss <= step).all())


def has_outliers(residuals: Float[np.ndarray, " rows"]) -> bool:
    """Whether a few residuals dwarf all the others."""
    sizes = np.abs(residuals - np.median(residuals))
    return bool(sizes.max() > _WILD * np.quantile(sizes, 0.9) > 0)


class Neighbours:
    """Pairs of rows that lie side by side: along each column, and in all the columns at once."""

    def __init__(self, X: Float[np.ndarray, "rows columns"], first: list[int]):
        from scipy.spatial import KDTree  # Using a saved law never needs it.

        # The shuffle also keeps the order of tied rows from meaning anything.
        self._rows = np.random.default_rng(0).permutation(len(X))[:_PATTERN_ROWS]
        others = (j for j in range(X.shape[1]) if j not in first)
        columns = X[self._rows][:, [*first, *others][:_PATTERN_COLUMNS]]
        orders = columns.argsort(axis=0, kind="stable")
        self._pairs = [np.stack([order[:-1], order[1:]]) for order in orders.T]
        for count in {len(first), orders.shape[1]} - {0, 1}:
            ranks = orders[:, :count].argsort(axis=0)
            nearest = KDTree(ranks).query(ranks, k=2)[1].T
            self._pairs.append(np.unique(np.sort(nearest, axis=0), axis=1))

    def alike(self, residuals: Float[np.ndarray, " rows"]) -> bool:
        """Whether neighbours' residuals are more alike than chance would make them."""
        # Ranks, so that neither an outlier nor uneven noise decides.
        ranks = residuals[self._rows].argsort().argsort()
        scores = ndtri((ranks + 0.5) / len(ranks))
        scores /= scores.std()
        z = max(scores[a] @ scores[b] / math.sqrt(len(a)) for a, b in self._pairs)
        return bool(z > ndtri(1 - FALSE_ALARM / len(self._pairs)))
