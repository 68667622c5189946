"""The one Transformer block, a stack of them, and attention pooling."""

from __future__ import annotations

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from snip_jax.model.config import ComputeConfig, ModelConfig


class KeysAndValues(NamedTuple):
    """What one attention layer looks at. Heads come first, so that a cache is never transposed."""

    keys: Float[Array, "batch heads length head_width"]
    values: Float[Array, "batch heads length head_width"]


class Layer(nn.Module):
    """A module that knows the model's sizes and how to compute."""

    config: ModelConfig
    compute: ComputeConfig

    @nn.nowrap
    def dense(self, features: int, name: str | None = None) -> nn.Dense:
        """A linear layer in the configured precision."""
        return nn.Dense(features, self.config.biases, self.compute.dtype, name=name)

    @nn.nowrap
    def layer_norm(self) -> nn.LayerNorm:
        """A layer normalisation in the configured precision."""
        return nn.LayerNorm(use_bias=self.config.biases, dtype=self.compute.dtype)


class Attention(Layer):
    """Multi-head attention, with the keys and values made apart so that they can be kept."""

    def setup(self) -> None:
        self.query, self.key, self.value, self.out = (
            self.dense(self.config.width) for _ in range(4)
        )

    def project(self, x: Float[Array, "batch length width"]) -> KeysAndValues:
        """The keys and values of a sequence."""
        heads = (*x.shape[:2], self.config.heads, -1)
        return KeysAndValues(*(f(x).reshape(heads).swapaxes(1, 2) for f in (self.key, self.value)))

    def __call__(
        self,
        x: Float[Array, "batch length width"],
        seen: KeysAndValues,
        lengths: Int[Array, " batch"] | None = None,
        causal: bool = False,
    ) -> Float[Array, "batch length width"]:
        """Attend from `x` to the first `lengths` entries of `seen`."""
        mixed = jax.nn.dot_product_attention(
            self.query(x).reshape(*x.shape[:2], self.config.heads, -1),
            *(each.swapaxes(1, 2) for each in seen),
            key_value_seq_lengths=lengths,
            is_causal=causal,
            implementation="cudnn" if self.compute.fused_attention else "xla",
        )
        return self.out(mixed.reshape(x.shape))


class Block(Layer):
    """Self-attention, attention to a memory in a decoder, and a feed-forward layer."""

    decoder: bool = False

    def setup(self) -> None:
        self.attention = Attention(self.config, self.compute)
        self.attention_norm = self.layer_norm()
        if self.decoder:
            self.recall = Attention(self.config, self.compute)
            self.recall_norm = self.layer_norm()
        self.up = self.dense(self.config.expansion * self.config.width)
        self.down = self.dense(self.config.width)
        self.feed_forward_norm = self.layer_norm()

    def __call__(
        self,
        x: Float[Array, "batch length width"],
        lengths: Int[Array, " batch"] | None,
        memory: KeysAndValues | None,
        cache: KeysAndValues | None,
    ) -> tuple[Float[Array, "batch length width"], KeysAndValues | None]:
        """The block's output and cache. With a cache, `x` is the one token at `lengths - 1`."""
        h = self._enter(self.attention_norm, x)
        seen = self.attention.project(h)
        if cache is not None:
            assert lengths is not None
            newest = jnp.arange(len(x)), slice(None), lengths - 1
            cache = jax.tree.map(lambda old, new: old.at[newest].set(new[:, :, 0]), cache, seen)
            seen = cache
        causal = self.decoder and cache is None
        x = self._leave(self.attention_norm, x + self.attention(h, seen, lengths, causal))
        if memory is not None:
            h = self._enter(self.recall_norm, x)
            x = self._leave(self.recall_norm, x + self.recall(h, memory))
        h = self._enter(self.feed_forward_norm, x)
        return self._leave(self.feed_forward_norm, x + self.down(nn.relu(self.up(h)))), cache

    def _enter(self, norm: nn.LayerNorm, x: Array) -> Array:
        return norm(x) if self.config.pre_norm else x

    def _leave(self, norm: nn.LayerNorm, x: Array) -> Array:
        return x if self.config.pre_norm else norm(x)


class Transformer(Layer):
    """A stack of blocks, normalised on the side where the blocks do not do it."""

    depth: int
    decoder: bool = False

    def setup(self) -> None:
        block = nn.remat(Block) if self.compute.remat else Block
        self.blocks = [block(self.config, self.compute, self.decoder) for _ in range(self.depth)]
        self.norm = self.layer_norm()

    def project(self, memory: Float[Array, "batch memory width"]) -> list[KeysAndValues]:
        """Each decoder block's view of the memory."""
        return [block.recall.project(memory) for block in self.blocks]

    def __call__(
        self,
        x: Float[Array, "batch length width"],
        lengths: Int[Array, " batch"] | None = None,
        memories: list[KeysAndValues] | None = None,
        caches: list[KeysAndValues] | None = None,
    ) -> tuple[Float[Array, "batch length width"], list[KeysAndValues]]:
        """The last block's output, and every block's cache if there are any."""
        if not self.config.pre_norm:
            x = self.norm(x)
        updated = []
        for i, block in enumerate(self.blocks):
            memory, cache = memories[i] if memories else None, caches[i] if caches else None
            x, cache = block(x, lengths, memory, cache)
            updated += [cache] if cache else []
        return self.norm(x) if self.config.pre_norm else x, updated


class AttentionPool(Layer):
    """A sequence to one latent: weighted means with learnt weights, then a linear layer."""

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch length width"], lengths: Int[Array, " batch"]
    ) -> Float[Array, "batch latent"]:
        x = x.astype(jnp.float32)
        scores = nn.Dense(self.config.pool_heads, use_bias=False, name="scores")(x)
        present = jnp.arange(x.shape[1]) < lengths[:, None]
        weights = nn.softmax(scores, axis=1, where=present[..., None])
        means = jnp.einsum("blh,blw->bhw", weights, x).reshape(len(x), -1)
        latents = nn.Dense(self.config.latent, name="out")(means)
        return unit_length(latents) if self.config.cosine else latents


def unit_length(latents: Float[Array, "batch latent"]) -> Float[Array, "batch latent"]:
    """Each latent divided by its length; zero stays zero."""
    return latents * jax.lax.rsqrt(jnp.sum(latents**2, axis=-1, keepdims=True) + 1e-12)
