"""Numeric properties of a function's table (appendix C.1), and formulas labelled with them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from snip_jax.data.config import DataConfig
from snip_jax.data.features import _scale_to_unit
from snip_jax.data.generator import draw_pair
from snip_jax.formula.tree import Formula

# From a table's X, rows by columns, and its y to one number.
type Property = Callable[[np.ndarray, np.ndarray], float]

# The paper's values, for y scaled to (0, 1).
TRIPLES = 1000
CHORD_TOLERANCE = 1e-9
# A step within the band is neither up nor down. It is the paper's at the paper's 200 points, and
# narrows with more of them, or every step of a long table would be flat.
DEAD_BAND = 1e-3
BAND_POINTS = 200


def non_convexity(X: ArrayLike, y: ArrayLike) -> float:
    """The share of triples whose middle point is above the chord: 0 if convex, 1 if concave."""
    x, y = sorted_curve(X, y)
    left, middle, right = _triples(len(x))
    share = (x[middle] - x[left]) / (x[right] - x[left])
    chord = (1 - share) * y[left] + share * y[right]
    return float(np.mean(y[middle] - chord > CHORD_TOLERANCE))


def upwardness(X: ArrayLike, y: ArrayLike) -> float:
    """The share of steps that rise less the share that fall: from -1 to 1."""
    return float(directions(sorted_curve(X, y)[1]).mean())


def mean_of_y(X: ArrayLike, y: ArrayLike) -> float:
    """The mean of y once it is scaled to (0, 1), for any number of columns. A flat y gives 0."""
    return float(_scale_to_unit(np.asarray(y, float)).mean())


def oscillations(X: ArrayLike, y: ArrayLike) -> float:
    """ln(1 + the number of turns between rising and falling)."""
    return math.log1p(len(turns(sorted_curve(X, y)[1])))


PROPERTIES: dict[str, Property] = {
    function.__name__: function for function in (non_convexity, upwardness, mean_of_y, oscillations)
}


def sorted_curve(
    X: ArrayLike, y: ArrayLike
) -> tuple[Float[np.ndarray, " points"], Float[np.ndarray, " points"]]:
    """A table of one variable in order of x, with each x once and y scaled to (0, 1)."""
    X, y = np.asarray(X, float), np.asarray(y, float)
    if y.ndim != 1 or X.shape not in (y.shape, (len(y), 1)):
        raise ValueError(
            f"X has shape {X.shape} and y {y.shape}: this property needs one column, "
            "and one y a row."
        )
    x, rows = np.unique(X, return_index=True)
    if len(x) < 3 or not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise ValueError("This property needs finite numbers, and at least 3 distinct values of x.")
    return x, _scale_to_unit(y[rows])


def directions(y: Float[np.ndarray, " points"]) -> Float[np.ndarray, " points-1"]:
    """1 for each step of a sorted curve that rises, -1 if it falls, and 0 within the dead band."""
    steps = np.diff(y)
    return np.sign(steps) * (np.abs(steps) > DEAD_BAND * BAND_POINTS / len(y))


def turns(y: Float[np.ndarray, " points"]) -> Int[np.ndarray, " turns"]:
    """The points from which a sorted curve sets off against its last direction."""
    signs = directions(y)
    moving = np.flatnonzero(signs)
    return moving[1:][np.diff(signs[moving]) != 0]


@functools.lru_cache(maxsize=256)
def _triples(points: int) -> Int[np.ndarray, "3 triples"]:
    """Random rising triples of indices. The seed is fixed, so that a table has one value."""
    draws = np.random.default_rng(0).integers(points - 2 + np.arange(3), size=(TRIPLES, 3)).T
    # Floyd's sampling without replacement: a repeat becomes the largest index of its draw.
    for place in (1, 2):
        draws[place, (draws[:place] == draws[place]).any(axis=0)] = points - 3 + place
    return np.sort(draws, axis=0)


def draw_examples(
    config: DataConfig,
    count: int,
    properties: Mapping[str, Property] = PROPERTIES,
    seed: int | np.random.Generator = 0,
) -> tuple[list[Formula], dict[str, Float[np.ndarray, " count"]]]:
    """Formulas from a model's prior, and each property's value on a table of each formula."""
    rng = np.random.default_rng(seed)
    formulas, values = [], {name: np.empty(count) for name in properties}
    for index in range(count):
        formula, _, X, y = draw_pair(config, rng)
        formulas.append(formula)
        for name, measure in properties.items():
            values[name][index] = measure(X, y)
    return formulas, values
