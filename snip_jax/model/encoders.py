"""The numeric and the symbolic encoder: a table or a formula to one latent."""

from __future__ import annotations

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Num

from snip_jax.formula.tokens import FIRST_MANTISSA, NUMBER_TOKENS
from snip_jax.model.embedding import Ids, Lookup, TokenEmbedding
from snip_jax.model.layers import AttentionPool, Layer, Transformer
from snip_jax.model.subtrees import SubtreeEmbedding


class NumericEncoder(Layer):
    """Embeds each point alone and adds no positions, so the order of the rows does not matter."""

    @nn.compact
    def __call__(
        self, points: Num[Array, "batch points features"], mask: Bool[Array, "batch points"]
    ) -> Float[Array, "batch latent"]:
        """Whole-number `points` are the paper's tokens. `mask` is true on the first rows."""
        config, compute = self.config, self.compute
        if jnp.issubdtype(points.dtype, jnp.integer):
            ids = Ids(NUMBER_TOKENS, FIRST_MANTISSA if config.digitwise else None)
            embed = Lookup(config, compute, ids, config.number_width, name="numbers")
            points = embed(points).reshape(*mask.shape, -1)
        hidden = self.dense(config.embedder_width, "embedder_in")(points)
        x = self.dense(config.width, "embedder_out")(nn.relu(hidden))
        lengths = mask.sum(axis=1, dtype=jnp.int32)
        x, _ = Transformer(config, compute, config.numeric_layers, name="transformer")(x, lengths)
        return AttentionPool(config, compute, name="pool")(x, lengths)


class SymbolicEncoder(Layer):
    """Reads a formula's tokens in prefix order."""

    ids: Ids
    max_tokens: int
    arities: tuple[int, ...]

    @nn.compact
    def __call__(
        self, tokens: Int[Array, "batch length"], lengths: Int[Array, " batch"]
    ) -> Float[Array, "batch latent"]:
        config, compute = self.config, self.compute
        if config.symbolic_nodes:
            subtrees = SubtreeEmbedding(config, compute, self.ids, self.arities, name="embed")
            x, lengths = subtrees(tokens, lengths)
        else:
            embed = TokenEmbedding(config, compute, self.ids, self.max_tokens, name="embed")
            x = embed(tokens, jnp.arange(tokens.shape[1])[None])
        x, _ = Transformer(config, compute, config.symbolic_layers, name="transformer")(x, lengths)
        return AttentionPool(config, compute, name="pool")(x, lengths)
