"""What plots would show: residuals against a column, or against a combination of two."""

from __future__ import annotations

import math

import numpy as np
from jaxtyping import Float

from snip_jax.data.regression import Matrix, Vector, standardise
from snip_jax.kernels import inner, reduction

BINS = 16
COMBINATIONS = 4  # difference, sum, product, ratio
# The bins span this many deviations on either side: a uniform range reaches 1.73.
_REACH = 1.85
# Residuals count as at most this many times their mean size, so that no pole swamps a plot.
_LARGEST = 3.0


@inner
def tame(residuals: Vector) -> None:
    """Clip residuals, and scale them to unit variance."""
    size = 0.0
    for row in range(len(residuals)):
        size += abs(residuals[row])
    bound = _LARGEST * size / len(residuals)
    for row in range(len(residuals)):
        residuals[row] = min(max(residuals[row], -bound), bound)
    standardise(residuals, residuals)


@reduction
def bin_means(u: Vector, residuals: Matrix, means: Float[np.ndarray, "targets+1 bins+1"]) -> None:
    """Bin three rows of tamed residuals by a `u` of moderate size, which is used up.

    Each row of `means` ends with the share of the variance that its bins explain, beyond chance.
    The last row is scratch space.
    """
    rows, counts, total, squares = len(u), means[3], 0.0, 0.0
    for row in range(rows):
        total, squares = total + u[row], squares + u[row] * u[row]
    centre = total / rows
    gain = 0.5 * BINS / _REACH / math.sqrt(abs(squares / rows - centre * centre) + 1e-24)
    for row in range(rows):
        position = (u[row] - centre) * gain + 0.5 * BINS
        u[row] = (position if position < BINS - 1.0 else BINS - 1.0) if position > 0.0 else 0.0
    for target in range(4):
        for place in range(BINS + 1):
            means[target, place] = 0.0
    for row in range(rows):
        slot = np.uint64(np.int64(u[row]))
        counts[slot] += 1.0
        means[0, slot] += residuals[0, row]
        means[1, slot] += residuals[1, row]
        means[2, slot] += residuals[2, row]
    for target in range(3):
        explained = 0.0
        for place in range(BINS):
            if counts[place]:
                explained += means[target, place] ** 2 / counts[place] - 1.0
                means[target, place] /= counts[place] + 1.0
        means[target, BINS] = math.sqrt(max(explained / rows, 0.0) + 0.01) - 0.1


@inner
def combine(
    kind: int, first: int, second: int, scores: Matrix, logs: Matrix, moments: Matrix, out: Vector
) -> None:
    """One of the `COMBINATIONS` of two columns, up to a linear map."""
    a, b = scores[first], scores[second]
    size_a = abs(moments[first, 0]) + moments[first, 1] + 1e-300
    size_b = abs(moments[second, 0]) + moments[second, 1] + 1e-300
    if kind == 2:
        mean_a, mean_b = moments[first, 0] / size_a, moments[second, 0] / size_b
        gain_a, gain_b = moments[first, 1] / size_a, moments[second, 1] / size_b
        for row in range(len(out)):
            out[row] = (mean_a + gain_a * a[row]) * (mean_b + gain_b * b[row])
    else:
        gain_a = moments[first, 1] / max(size_a, size_b)
        gain_b = moments[second, 1] / max(size_a, size_b) * (1.0 if kind == 1 else -1.0)
        if kind == 3:
            a, b = logs[first + 1], logs[second + 1]
            gain_a, gain_b = moments[first, 3], -moments[second, 3]
        for row in range(len(out)):
            out[row] = gain_a * a[row] + gain_b * b[row]
