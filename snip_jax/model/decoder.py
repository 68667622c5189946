"""The mapping network and the decoder: a latent to the next token of a formula."""

from __future__ import annotations

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from snip_jax.model.embedding import Ids, TokenEmbedding
from snip_jax.model.layers import KeysAndValues, Layer, Transformer, unit_length


class MappingNetwork(Layer):
    """Two linear layers that spread a latent into a sequence (appendix E.1)."""

    @nn.compact
    def __call__(self, latents: Float[Array, "batch latent"]) -> Float[Array, "batch memory width"]:
        config = self.config
        if config.cosine:  # only the direction counts, also for a latent that the swarm has moved
            latents = unit_length(latents) * config.latent**0.5
        x = self.dense(config.memory * config.width, "spread")(latents)
        x = nn.relu(x).reshape(len(latents), config.memory, config.width)
        return self.dense(config.width, "out")(x)


class Decoder(Layer):
    """A causal Transformer that attends to the mapped latent."""

    ids: Ids
    max_tokens: int

    def setup(self) -> None:
        config, compute = self.config, self.compute
        self.mapping = MappingNetwork(config, compute)
        self.embed = TokenEmbedding(config, compute, self.ids, self.max_tokens)
        self.transformer = Transformer(config, compute, config.decoder_layers, decoder=True)
        self.head = self.dense(self.ids.rows)

    def remember(self, latents: Float[Array, "batch latent"]) -> list[KeysAndValues]:
        """What each block attends to while it decodes these latents."""
        return self.transformer.project(self.mapping(latents))

    def __call__(
        self, latents: Float[Array, "batch latent"], tokens: Int[Array, "batch length"]
    ) -> Float[Array, "batch length rows"]:
        """The scores, as `Ids` reads them, of the token after each of `tokens`."""
        x = self.embed(tokens, jnp.arange(tokens.shape[1])[None])
        x, _ = self.transformer(x, memories=self.remember(latents))
        return self.head(x).astype(jnp.float32)

    def step(
        self,
        memories: list[KeysAndValues],
        caches: list[KeysAndValues],
        token: Int[Array, " batch"],
        position: Int[Array, " batch"],
    ) -> tuple[Float[Array, "batch rows"], list[KeysAndValues]]:
        """The scores after one more token. Each row has a position of its own."""
        x = self.embed(token[:, None], position[:, None])
        x, caches = self.transformer(x, position + 1, memories, caches)
        return self.head(x[:, 0]).astype(jnp.float32), caches

    @nn.nowrap
    def empty_caches(self, batch: int) -> list[KeysAndValues]:
        """Room for the keys and values of `batch` formulas."""
        config = self.config
        shape = (batch, config.heads, self.max_tokens, config.width // config.heads)
        zeros = jnp.zeros(shape, self.compute.dtype)
        return [KeysAndValues(zeros, zeros)] * config.decoder_layers
