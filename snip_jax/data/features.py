"""From a raw table to the numeric encoder's input: one function, for training and for fitting."""

from __future__ import annotations

import functools

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from numpy.typing import ArrayLike

from snip_jax.data import continuous
from snip_jax.data.config import DataConfig
from snip_jax.formula.tokens import number_tokens
from snip_jax.kernels import kernel

# Weights are good only for the features that they were trained on: raise this with any change.
FEATURE_VERSION = 2
# The rows behind continuous features: three for each term of their largest fit.
FITTED_ROWS = 256


def point_width(config: DataConfig) -> int:
    """The last axis of `points`."""
    if config.features == "tokens":
        return 3 * (config.max_variables + 1)
    return continuous.width(config.max_variables)


def point_type(config: DataConfig) -> type[np.number]:
    """The type of `points`: narrow, since a fast trainer moves a gigabyte of them a second."""
    return np.int16 if config.features == "tokens" else np.float16


def rows_read(config: DataConfig) -> int:
    """The most rows of a table that the features draw on."""
    return config.points if config.features == "tokens" else max(config.points, FITTED_ROWS)


def empty_points(config: DataConfig, count: int) -> Shaped[np.ndarray, "count points width"]:
    """Room for the `points` of `count` tables."""
    return np.zeros((count, config.points, point_width(config)), point_type(config))


def encode_table(
    X: ArrayLike, y: ArrayLike, config: DataConfig
) -> tuple[Shaped[np.ndarray, "points width"], Bool[np.ndarray, " points"]]:
    """The encoder's `points` and `point_mask`. A long table is read at evenly spaced rows."""
    X, y = np.asarray(X, dtype=np.float64), np.asarray(y, dtype=np.float64)
    if X.ndim != 2 or y.shape != X.shape[:1] or X.size == 0:
        raise ValueError(
            f"X has shape {X.shape} and y {y.shape}: give X as rows by columns, and one y a row."
        )
    if X.shape[1] > config.max_variables:
        raise ValueError(
            f"The table has {X.shape[1]} columns, but this model reads at most "
            f"{config.max_variables}: choose among them first."
        )
    if not (np.isfinite(X).all() and np.isfinite(y).all()):
        raise ValueError("The table holds NaN or infinite values: drop those rows first.")
    rows = _spaced(len(y), rows_read(config))
    points = empty_points(config, 1)[0]
    return points, np.arange(config.points) < write_points(X[rows], y[rows], config, points)


def write_points(
    X: Float[np.ndarray, "rows columns"],
    y: Float[np.ndarray, " rows"],
    config: DataConfig,
    out: Shaped[np.ndarray, "points width"],
) -> int:
    """`encode_table` for a sound table of at most `rows_read` rows. Returns the entries filled."""
    rows, columns = X.shape
    table = np.empty((columns + 1, rows))
    table[:-1], table[-1] = X.T, _scale_to_unit(y) if config.scale_target else y
    if config.features == "tokens":
        ids = number_tokens(table.T).reshape(rows, -1)
        out[:rows, : 3 * columns], out[:rows, -3:] = ids[:, :-3], ids[:, -3:]
        return rows
    shown = _spaced(rows, config.points - columns)
    entries = np.zeros(out.shape, np.float32)
    continuous.write_features(table, shown, config.max_variables, entries)
    _halve(entries.view(np.int32).ravel(), out.view(np.int16).ravel())
    return columns + len(shown)


@kernel
def _halve(singles: Int[np.ndarray, " count"], halves: Int[np.ndarray, " count"]) -> None:
    """The bits of moderate floats in half precision. NumPy's cast takes ten times as long."""
    for index in range(len(singles)):
        size = (((singles[index] & 0x7FFFFFFF) + 0x1000) >> 13) - (112 << 10)
        halves[index] = ((singles[index] >> 16) & 0x8000) | size if size >= 1 << 10 else 0


@functools.lru_cache(4096)
def _spaced(rows: int, most: int) -> Int[np.ndarray, " chosen"]:
    return np.linspace(0, rows - 1, min(rows, most)).round().astype(np.int64)


def _scale_to_unit(y: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
    rise = y / 2 - y.min() / 2  # Halved, so that the widest range does not overflow.
    return rise / (rise.max() or 1.0)
