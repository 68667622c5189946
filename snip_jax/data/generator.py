"""Finished training pairs: a prior's draws, checked, evaluated and encoded."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from snip_jax.data.config import DataConfig
from snip_jax.data.features import empty_points, rows_read, write_points
from snip_jax.data.left_out import left_out, shape_hash
from snip_jax.data.natural_prior import MIN_ROWS
from snip_jax.data.near_misses import near_miss
from snip_jax.data.priors import find_prior
from snip_jax.formula.algebra import Term
from snip_jax.formula.canonical import to_formula, to_term
from snip_jax.formula.evaluator import Columns, Tape, backward, forward
from snip_jax.formula.normal_forms import shape
from snip_jax.formula.operators import Op
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula, Nodes
from snip_jax.kernels import inner, kernel

__all__ = ["Batch", "DataConfig", "Pair", "draw_block", "draw_pair", "generate", "generate_blocks"]

type Batch = dict[str, np.ndarray]

# Appendix A.2: a function with a larger value is discarded.
MAX_TARGET = 1e100
# A target that varies by less than this share of its size shows only rounding error.
_FLAT = 1e-9
# A prior that fails this many times running is taken to fail always.
_MAX_DRAWS = 2000
_MAX_EDITS = 3
# The share of the natural prior's noise that is in proportion to y.
_RELATIVE_NOISE = 0.4
# On these rows, y's mean elasticity to each subtree is at least this, and few pairs of rows are
# this many radians apart.
_PROBED_ROWS, _LEAST_EFFECT, _FASTEST_WAVE = 32, 0.03, 20.0


class Pair(NamedTuple):
    """A formula, its tokens without BOS and EOS, and a table of it."""

    formula: Formula
    tokens: Int[np.ndarray, " tokens"]
    X: Float[np.ndarray, "rows columns"]
    y: Float[np.ndarray, " rows"]


def generate(config: DataConfig, seed: Sequence[int], count: int) -> Batch:
    """`count` pairs as `points`, `point_mask` and `tokens`. They depend on the seed alone."""
    return generate_blocks(config, [seed], count)


def generate_blocks(config: DataConfig, seeds: Sequence[Sequence[int]], pairs: int) -> Batch:
    """One batch of `generate(config, seed, pairs)` for each seed in turn."""
    vocabulary, count = config.vocabulary, len(seeds) * pairs
    points, filled = empty_points(config, count), np.empty((count, 1), np.int64)
    tokens = np.full((count, config.max_tokens), vocabulary.pad, np.int32)
    tokens[:, 0] = vocabulary.bos
    # NumPy ignores a seed's trailing zeros, so its length goes in too.
    generators = [np.random.default_rng([*seed, len(seed)]) for seed in seeds]
    drawn = [pair for rng in generators for pair in draw_block(config, rng, pairs)]
    for index, (_, ids, X, y) in enumerate(drawn):
        filled[index] = write_points(X, y, config, points[index])
        tokens[index, 1 : len(ids) + 1], tokens[index, len(ids) + 1] = ids, vocabulary.eos
    return {"points": points, "point_mask": np.arange(config.points) < filled, "tokens": tokens}


def draw_pair(config: DataConfig, rng: np.random.Generator) -> Pair:
    """One pair from the prior."""
    return draw_block(config, rng, 1)[0]


def draw_block(
    config: DataConfig, rng: np.random.Generator, count: int, dropped: Counter[str] | None = None
) -> list[Pair]:
    """Pairs, of which some are near misses of the one before, on the same inputs.

    In a batch these are each other's hardest negatives. `dropped` counts the hashes left out.
    """
    pairs: list[Pair] = []
    for _ in range(count):
        pair = None
        if pairs and config.near_misses and rng.random() < config.near_misses:
            formula, _, X, _ = pairs[-1]
            edits = (near_miss(formula, X.shape[1], rng) for _ in range(_MAX_EDITS))
            twins = (_finish(config, rng, to_term(each), X, 0.0, dropped) for each in edits)
            known = pairs[-1].tokens
            pair = next((t for t in twins if t and not np.array_equal(t.tokens, known)), None)
        pairs.append(pair or _draw(config, rng, dropped))
    return pairs


def _draw(config: DataConfig, rng: np.random.Generator, dropped: Counter[str] | None) -> Pair:
    prior, rows = find_prior(config.prior), rows_read(config)
    for _ in range(_MAX_DRAWS):
        draw = _read_draw(prior(rng, config.max_variables, rows), config)
        if pair := _finish(config, rng, *draw, dropped):
            return pair
    raise ValueError(
        f"None of {_MAX_DRAWS} draws from the prior was usable. Its formulas must be finite and "
        f"not constant on their inputs, and fit max_tokens={config.max_tokens} with BOS and EOS."
    )


def _finish(
    config: DataConfig,
    rng: np.random.Generator,
    law: Formula | Term,
    X: Float[np.ndarray, "rows columns"],
    noise: float,
    dropped: Counter[str] | None,
) -> Pair | None:
    """The pair of a draw, if its table is sound and its formula is fit to train on."""
    natural, vocabulary = config.prior == "natural", config.vocabulary
    formula = law if isinstance(law, Formula) else to_formula(law)
    table = np.empty((X.shape[1] + 1, len(X)))
    table[:-1] = X.T
    kept = _complete(formula.nodes, table, natural)
    if kept < 0:
        raise ValueError(f"The prior's {formula} reads more than its {X.shape[1]} columns.")
    # People record a law only where it holds. The paper discards the function.
    if kept < len(X) and not (natural and kept >= max(len(X) / 2, MIN_ROWS)):
        return None
    if isinstance(law, Formula):
        tokens = vocabulary.encode(law)
    else:
        outline = to_formula(shape(law))
        placeholder = config.constants == "placeholder"
        tokens = vocabulary.spell(outline) if placeholder else vocabulary.encode(formula)
        if natural and (key := shape_hash(outline)) in left_out():
            if dropped is not None:
                dropped[key] += 1
            return None
    if len(tokens) + 2 > config.max_tokens:
        return None
    X, y = table[:-1, :kept].T, table[-1, :kept]
    if noise:
        size = np.abs(y) if natural and rng.random() < _RELATIVE_NOISE else y.std()
        y = y + noise * size * rng.standard_normal(len(y))
    return Pair(formula, tokens, X, y)


def _read_draw(draw: Any, config: DataConfig) -> tuple[Formula | Term, np.ndarray, float]:
    """What a prior returned, which may be a researcher's own."""
    match draw:
        case (str() | Formula() | Term() as formula, inputs, *noise) if len(noise) <= 1:
            X, rows = np.asarray(inputs, float), rows_read(config)
        case _:
            raise ValueError("A prior must return (formula, X), with the formula as text.")
    if X.ndim != 2 or X.size == 0 or len(X) > rows or X.shape[1] > config.max_variables:
        raise ValueError(
            f"The prior gave inputs of shape {X.shape}: return at most "
            f"{rows} rows by {config.max_variables} columns."
        )
    return parse(formula) if isinstance(formula, str) else formula, X, sum(noise)


@kernel
def _complete(nodes: Nodes, table: Float[np.ndarray, "columns+1 rows"], strict: bool) -> int:
    """Write y into the table's last row, and move the sound rows to the front.

    Returns how many there are: 0 if y is flat, and -1 if the formula reads a missing column.
    With `strict` it is also 0 if the table does not show all of the formula.
    """
    inputs, rows, size = table[:-1], table.shape[1], len(nodes)
    for index in range(size):
        if nodes[index].variable >= len(inputs):
            return -1
    tape = Tape(np.empty((size, rows)), np.empty((size, rows)), np.empty(size, np.int64))
    # Only lifted factors read the logs and signs, and those have no tokens.
    forward(nodes, Columns(inputs, inputs, inputs), tape)
    if strict and not _is_legible(nodes, tape):
        return 0
    kept, low, high = 0, MAX_TARGET, -MAX_TARGET
    for row in range(rows):
        y = tape.values[0, row]
        sound = abs(y) <= MAX_TARGET
        for column in range(len(inputs)):
            sound &= math.isfinite(table[column, row])
            table[column, kept] = table[column, row]
        if sound:
            table[-1, kept] = y
            kept, low, high = kept + 1, min(low, y), max(high, y)
    return kept if high - low > _FLAT * max(-low, high) else 0


@inner
def _is_legible(nodes: Nodes, tape: Tape) -> bool:
    """Whether every subtree matters to y, and no wave is too fast for the rows to follow."""
    y, rows = tape.values[0], min(tape.values.shape[1], _PROBED_ROWS)
    weights = tape.slopes[0, :rows]
    for row in range(rows):
        weights[row] = 1.0 / y[row]
    backward(nodes, weights, tape)
    for index in range(1, len(nodes)):
        values, effect, swing = tape.values[index], 0.0, 0.0
        for row in range(rows):
            elasticity = abs(tape.slopes[index, row] * values[row])
            effect += elasticity if elasticity < 1.0 else 1.0
            swing += abs(values[row] - values[row - 1]) > _FASTEST_WAVE
        exponent = nodes[index].op == Op.CONSTANT and tape.slopes[index, 0] == 0.0
        if effect < _LEAST_EFFECT * rows and not exponent:
            return False
        if Op.SIN <= nodes[index - 1].op <= Op.TAN and 4 * swing > rows:
            return False
    return True
