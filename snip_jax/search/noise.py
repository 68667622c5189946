"""Whether errors are absolute or relative, and how likely a set of residuals is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snip_jax.kernels import kernel
from snip_jax.search.fitting import Vector
from snip_jax.search.length import EXACT
from snip_jax.search.outliers import set_aside

# Errors are relative above these quantiles of the target's size, and absolute below them.
_KNEES = (0.1, 0.6)
# Relative errors larger than this are no measurement's: the formula is just wrong, and a
# weighted fit would only cost it R².
_LARGEST_RELATIVE_ERROR = 0.2
# The nats by which the residuals must favour relative errors over absolute ones.
_RELATIVE_COST = 3.0


@dataclass(frozen=True)
class Noise:
    """Errors in proportion to `hypot(y, knee)`: the same for all rows if the knee is infinite.

    `unit` scales the weights so that the best constant has a loss of 1.
    """

    knee: float
    unit: float = 1.0

    def weights(self, y: np.ndarray) -> np.ndarray:
        """The weight of each row."""
        return self.unit / np.hypot(y / self.knee, 1.0)


def normalised(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights, scaled so that the best constant has a loss of 1."""
    weights = weights / weights.max()
    deviations = weights * (y - weights**2 @ y / (weights @ weights))
    largest = np.abs(deviations).max()
    spread = largest * math.sqrt(np.mean((deviations / largest) ** 2)) if largest else 0.0
    return weights / (max(spread, 1e-4 * np.abs(weights * y).mean()) or 1.0)


def noise_models(y: np.ndarray, trust: np.ndarray | float = 1.0) -> tuple[Noise, ...]:
    """The kinds of noise to consider, from the most relative to absolute.

    `trust` is the user's weight for each row's residual, about 1. It multiplies the noise's.
    """
    sizes = np.abs(y[y != 0]) if y.any() else np.ones(1)
    models = []
    for knee in (*np.quantile(sizes, _KNEES), math.inf):
        weights = Noise(knee).weights(y) * trust
        models.append(Noise(float(knee), float(normalised(y, weights).max() / weights.max())))
    return tuple(models)


@kernel
def _misfit(
    y: Vector, predicted: Vector, trust: Vector, knee: float, unit: float
) -> tuple[float, float]:
    """The loss with weights from the predictions, and the log of the errors' typical stretch."""
    total, stretch, product = 0.0, 0.0, 1.0
    for row in range(len(y)):
        variance = 1.0 + min(abs(predicted[row] / knee), 1e75) ** 2
        total += (unit * trust[row] * (y[row] - predicted[row])) ** 2 / variance
        product *= variance
        if product > 1e150:  # one logarithm for many rows
            stretch, product = stretch + math.log(product), 1.0
    return total / len(y), 0.5 * (stretch + math.log(product)) / len(y)


def likeliest_noise(
    noises: Sequence[Noise],
    y: Vector,
    predicted: Vector,
    trust: Vector | None = None,
    robust: bool = False,
) -> tuple[Noise, float, bool]:
    """The noise that best explains the residuals, their `Candidate.loss`, and if they are none."""
    trust = np.ones(len(y)) if trust is None else trust

    def misfit(noise: Noise) -> tuple[float, float, float]:
        """The mean square of the rows that are no outliers, the loss, and the stretch."""
        loss, stretch = _misfit(y, predicted, trust, noise.knee, noise.unit)
        if not robust:
            return loss, loss, stretch
        with np.errstate(all="ignore"):
            residual = (y - predicted) * trust * noise.weights(predicted)
        return *set_aside(residual)[1:], stretch

    best = absolute = noises[-1]
    square, best_loss, _ = misfit(absolute)
    if not best_loss < math.inf:
        return absolute, math.inf, False
    if len(noises) == 1 and square <= EXACT:
        return absolute, 0.0, True
    for noise in noises[:-1]:
        square, loss, stretch = misfit(noise)
        if noise is noises[0] and square <= EXACT:
            return noise, 0.0, True
        if math.sqrt(square) < _LARGEST_RELATIVE_ERROR * noise.unit * noise.knee:
            stretch += math.log(absolute.unit / noise.unit) + _RELATIVE_COST / len(y)
            if (loss := loss * math.exp(2 * stretch)) < best_loss:
                best, best_loss = noise, loss
    return best, best_loss, False


def inliers(noise: Noise, y: Vector, predicted: Vector, trust: Vector) -> np.ndarray:
    """The rows that the robust loss keeps."""
    with np.errstate(all="ignore"):
        return set_aside((y - predicted) * trust * noise.weights(predicted))[0]
