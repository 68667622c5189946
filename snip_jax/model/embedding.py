"""Between token ids and vectors: the tables at either end of a network."""

from __future__ import annotations

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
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
        if (first := self.first_mantissa) is None:
            return scores
        cuts = list(range(first, first + _DIGITS + 1, 10))
        before, *digits, after = jnp.split(scores, cuts, axis=-1)
        total = digits[0]
        for digit in digits[1:]:
            total = (total[..., None] + digit[..., None, :]).reshape(*scores.shape[:-1], -1)
        return jnp.concatenate([before, total, after], axis=-1)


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
