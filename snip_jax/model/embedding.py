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
_NEIGHBOURS = 2  # nodes on either side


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
        if self.first_mantissa is None:
            return scores
        before, *digits, after = self._split(scores)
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
            before, *digits, after = self._split(scores)
            mantissas = sum(jax.nn.logsumexp(digit, -1, keepdims=True) for digit in digits)
            scores = jnp.concatenate([before, mantissas, after], axis=-1)
        return jax.nn.logsumexp(scores, -1) - chosen

    def _split(self, scores: Float[Array, "*shape rows"]) -> list[Array]:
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


class NodeEmbedding(Layer):
    """A vector for each node of a formula, made of its own tokens and its neighbours'.

    A number's three tokens take one place, and any nodes past the last place share it.
    """

    ids: Ids

    @nn.compact
    def __call__(
        self, tokens: Int[Array, "batch length"], lengths: Int[Array, " batch"]
    ) -> tuple[Float[Array, "batch nodes width"], Int[Array, " batch"]]:
        """The vectors, and how many of them each formula has."""
        config, compute, count = self.config, self.compute, self.config.symbolic_nodes
        present = jnp.arange(tokens.shape[1]) < lengths[:, None]
        starts = present & (tokens < (self.ids.first_mantissa or self.ids.size))
        places = jnp.minimum(starts.cumsum(axis=1, dtype=jnp.int32), count) - 1
        shares = jax.nn.one_hot(places, count, dtype=compute.dtype) * present[..., None]
        what = Lookup(config, compute, self.ids, config.width, name="tokens")
        where = Lookup(config, compute, Ids(count), config.width, name="positions")
        nodes = jnp.einsum("bln,blw->bnw", shares, what(tokens))
        padded = jnp.pad(nodes, ((0, 0), (_NEIGHBOURS, _NEIGHBOURS), (0, 0)))
        windows = [padded[:, shift : shift + count] for shift in range(2 * _NEIGHBOURS + 1)]
        x = self.dense(config.width, "window")(jnp.concatenate(windows, axis=-1))
        return x + where(jnp.arange(count)[None]), places[:, -1] + 1
