"""SNIP's three networks as pure functions of one parameter tree."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import path_aware_map
from jaxtyping import Array, Bool, Float, Int, Num

from snip_jax.data.config import DataConfig
from snip_jax.data.features import point_type, point_width
from snip_jax.model.config import ComputeConfig, ModelConfig
from snip_jax.model.decoder import Decoder
from snip_jax.model.embedding import Ids
from snip_jax.model.encoders import NumericEncoder, SymbolicEncoder

# By part: "numeric", "symbolic", "decoder" (with its mapping network) and "log_temperature".
type Params = dict[str, Any]

FIRST_TEMPERATURE = 0.07  # of cosine latents, as in CLIP
LOWEST_TEMPERATURE = 0.01  # CLIP's bound, which keeps the logits from growing without end
EMBEDDING_DEVIATION = 0.5  # a block's output starts near 1, and would drown a much smaller one
_FIRST_VALUES = {"bias": 0.0, "scale": 1.0, "log_temperature": math.log(FIRST_TEMPERATURE)}


@dataclass(frozen=True)
class Network:
    """All that decides the computation. It is hashable, so `jax.jit` takes it as a constant."""

    config: ModelConfig
    data: DataConfig
    compute: ComputeConfig = ComputeConfig()

    @property
    def numeric(self) -> NumericEncoder:
        """The module that reads tables."""
        return NumericEncoder(self.config, self.compute)

    @property
    def symbolic(self) -> SymbolicEncoder:
        """The module that reads formulas."""
        length, arities = self.data.max_tokens, self.data.vocabulary.arities
        return SymbolicEncoder(self.config, self.compute, self._ids, length, arities)

    @property
    def decoder(self) -> Decoder:
        """The module that writes formulas."""
        return Decoder(self.config.of_decoder, self.compute, self._ids, self.data.max_tokens)

    @property
    def _ids(self) -> Ids:
        vocabulary = self.data.vocabulary
        return Ids(len(vocabulary), vocabulary.first_mantissa if self.config.digitwise else None)

    def batch_shapes(self, size: int) -> dict[str, jax.ShapeDtypeStruct]:
        """The shapes and types of a batch of pairs."""
        data, number = self.data, point_type(self.data)
        return {
            "points": jax.ShapeDtypeStruct((size, data.points, point_width(data)), number),
            "point_mask": jax.ShapeDtypeStruct((size, data.points), jnp.bool),
            "tokens": jax.ShapeDtypeStruct((size, data.max_tokens), jnp.int32),
        }

    def parameter_shapes(self) -> Params:
        """The shape of every parameter. `compute` has no part in them."""
        return _parameter_shapes(Network(self.config, self.data))

    def init(self, seed: int) -> Params:
        """Fresh parameters. NumPy draws them, as JAX would compile for seconds to do it."""
        random = np.random.default_rng(seed)

        def draw(path: tuple[Any, ...], leaf: jax.ShapeDtypeStruct) -> np.ndarray:
            if path[-1] in _FIRST_VALUES:
                return np.full(leaf.shape, _FIRST_VALUES[path[-1]], np.float32)
            deviation = EMBEDDING_DEVIATION if path[-1] == "embedding" else leaf.shape[0] ** -0.5
            return deviation * random.standard_normal(leaf.shape, np.float32)

        return dict(path_aware_map(draw, self.parameter_shapes()))

    def encode_points(
        self,
        params: Params,
        points: Num[Array, "batch points features"],
        mask: Bool[Array, "batch points"],
    ) -> Float[Array, "batch latent"]:
        """The latents of tables."""
        return jnp.asarray(self.numeric.apply({"params": params["numeric"]}, points, mask))

    def encode_tokens(
        self, params: Params, tokens: Int[Array, "batch length"]
    ) -> Float[Array, "batch latent"]:
        """The latents of padded formulas."""
        lengths = (tokens != self.data.vocabulary.pad).sum(axis=1, dtype=jnp.int32)
        return jnp.asarray(self.symbolic.apply({"params": params["symbolic"]}, tokens, lengths))

    def logits(
        self,
        params: Params,
        latents: Float[Array, "batch latent"],
        tokens: Int[Array, "batch length"],
    ) -> Float[Array, "batch length vocabulary"]:
        """The decoder's logits for the token after each of `tokens`."""
        return self._ids.logits(self._scores(params, latents, tokens))

    def nats(
        self,
        params: Params,
        latents: Float[Array, "batch latent"],
        tokens: Int[Array, "batch length"],
    ) -> Float[Array, "batch length"]:
        """What the decoder pays for each of the `next_tokens`, and 0 for padding."""
        targets = self.next_tokens(tokens)
        nats = self._ids.nats(self._scores(params, latents, tokens), targets)
        return jnp.where(targets != self.data.vocabulary.pad, nats, 0)

    def next_tokens(self, tokens: Int[Array, "batch length"]) -> Int[Array, "batch length"]:
        """The decoder's targets. They keep the length, which fused attention needs even."""
        return jnp.pad(tokens[:, 1:], ((0, 0), (0, 1)), constant_values=self.data.vocabulary.pad)

    def _scores(self, params: Params, latents: Array, tokens: Array) -> Array:
        return jnp.asarray(self.decoder.apply({"params": params["decoder"]}, latents, tokens))

    def temperature(self, params: Params) -> Float[Array, ""]:
        """What divides the products of latents in the contrastive loss."""
        if not self.config.cosine:
            return jnp.float32(1)
        return jnp.maximum(jnp.exp(params["log_temperature"]), LOWEST_TEMPERATURE)


@functools.lru_cache(maxsize=4)
def _parameter_shapes(network: Network) -> Params:
    batch = network.batch_shapes(1)
    inputs = {
        "numeric": (batch["points"], batch["point_mask"]),
        "symbolic": (batch["tokens"], jax.ShapeDtypeStruct((1,), jnp.int32)),
        "decoder": (jax.ShapeDtypeStruct((1, network.config.latent), jnp.float32), batch["tokens"]),
    }
    key = jax.eval_shape(jax.random.key, 0)
    shapes = {
        part: jax.eval_shape(getattr(network, part).init, key, *arguments)["params"]
        for part, arguments in inputs.items()
    }
    return shapes | {"log_temperature": jax.ShapeDtypeStruct((), jnp.float32)}
