"""Finished training pairs: a prior's draws, checked, evaluated and encoded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from snip_jax.data.config import DataConfig
from snip_jax.data.features import empty_points, rows_read, write_points
from snip_jax.data.natural_prior import MIN_ROWS, natural_prior
from snip_jax.data.priors import find_prior
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula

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
    for block, seed in enumerate(seeds):
        rng = np.random.default_rng([*seed, len(seed)])  # NumPy ignores a seed's trailing zeros.
        for index in range(block * pairs, (block + 1) * pairs):
            _, ids, X, y = draw_pair(config, rng)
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
        formula, X, *noise = prior(rng, config.max_variables, rows)
        formula, X = parse(formula) if isinstance(formula, str) else formula, np.asarray(X, float)
        if X.ndim != 2 or X.size == 0 or len(X) > rows or X.shape[1] > config.max_variables:
            raise ValueError(
                f"The prior gave inputs of shape {X.shape}: return at most "
                f"{rows} rows by {config.max_variables} columns."
            )
        y = evaluate(formula, X)
        sound = np.abs(y) <= MAX_TARGET
        kept = np.count_nonzero(sound)
        if kept < len(y):
            # People record a law only where it holds. The paper discards the function.
            if not natural or kept < max(len(y) / 2, MIN_ROWS):
                continue
            X, y = X[sound], y[sound]
        low, high = y.min(), y.max()
        if high - low <= _FLAT * max(-low, high) or not np.isfinite(X).all():
            continue
        tokens = encode(formula)
        if len(tokens) + 2 <= config.max_tokens:
            if any(noise):
                y = y + rng.normal(0.0, noise[0] * y.std(), len(y))
            return Pair(formula, tokens, X, y)
    raise ValueError(
        f"None of {_MAX_DRAWS} draws from the prior was usable. Its formulas must be finite and "
        f"not constant on their inputs, and fit max_tokens={config.max_tokens} with BOS and EOS."
    )
