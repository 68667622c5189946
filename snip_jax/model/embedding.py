"""Between token ids and vectors: the tables at either end of a network."""

from __future__ import annotations

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from snip_jax.formula.tokens import MANTISSAS
from snip_jax.model.layers import Layer

_PLACES = (1000, 100, 10, 1)
_DIGITS = 10 * len(_PLACES)
# On an accelerator, the gradient of a lookup in a table this short is quicker as a product.
_SHORT_TABLE = 1024


class Ids(NamedTuple):
    """A set of tokens. With a `first_mantissa`, the mantissas have only their digits' rows."""

    size: int
    first_mantissa: int | None = None

    @property
    def rows(self) -> int:
        """The length of a table of these tokens."""
        return self.size if self.first_mantissa is None else self.size - MANTISSAS + _DIGITS

    @property
    def of_rows(self) -> Int[np.ndarray, " rows"]:
        """The token that each row stands for. Every digit's is the first mantissa."""
        rows = np.arange(self.rows, dtype=np.int32)
        if (first := self.first_mantissa) is None:
            return rows
        return np.where(rows < first + _DIGITS, rows.clip(max=first), rows + MANTISSAS - _DIGITS)

    def weights(self, ids: Int[Array, "*shape"]) -> Float[Array, "*shape rows"]:
        """How much of each row of the table each token is."""
        if (first := self.first_mantissa) is None:
            return jax.nn.one_hot(ids, self.rows)
        value = ids - first
        is_mantissa = (value >= 0) & (value < MANTISSAS)
        own = jax.nn.one_hot(jnp.where(value < 0, ids, ids - MANTISSAS + _DIGITS), self.rows)
        digits = [first + 10 * i + value // place % 10 for i, place in enumerate(_PLACES)]
        spelled = sum(jax.nn.one_hot(digit, self.rows) for digit in digits)
        return jnp.where(is_mantissa[..., None], 0.5 * spelled, own)

    def logits(self, scores: Float[Array, "*shape rows"]) -> Float[Array, "*shape size"]:
        """Each token's score, from each row's."""
        if self.first_mantissa is None:
            return scores
        before, *digits, after = self.split(scores)
        total = digits[0]
        for digit in digits[1:]:
            total = (total[..., None] + digit[..., None, :]).reshape(*scores.shape[:-1], -1)
        return jnp.concatenate([before, total, after], axis=-1)

    def nats(
        self, scores: Float[Array, "*shape rows"], ids: Int[Array, "*shape"]
    ) -> Float[Array, "*shape"]:
        """The cross-entropy of `logits(scores)` at `ids`, without a logit for every mantissa."""
        chosen = jnp.where(self.weights(ids) > 0, scores, 0).sum(axis=-1)
        if self.first_mantissa is not None:
            before, *digits, after = self.split(scores)
            mantissas = sum(jax.nn.logsumexp(digit, -1, keepdims=True) for digit in digits)
            scores = jnp.concatenate([before, mantissas, after], axis=-1)
        return jax.nn.logsumexp(scores, -1) - chosen

    def split(self, scores: Float[Array, "*shape rows"]) -> list[Array]:
        """The scores before the digits', those of each digit from the highest, and the rest."""
        assert self.first_mantissa is not None
        return jnp.split(scores, [self.first_mantissa + i for i in range(0, _DIGITS + 1, 10)], -1)


class Lookup(Layer):
    """A learnt vector for each token."""

    ids: Ids
    features: int

    @nn.compact
    def __call__(self, tokens: Int[Array, "*shape"]) -> Float[Array, "*shape features"]:
        dtype, rows = self.compute.dtype, self.ids.rows
        table = self.param("embedding", nn.initializers.normal(), (rows, self.features))
        if rows > _SHORT_TABLE:  # looked up in single precision, where the gradient is summed
            return jnp.take(table, tokens, axis=0).astype(dtype)
        return self.ids.weights(tokens.astype(jnp.int32)).astype(dtype) @ table.astype(dtype)


class TokenEmbedding(Layer):
    """A learnt vector for each token plus one for each position."""

    ids: Ids
    max_tokens: int

    @nn.compact
    def __call__(
        self, tokens: Int[Array, "batch length"], positions: Int[Array, "#batch length"]
    ) -> Float[Array, "batch length width"]:
        config, compute = self.config, self.compute
        what = Lookup(config, compute, self.ids, config.width, name="tokens")
        where = Lookup(config, compute, Ids(self.max_tokens), config.width, name="positions")
        return what(tokens) + where(positions)
