"""The inputs of the natural prior: the kinds of range that measurements and sweeps have."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from snip_jax.data.choice import Choice, below, log_uniform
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


def from_zero(rng: np.random.Generator) -> Range:
    """The range of a time or an angle."""
    return Range(0.0 if rng.random() < 0.7 else 0.2 * rng.random(), 2.0)


def _decades(rng: np.random.Generator) -> Range:
    spread = math.sqrt(10 ** log_uniform(rng, 1.0, 5.0))
    return Range(1 / spread, spread, _LOGARITHMIC)


def signed(rng: np.random.Generator) -> Range:
    """The range of a coordinate."""
    centre = 0.0 if rng.random() < 0.6 else 1.6 * rng.random() - 0.8
    spacing = _UNIFORM if rng.random() < 0.8 else _BELL
    return Range(centre - 1.5, centre + 1.5, spacing)


_KINDS = Choice({_positive: 67, _narrow: 4, from_zero: 10, _decades: 7, signed: 12})
# The share of tables whose columns are all of one kind, and of those in units far from 1.
_ALIKE, _FAR_FROM_ONE = 0.75, 0.25


def random_ranges(rng: np.random.Generator, columns: int) -> tuple[list[Range], list[float]]:
    """Each column's range, and the logarithm of its typical size."""
    if rng.random() < _ALIKE:
        kind = _KINDS(rng)
        ranges = (
            [kind(rng)] * columns if rng.random() < 0.4 else [kind(rng) for _ in range(columns)]
        )
    else:
        ranges = [_KINDS(rng)(rng) for _ in range(columns)]
    level = rng.normal(0.6, 0.5)
    scatter = 4.0 if rng.random() < _FAR_FROM_ONE else 0.5 * (rng.random() < 0.6)
    return ranges, rng.normal(level, scatter, columns).tolist()


def _scattered(rng: np.random.Generator, columns: int, rows: int) -> np.ndarray:
    return rng.random((columns, rows))


def _grid(rng: np.random.Generator, columns: int, rows: int) -> np.ndarray:
    """An even sweep of the first column, at a few settings of each of the others."""
    levels = rng.integers(3, 12, (columns, 1))
    table = np.floor(rng.random((columns, rows)) * levels) / (levels - 1)
    table[below(rng, columns)] = np.arange(rows) / (rows - 1)
    return table


def _trajectories(rng: np.random.Generator, columns: int, rows: int) -> np.ndarray:
    """A few runs of a system that spirals in to its resting point, sampled evenly in time."""
    runs = 2 + below(rng, 6)
    run, time = np.divmod(np.arange(rows) * runs / rows, 1.0)
    starts = rng.random((2, columns, runs))[:, :, run.astype(int)]
    decay, turning, rest = rng.random((3, columns, 1))
    swing = (0.3 + starts[0]) * np.exp(-3 * decay * time)
    return np.clip(
        (0.3 + 0.4 * rest) + 0.4 * swing * np.cos(10 * turning * time + 7 * starts[1]), 0.01, 0.99
    )


_LAYOUTS = Choice({_scattered: 86, _grid: 8, _trajectories: 6})
_LAYOUTS_OF_ONE = Choice({_scattered: 70, _grid: 30})


def sample_inputs(
    rng: np.random.Generator, ranges: list[Range], log_sizes: list[float], rows: int
) -> Float[np.ndarray, "rows columns"]:
    """Rows drawn from the ranges: at random, on a grid, or along trajectories."""
    table = (_LAYOUTS if len(ranges) > 1 else _LAYOUTS_OF_ONE)(rng)(rng, len(ranges), rows)
    _spread(table, np.array(list(itertools.chain(*ranges))).reshape(-1, 3), np.array(log_sizes))
    return table.T


@kernel
def _spread(table: np.ndarray, ranges: np.ndarray, log_sizes: np.ndarray) -> None:
    """Move each row of numbers between 0 and 1 to its range."""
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
