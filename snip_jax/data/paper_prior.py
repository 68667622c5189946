"""The paper's random functions (appendix A.1) and input points (appendix A.2)."""

from __future__ import annotations

import functools
import math

import numpy as np
from jaxtyping import Float

from snip_jax.data.choice import Choice, below
from snip_jax.data.regression import dot, standardise
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import NODE, Formula, Nodes
from snip_jax.kernels import kernel

EXTRA_BINARY_OPERATORS = 4
MAX_UNARY_OPERATORS = 4
MAX_CLUSTERS = 9
BINARY = (Op.ADD, Op.SUB, Op.MUL)
UNARY = Choice(
    {
        Op.INV: 3,
        Op.ABS: 1,
        Op.POW2: 3,
        Op.POW3: 1,
        Op.SQRT: 5,
        Op.SIN: 1,
        Op.COS: 1,
        Op.TAN: 0.2,
        Op.ARCTAN: 0.2,
        Op.LOG: 1,
        Op.EXP: 1,
    }
)
# Every constant is one of these, all equally likely.
CONSTANTS = np.array(
    [sign * m / 10**e for sign in (1, -1) for m in range(1, 1000) for e in (1, 2, 3)]
)
_AFFINE = (Op.ADD, Op.CONSTANT, Op.MUL, Op.CONSTANT)
_SPELLINGS = {op: bytes((op,) if op in BINARY else (*_AFFINE, op)) for op in Op}
# The width of a uniform distribution of variance 1.
_UNIT = math.sqrt(12)


def paper_prior(
    rng: np.random.Generator, max_variables: int, rows: int
) -> tuple[Formula, Float[np.ndarray, "rows columns"]]:
    """A random tree with an affine map round each variable and function, and clustered inputs."""
    columns = 1 + below(rng, max_variables)
    return random_function(rng, columns), clustered_points(rng, columns, rows)


def random_function(rng: np.random.Generator, columns: int) -> Formula:
    """A function of all of the columns."""
    binary = columns - 1 + below(rng, EXTRA_BINARY_OPERATORS + 2)
    skeleton = _binary_tree(rng, binary)
    # In prefix order, an operator put in at any place wraps the subtree that starts there.
    for _ in range(below(rng, MAX_UNARY_OPERATORS + 1)):
        skeleton.insert(below(rng, len(skeleton)), UNARY(rng))
    leaves = [*range(columns), *(below(rng, columns) for _ in range(binary + 1 - columns))]
    rng.shuffle(leaves)
    ops = np.frombuffer(b"".join([_SPELLINGS[op] for op in skeleton]), np.uint8)
    nodes = np.zeros(len(ops), NODE)
    _fill_nodes(nodes, ops, np.array(leaves), rng.random(len(ops)))
    return Formula(nodes)


@kernel
def _fill_nodes(nodes: Nodes, ops: np.ndarray, leaves: np.ndarray, uniforms: np.ndarray) -> None:
    leaf = 0
    for index in range(len(ops)):
        nodes[index].op = ops[index]
        if ops[index] == Op.CONSTANT:
            nodes[index].free = True
            nodes[index].value = CONSTANTS[int(uniforms[index] * len(CONSTANTS))]
        elif ops[index] == Op.VARIABLE:
            nodes[index].variable = leaves[leaf]
            leaf += 1


@functools.cache
def _left_sizes(operators: int) -> Choice[int]:
    """How many operators go to the left of the root, if all shapes are to be equally likely."""
    shapes = [math.comb(2 * size, size) / (size + 1) for size in range(operators)]
    return Choice({size: shapes[size] * shapes[-1 - size] for size in range(operators)})


def _binary_tree(rng: np.random.Generator, operators: int) -> list[Op]:
    if operators == 0:
        return [Op.VARIABLE]
    left = _left_sizes(operators)(rng)
    root = BINARY[below(rng, len(BINARY))]
    return [root, *_binary_tree(rng, left), *_binary_tree(rng, operators - 1 - left)]


def clustered_points(
    rng: np.random.Generator, columns: int, rows: int
) -> Float[np.ndarray, "rows columns"]:
    """Standardised points from a mixture of rotated Gaussian and uniform clusters."""
    points = np.empty((columns, rows))
    _fill_clusters(rng, points)
    return points.T


@kernel
def _fill_clusters(rng: np.random.Generator, points: Float[np.ndarray, "columns rows"]) -> None:
    columns, rows = points.shape
    clusters = 1 + int(rng.random() * MAX_CLUSTERS)
    shares, axes = np.zeros(clusters + 1), np.empty((columns, columns))
    for cluster in range(clusters):
        shares[cluster + 1] = shares[cluster] + rng.random()
    for cluster in range(clusters):
        start = int(rows * (shares[cluster] / shares[-1]))
        stop = int(rows * (shares[cluster + 1] / shares[-1]))
        gaussian = rng.random() < 0.5
        for column in range(columns):
            centroid = rng.standard_normal()
            for row in range(start, stop):
                points[column, row] = centroid
        for axis in range(columns):
            # Gram-Schmidt on Gaussian vectors gives a uniformly random rotation.
            for column in range(columns):
                axes[axis, column] = rng.standard_normal()
            for other in range(axis):
                overlap = dot(axes[axis], axes[other], columns)
                for column in range(columns):
                    axes[axis, column] -= overlap * axes[other, column]
            length = math.sqrt(dot(axes[axis], axes[axis], columns))
            for column in range(columns):
                axes[axis, column] /= length
            deviation = math.sqrt(rng.random())
            for row in range(start, stop):
                step = rng.standard_normal() if gaussian else _UNIT * (rng.random() - 0.5)
                for column in range(columns):
                    points[column, row] += deviation * step * axes[axis, column]
    for column in range(columns):
        standardise(points[column], points[column])
