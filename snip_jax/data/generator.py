"""Finished training pairs: a prior's draws, checked, evaluated and encoded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from snip_jax.data.config import DataConfig
from snip_jax.data.features import empty_points, rows_read, write_points
from snip_jax.data.natural_prior import MIN_ROWS, natural_prior
from snip_jax.data.priors import find_prior
from snip_jax.formula.evaluator import Columns, Tape, forward
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula, Nodes
from snip_jax.kernels import kernel

__all__ = ["Batch", "DataConfig", "Pair", "draw_pair", "generate", "generate_blocks"]

type Batch = dict[str, np.ndarray]

# Appendix A.2: a function with a larger value is discarded.
MAX_TARGET = 1e100
# A target that varies by less than this share of its size shows only rounding error.
_FLAT = 1e-9
# A prior that fails this many times running is taken to fail always.
_MAX_DRAWS = 2000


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
    drawn = [draw_pair(config, rng) for rng in generators for _ in range(pairs)]
    for index, (_, ids, X, y) in enumerate(drawn):
        filled[index] = write_points(X, y, config, points[index])
        tokens[index, 1 : len(ids) + 1], tokens[index, len(ids) + 1] = ids, vocabulary.eos
    return {"points": points, "point_mask": np.arange(config.points) < filled, "tokens": tokens}


def draw_pair(config: DataConfig, rng: np.random.Generator) -> Pair:
    """Draw from the prior until a formula fits the length limit and has a sound table."""
    prior, rows, vocabulary = find_prior(config.prior), rows_read(config), config.vocabulary
    natural = prior is natural_prior
    # The natural prior's formulas are canonical already.
    encode = vocabulary.spell if natural else vocabulary.encode
    for _ in range(_MAX_DRAWS):
        formula, X, noise = _read_draw(prior(rng, config.max_variables, rows), config)
        table = np.empty((X.shape[1] + 1, len(X)))
        table[:-1] = X.T
        kept = _complete(formula.nodes, table)
        if kept < 0:
            raise ValueError(f"The prior's {formula} reads more than its {X.shape[1]} columns.")
        # People record a law only where it holds. The paper discards the function.
        if kept < len(X) and not (natural and kept >= max(len(X) / 2, MIN_ROWS)):
            continue
        X, y = table[:-1, :kept].T, table[-1, :kept]
        tokens = encode(formula)
        if len(tokens) + 2 <= config.max_tokens:
            if noise:
                y = y + rng.normal(0.0, noise * y.std(), len(y))
            return Pair(formula, tokens, X, y)
    raise ValueError(
        f"None of {_MAX_DRAWS} draws from the prior was usable. Its formulas must be finite and "
        f"not constant on their inputs, and fit max_tokens={config.max_tokens} with BOS and EOS."
    )


def _read_draw(draw: Any, config: DataConfig) -> tuple[Formula, np.ndarray, float]:
    """What a prior returned, which may be a researcher's own."""
    match draw:
        case (str() | Formula() as formula, inputs, *noise) if len(noise) <= 1:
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
def _complete(nodes: Nodes, table: Float[np.ndarray, "columns+1 rows"]) -> int:
    """Write y into the table's last row, and move the sound rows to the front.

    Returns how many there are: 0 if y is flat, and -1 if the formula reads a missing column.
    """
    inputs, rows, size = table[:-1], table.shape[1], len(nodes)
    for index in range(size):
        if nodes[index].variable >= len(inputs):
            return -1
    tape = Tape(np.empty((size, rows)), np.empty((size, rows)), np.empty(size, np.int64))
    # Only lifted factors read the logs and signs, and those have no tokens.
    forward(nodes, Columns(inputs, inputs, inputs), tape)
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
