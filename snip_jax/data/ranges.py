"""The inputs of the natural prior: the kinds of range that measurements and sweeps have."""

from __future__ import annotations

import enum
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from snip_jax.data.choice import Choice, log_uniform


class Spacing(enum.Enum):
    """How values lie between a range's ends."""

    UNIFORM = enum.auto()
    LOGARITHMIC = enum.auto()
    NORMAL = enum.auto()


class Range(NamedTuple):
    """Where a column's values lie, in multiples of its typical size."""

    low: float
    high: float
    spacing: Spacing = Spacing.UNIFORM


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
    return Range(1 / spread, spread, Spacing.LOGARITHMIC)


def _signed(rng: np.random.Generator) -> Range:
    centre = 0.0 if rng.random() < 0.7 else 2 * rng.random() - 1
    spacing = Spacing.UNIFORM if rng.random() < 0.75 else Spacing.NORMAL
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
        table[0] = np.linspace(0.0, 1.0, rows)
    for values, (low, high, spacing), log_size in zip(table, ranges, log_sizes, strict=True):
        size = math.exp(log_size)
        if spacing is Spacing.UNIFORM:
            values *= size * (high - low)
            values += size * low
        elif spacing is Spacing.LOGARITHMIC:
            np.exp(values * math.log(high / low) + math.log(size * low), out=values)
        else:
            values[:] = rng.normal(size * (low + high) / 2, size * (high - low) / 3, rows)
    return table.T
