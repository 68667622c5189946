"""Continuous features: what a mathematician would compute from a table before guessing its law.

The encoder reads one entry for each column and then one for each of a few points. Both come from
a power law fitted to |y|, and from polynomials fitted to three targets:

- log|y|, whose cross terms vanish where y is a product, and whose slopes are elasticities;
- y, whose cross terms vanish where y is a sum;
- y over the power law, which keeps the sign that the logarithm loses.

What those polynomials leave over is plotted against each column, and each pair's combinations.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from snip_jax.data.profiles import BINS, COMBINATIONS, bin_means, combine, tame
from snip_jax.data.regression import (
    DEGREE,
    Matrix,
    Vector,
    expand,
    factorise,
    pair_term,
    regress,
    slope,
    standardise,
)
from snip_jax.kernels import inner, kernel

_LOG, _RAW, _RATIO = range(3)
_TARGETS = 3
# An entry is blocks with one slot for each column that the model knows, and then single numbers.
_COLUMN_BLOCKS, _POINT_BLOCKS = 3 + _TARGETS, 5
_COLUMN_NUMBERS, _TABLE_NUMBERS, _POINT_NUMBERS = 8 + _TARGETS * (DEGREE + 1), 9, 10
# A column's entry ends with its plots: blocks for its pairs, and then its own bins.
_PLOT_BLOCKS, _PLOT_NUMBERS = 2 * COMBINATIONS, _TARGETS * (BINS + 1)

# Logs with a longer tail than this, in deviations, are of a range that runs down to zero. Such a
# column enters the polynomial as it is, like a signed one; any other enters by its logarithm.
_LOG_TAIL = 3.2
# Keeps the fits solvable when columns repeat, and is too small to bias them.
_RIDGE = 1e-10
# Holds back all but the linear terms where there are under two rows a term.
_SHORT_TABLE_RIDGE = 0.01
# A weight within this many standard errors of zero is mostly noise, and is faded out.
_SIGNIFICANCE = 2.5
# Weights are on a scale where the target varies by 1. Above this size they are read as logs.
_SMALL_WEIGHT = 0.01
# Nothing informative is this large, so outliers cannot swamp the first layer.
_BOUND = 6.0


class _Fits(NamedTuple):
    """Room for the fits. Arrays by column have y last; those by target, the power law last."""

    scores: Matrix  # each column standardised
    logs: Matrix  # a row of ones, then each column's logarithm standardised
    moments: Matrix  # by column: mean, deviation, the same of its log, share negative, is logged
    design: Matrix
    lower: Matrix
    ridges: Vector
    ratio: Vector
    weights: Matrix
    residuals: Matrix
    errors: Vector
    bins: Matrix


def width(max_variables: int) -> int:
    """The numbers in one entry."""
    blocks = (_COLUMN_BLOCKS + _POINT_BLOCKS + _PLOT_BLOCKS) * max_variables
    return blocks + _COLUMN_NUMBERS + _TABLE_NUMBERS + _POINT_NUMBERS + _PLOT_NUMBERS


def write_features(
    table: Float[np.ndarray, "columns+1 rows"],
    shown: Int[np.ndarray, " points"],
    max_variables: int,
    out: Float[np.ndarray, "entries width"],
) -> None:
    """Fill the zeroed `out` from a finite table that has a column to a row, and y last."""
    columns, rows = len(table) - 1, table.shape[1]
    terms = 1 + (DEGREE + 1) * columns + columns * (columns - 1) // 2
    logs = np.ones((columns + 2, rows))
    with np.errstate(divide="ignore"):
        np.log(np.abs(table), out=logs[1:])
    _write(
        table,
        shown,
        max_variables,
        out,
        np.empty(table.shape),
        logs,
        np.empty((columns + 1, 6)),
        np.zeros((terms, rows)),
        np.empty((terms, terms)),
        np.empty(terms),
        np.empty(rows),
        np.zeros((_TARGETS + 1, terms)),
        np.empty((_TARGETS + 1, rows)),
        np.empty(_TARGETS + 1),
        np.empty((_TARGETS + 1, BINS + 1)),
    )


@inner
def _squash(value: float) -> float:
    """Linear near zero and logarithmic beyond, like asinh but quicker."""
    size = math.log(1.0 + abs(value))
    return math.copysign(size if size < _BOUND else _BOUND, value)


@inner
def _smallness(value: float) -> float:
    """About 1 for a value of 1e-4 or less, and -1 for a value of 1."""
    return -1.0 - 0.217 * math.log(abs(value) + 1e-4)


@inner
def _prepare_column(values: Vector, fits: _Fits, column: int) -> None:
    logs, moments = fits.logs[column + 1], fits.moments[column]
    rows, negatives, zeros, lowest = len(values), 0, 0, 700.0
    for row in range(rows):
        negatives += values[row] < 0.0
        zeros += values[row] == 0.0
        lowest = logs[row] if -1e3 < logs[row] < lowest else lowest
    if zeros:
        for row in range(rows):
            logs[row] = logs[row] if values[row] else lowest - 1.0
    moments[0], moments[1] = standardise(values, fits.scores[column])
    moments[2], moments[3] = standardise(logs, logs)
    moments[4] = negatives / rows
    one_sign = zeros == 0 and negatives % rows == 0
    moments[5] = one_sign and moments[2] - lowest <= _LOG_TAIL * moments[3]


@inner
def _fit(table: Matrix, fits: _Fits) -> None:
    columns, rows = len(table) - 1, table.shape[1]
    design, lower, weights, residuals = fits.design, fits.lower, fits.weights, fits.residuals
    terms, log_y = len(design), fits.logs[columns + 1]
    for term in range(terms):
        fits.ridges[term] = _RIDGE
    factorise(fits.logs[: columns + 1], fits.ridges, lower)
    fits.errors[-1] = regress(fits.logs[: columns + 1], lower, log_y, weights[-1], residuals[-1])
    for row in range(rows):
        size = residuals[-1, row] * fits.moments[columns, 3]
        fits.ratio[row] = math.copysign(math.exp(size if size < 50.0 else 50.0), table[-1, row])
        design[0, row] = 1.0
    standardise(fits.ratio, fits.ratio)

    for term in range(1, terms - columns):
        fits.ridges[term] = _RIDGE if rows >= 2 * terms else _SHORT_TABLE_RIDGE
    for column in range(columns):
        first, logged = 1 + DEGREE * column, fits.moments[column, 5]
        for row in range(rows):
            log = fits.logs[column + 1, row]
            design[first, row] = log if logged else fits.scores[column, row]
            design[terms - columns + column, row] = 0.0 if logged else log
        if logged:
            fits.ridges[first] = _RIDGE
    expand(design, columns)
    factorise(design, fits.ridges, lower)
    for target in range(_TARGETS):
        values = log_y if target == _LOG else (fits.scores[-1] if target == _RAW else fits.ratio)
        used = design[: terms if target == _LOG else terms - columns]
        fits.errors[target] = regress(used, lower, values, weights[target], residuals[target])


@inner
def _exponent(fits: _Fits, weight: float, column: int) -> float:
    """The exponent that a weight between standardised logarithms stands for."""
    return weight * fits.moments[-1, 3] / (fits.moments[column, 3] + 1e-300)


@inner
def _significant(fits: _Fits, target: int, term: int) -> float:
    terms, rows = fits.design.shape
    spare = rows - terms if rows > 2 * terms else 0.5 * rows
    weight, noise = fits.weights[target, term], _SIGNIFICANCE * fits.errors[target]
    return weight * weight * weight / (weight * weight + noise * noise / spare + 1e-20)


@inner
def _write_column(fits: _Fits, column: int, slots: int, out: Vector) -> None:
    columns, terms = len(fits.scores) - 1, len(fits.design)
    moments, first = fits.moments[column], 1 + DEGREE * column
    log_term = first if moments[5] else terms - columns + column
    exponent = _exponent(fits, fits.weights[_LOG, log_term], column)
    numbers = out[_COLUMN_BLOCKS * slots :]
    numbers[0] = 2.0 * moments[4]
    numbers[1] = moments[5]
    numbers[2] = _squash(moments[2])
    numbers[3] = _squash(math.log(moments[3] + 1e-4) + 1.0)
    numbers[4] = 2.0 * _squash(exponent)
    numbers[5] = 2.0 * _squash(_exponent(fits, fits.weights[-1, column + 1], column))
    numbers[6] = math.cos(math.pi * exponent) if abs(exponent) < 10.0 else 0.0
    numbers[7] = _smallness(exponent - 0.5 * np.rint(2.0 * exponent))
    for target in range(_TARGETS):
        own, bend = numbers[8 + target * (DEGREE + 1) :], 0.0
        for degree in range(DEGREE):
            weight = _significant(fits, target, first + degree)
            own[degree] = 0.5 * _squash(weight / _SMALL_WEIGHT)
            bend += weight * weight if degree > 0 or first != log_term else 0.0
        for other in range(columns):
            if other != column:
                weight = _significant(fits, target, pair_term(columns, column, other))
                out[(3 + target) * slots + other] = 0.5 * _squash(weight / _SMALL_WEIGHT)
                bend += weight * weight
        own[DEGREE] = 0.5 * _squash(math.sqrt(bend) / _SMALL_WEIGHT)
    # The two that matter most are repeated in the column's own slot, so that they keep its name.
    out[column], out[slots + column] = 3.0, numbers[4]
    out[2 * slots + column] = numbers[8 + DEGREE]


@inner
def _write_table(fits: _Fits, out: Vector) -> None:
    moments = fits.moments
    log_scale = moments[-1, 2]
    for column in range(len(moments) - 1):
        log_scale -= _exponent(fits, fits.weights[-1, column + 1], column) * moments[column, 2]
    out[0] = 0.5 * math.log(len(fits.ratio) / 128.0)
    out[1] = 2.0 * moments[-1, 4]
    out[2] = _squash(moments[-1, 2])
    out[3] = _squash(math.log(moments[-1, 3] + 1e-4))
    out[4] = 0.5 * _squash(10.0 * log_scale)
    for target in range(_TARGETS + 1):
        out[5 + target] = _smallness(fits.errors[target])


@inner
def _write_point(table: Matrix, fits: _Fits, row: int, slots: int, out: Vector) -> None:
    columns, design, weights = len(table) - 1, fits.design, fits.weights
    for column in range(columns):
        moments = fits.moments[column]
        rise = slope(design, weights[_LOG], columns, column, row)
        if not moments[5]:
            rise *= table[column, row] / (moments[1] + 1e-300) * moments[3]
            rise += weights[_LOG, len(design) - columns + column]
        out[column] = _squash(fits.scores[column, row])
        out[slots + column] = _squash(fits.logs[column + 1, row])
        out[2 * slots + column] = 0.5 * _squash(table[column, row])
        out[3 * slots + column] = _squash(_exponent(fits, rise, column))
        out[4 * slots + column] = _squash(slope(design, weights[_RAW], columns, column, row))
    numbers = out[_POINT_BLOCKS * slots :]
    numbers[0] = 1.0
    numbers[1] = 1.0 if table[-1, row] < 0.0 else 0.0
    numbers[2] = _squash(table[-1, row])
    numbers[3] = _squash(2.0 * fits.scores[-1, row])
    numbers[4] = _squash(2.0 * fits.logs[-1, row])
    numbers[5] = _squash(2.0 * fits.ratio[row])
    numbers[6] = _squash(fits.residuals[-1, row] / (fits.errors[-1] + 1e-6))
    for target in range(_TARGETS):
        numbers[7 + target] = _squash(fits.residuals[target, row] / (fits.errors[target] + 1e-6))


@inner
def _write_plots(fits: _Fits, slots: int, start: int, out: Matrix) -> None:
    """The residuals and `ratio` are used up."""
    bins, errors = fits.bins, fits.errors
    for target in range(_TARGETS):
        tame(fits.residuals[target])
        errors[target] = 2.0 * errors[target] / (errors[target] + 1e-6)  # an exact fit has no plot
    for column in range(len(fits.scores) - 1):
        bin_means(fits.design[1 + DEGREE * column], fits.residuals, bins)
        for target in range(_TARGETS):
            own = out[column, start + _PLOT_BLOCKS * slots + target * (BINS + 1) :]
            for place in range(BINS + 1):
                own[place] = errors[target] * bins[target, place] * (0.5 if place < BINS else 2.0)
        for other in range(column):
            for kind in range(COMBINATIONS):
                combine(kind, column, other, fits.scores, fits.logs, fits.moments, fits.ratio)
                bin_means(fits.ratio, fits.residuals, bins)
                plain = max(errors[_RAW] * bins[_RAW, BINS], errors[_RATIO] * bins[_RATIO, BINS])
                for block, share in enumerate((errors[_LOG] * bins[_LOG, BINS], plain)):
                    first = start + (2 * kind + block) * slots
                    out[column, first + other] = out[other, first + column] = 2.0 * share


@kernel
def _write(table: Matrix, shown: np.ndarray, slots: int, out: Matrix, *room: np.ndarray) -> None:
    fits = _Fits(*room)
    columns = len(table) - 1
    for column in range(columns + 1):
        _prepare_column(table[column], fits, column)
    _fit(table, fits)
    table_start = _COLUMN_BLOCKS * slots + _COLUMN_NUMBERS
    for column in range(columns):
        _write_column(fits, column, slots, out[column])
        _write_table(fits, out[column, table_start:])
    for place in range(len(shown)):
        entry = out[columns + place, table_start + _TABLE_NUMBERS :]
        _write_point(table, fits, shown[place], slots, entry)
    _write_plots(fits, slots, out.shape[1] - _PLOT_BLOCKS * slots - _PLOT_NUMBERS, out)
