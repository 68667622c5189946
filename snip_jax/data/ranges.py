"""The inputs of the natural prior: the kinds of range that measurements and sweeps have."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from snip_jax.data.choice import Choice, log_uniform
from snip_jax.kernels import kernel

# How values lie between a range's ends.
_UNIFORM, _LOGARITHMIC, _BELL = 0.0, 1.0, 2.0


class Range(NamedTuple):
    """Where a column's values lie, in multiples of its typical size."""

    low: float
    high: float
    spacing: float = _UNIFORM


def _positive(rng: np.random.Generator) -> Range:
    spread = math.sqrt(log_uniform(rng, 1.8, 15.0))
    return Range(1 / spread, spread)


def _narrow(rng: np.random.Generator) -> Range:
    spread = log_uniform(rng, 0.03, 0.3)
    return Range(1 - spread, 1 + spread)


def _from_zero(_: np.random.Generator) -> Range:
    return Range(0.0, 2.0)


def _decades(rng: np.random.Generator) -> Range:
    spread = math.sqrt(10 ** log_uniform(rng, 1.0, 5.0))
    return Range(1 / spread, spread, _LOGARITHMIC)


def _signed(rng: np.random.Generator) -> Range:
    centre = 0.0 if rng.random() < 0.7 else 2 * rng.random() - 1
    spacing = _UNIFORM if rng.random() < 0.75 else _BELL
    return Range(centre - 1.5, centre + 1.5, spacing)


_KINDS = Choice({_positive: 62, _narrow: 5, _from_zero: 9, _decades: 8, _signed: 16})
# The share of tables whose columns are all of one kind, and of those in units far from 1.
_ALIKE, _FAR_FROM_ONE = 0.7, 0.15
# The share of tables of one column that are an even sweep.
_SWEEPS = 0.3


def random_ranges(rng: np.random.Generator, columns: int) -> tuple[list[Range], list[float]]:
    """Each column's range, and the logarithm of its typical size."""
    if rng.random() < _ALIKE:
        kind = _KINDS(rng)
        ranges = (
            [kind(rng)] * columns if rng.random() < 0.5 else [kind(rng) for _ in range(columns)]
        )
    else:
        ranges = [_KINDS(rng)(rng) for _ in range(columns)]
    level = rng.normal(0.6, 0.5)
    scatter = 4.0 if rng.random() < _FAR_FROM_ONE else 0.5 * (rng.random() < 0.5)
    return ranges, rng.normal(level, scatter, columns).tolist()


def sample_inputs(
    rng: np.random.Generator, ranges: list[Range], log_sizes: list[float], rows: int
) -> Float[np.ndarray, "rows columns"]:
    """Rows drawn from the ranges."""
    table = rng.random((len(ranges), rows))
    if len(ranges) == 1 and rng.random() < _SWEEPS:
        table[0] = np.arange(rows) / (rows - 1)
    _spread(table, np.array(list(itertools.chain(*ranges))).reshape(-1, 3), np.array(log_sizes))
    return table.T


@kernel
def _spread(table: np.ndarray, ranges: np.ndarray, log_sizes: np.ndarray) -> None:
    """Move each row of uniform numbers to its range."""
    for column in range(len(table)):
        values, size = table[column], math.exp(log_sizes[column])
        low, high, spacing = ranges[column, 0], ranges[column, 1], ranges[column, 2]
        for row in range(len(values)):
            share = values[row]
            if spacing == _LOGARITHMIC:
                values[row] = size * low * math.exp(share * math.log(high / low))
                continue
            if spacing == _BELL:
                # The logistic distribution, with a third of the range as its deviation.
                share = 0.5 + 0.18 * math.log((share + 1e-3) / (1.001 - share))
            values[row] = size * (low + (high - low) * share)
