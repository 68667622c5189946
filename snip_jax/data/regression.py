"""Small least-squares fits that show how a target depends on each column and on each pair.

The terms of the polynomial, in order: a constant; Legendre polynomials of degree 1 to `DEGREE` in
each column; the product of each pair of columns; and a logarithm for each column.
"""

from __future__ import annotations

import math

import numpy as np
from jaxtyping import Float

from snip_jax.kernels import inner, reduction, scalar

type Vector = Float[np.ndarray, " length"]
type Matrix = Float[np.ndarray, "terms rows"]

DEGREE = 4
# A spread this far below the values themselves is rounding error.
_CONSTANT_SPREAD = 1e-13


@reduction
def dot(left: Vector, right: Vector, length: int) -> float:
    """The inner product of the first `length` entries."""
    total = 0.0
    for index in range(length):
        total += left[index] * right[index]
    return total


@reduction
def standardise(values: Vector, out: Vector) -> tuple[float, float]:
    """Write the values at zero mean and unit variance; return their mean and deviation."""
    rows, largest, mean, variance = len(values), 1e-300, 0.0, 0.0
    for row in range(rows):
        largest = abs(values[row]) if abs(values[row]) > largest else largest
    for row in range(rows):
        out[row] = values[row] / largest
        mean += out[row]
    mean /= rows
    for row in range(rows):
        variance += (out[row] - mean) * (out[row] - mean)
    deviation = math.sqrt(variance / rows)
    gain = 1.0 / deviation if deviation > _CONSTANT_SPREAD else 0.0
    for row in range(rows):
        out[row] = (out[row] - mean) * gain
    return mean * largest, deviation * largest if gain else 0.0


@scalar
def pair_term(columns: int, first: int, second: int) -> int:
    """Where the product of two different columns is among the terms."""
    high, low = (first, second) if first > second else (second, first)
    return 1 + DEGREE * columns + high * (high - 1) // 2 + low


@inner
def expand(design: Matrix, columns: int) -> None:
    """Fill in the higher degrees and the products from each column's term of degree 1."""
    for column in range(columns):
        first = 1 + DEGREE * column
        for row in range(design.shape[1]):
            u = design[first, row]
            design[first + 1, row] = (u * u - 1.0) * 1.12
            design[first + 2, row] = (u * u - 1.8) * u * 1.27
            design[first + 3, row] = ((u * u - 2.571) * u * u + 0.771) * 1.46
        for other in range(column):
            pair = pair_term(columns, column, other)
            for row in range(design.shape[1]):
                design[pair, row] = design[first, row] * design[1 + DEGREE * other, row]


@inner
def slope(design: Matrix, weights: Vector, columns: int, column: int, row: int) -> float:
    """The polynomial's derivative by one column's term of degree 1, at one row."""
    first = 1 + DEGREE * column
    u = design[first, row]
    total = weights[first] + weights[first + 1] * 2.24 * u
    total += weights[first + 2] * (3.0 * u * u - 1.8) * 1.27
    total += weights[first + 3] * (4.0 * u * u - 5.142) * u * 1.46
    for other in range(columns):
        if other != column:
            total += weights[pair_term(columns, column, other)] * design[1 + DEGREE * other, row]
    return total


@inner
def factorise(design: Matrix, ridges: Vector, lower: Matrix) -> None:
    """The Cholesky factor of the terms' covariance. Its corner serves for the first few terms."""
    rows = design.shape[1]
    for i in range(len(design)):
        for j in range(i + 1):
            entry = dot(design[i], design[j], rows) / rows
            left = entry - dot(lower[i], lower[j], j)
            if j < i:
                lower[i, j] = left / lower[j, j]
            else:
                lower[i, i] = math.sqrt(abs(left) + ridges[i] * (1.0 + entry))


@inner
def regress(design: Matrix, lower: Matrix, target: Vector, weights: Vector, rest: Vector) -> float:
    """Fit `weights`, write the residual to `rest`, and return its root mean square."""
    terms, rows = design.shape
    for i in range(terms):
        projection = dot(design[i], target, rows) / rows
        weights[i] = (projection - dot(lower[i], weights, i)) / lower[i, i]
    for row in range(rows):
        rest[row] = target[row]
    for i in range(terms - 1, -1, -1):
        weight = weights[i] / lower[i, i]
        weights[i] = weight
        for j in range(i):
            weights[j] -= weight * lower[i, j]
        for row in range(rows):
            rest[row] -= weight * design[i, row]
    return math.sqrt(dot(rest, rest, rows) / rows)
