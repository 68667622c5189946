"""The robust loss: a row is set aside when naming it takes fewer nats than its residual would."""

from __future__ import annotations

import math

import numpy as np
from jaxtyping import Bool

from snip_jax.search.fitting import Vector
from snip_jax.search.length import EXACT

LARGEST_SHARE = 0.25
# The nats to state how large an outlier is. Normal errors then stay out to about 4.5 sigma.
_SIZE_COST = 3.0


def set_aside(residual: Vector) -> tuple[Bool[np.ndarray, " rows"], float, float]:
    """The rows to keep, their mean square, and the mean square that would be as likely for all.

    The residuals are relative to the target's spread. An outlier costs the logarithm of its size,
    where least squares would charge its square.
    """
    rows = len(residual)
    with np.errstate(all="ignore"):
        squares = np.clip(np.square(residual), 0.1 * EXACT, 1e300)
    if not np.isfinite(residual).all():
        return np.ones(rows, bool), math.inf, math.inf
    ordered = np.sort(squares)
    aside = np.arange(int(LARGEST_SHARE * rows) + 1)
    kept = rows - aside
    means = np.cumsum(ordered)[kept - 1] / kept
    sizes = np.cumsum(np.log(ordered[kept[:-1] - 1]))
    naming = aside * (np.log(rows / np.maximum(aside, 1)) + _SIZE_COST)
    logs = (kept * np.log(means) + np.concatenate([[0.0], sizes]) + 2 * naming) / rows
    best = np.argmin(logs)
    return squares <= ordered[kept[best] - 1], float(means[best]), math.exp(logs[best])


def tamed(y: Vector) -> Vector:
    """The target with wild values pulled in, so that they do not set the scale of all losses."""
    low, high = np.quantile(y, [LARGEST_SHARE, 1 - LARGEST_SHARE])
    reach = 5 * (high - low)
    return np.clip(y, low - reach, high + reach) if reach else y
