"""SNIP's three networks as pure functions of one parameter tree."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Num

from snip_jax.data.config import DataConfig
from snip_jax.data.features import point_width
from snip_jax.model.config import ComputeConfig, ModelConfig
from snip_jax.model.decoder import Decoder
from snip_jax.model.encoders import NumericEncoder, SymbolicEncoder

# By part: "numeric", "symbolic", "decoder" (with its mapping network) and "log_temperature".
type Params = dict[str, Any]

FIRST_TEMPERATURE = 0.07  # of cosine latents, as in CLIP
LOWEST_TEMPERATURE = 0.01  # CLIP's bound, which keeps the logits from growing without end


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
        sizes = len(self.data.vocabulary), self.data.max_tokens
        return SymbolicEncoder(self.config, self.compute, *sizes)

    @property
    def decoder(self) -> Decoder:
        """The module that writes formulas."""
        return Decoder(self.config, self.compute, len(self.data.vocabulary), self.data.max_tokens)

    def batch_shapes(self, size: int) -> dict[str, jax.ShapeDtypeStruct]:
        """The shapes and types of a batch of pairs."""
        data = self.data
        number = jnp.int32 if data.features == "tokens" else jnp.float32
        return {
            "points": jax.ShapeDtypeStruct((size, data.points, point_width(data)), number),
            "point_mask": jax.ShapeDtypeStruct((size, data.points), jnp.bool),
            "tokens": jax.ShapeDtypeStruct((size, data.max_tokens), jnp.int32),
        }

    def init(self, key: Array) -> Params:
        """Fresh parameters, which do not depend on `compute`."""
        plain, batch = Network(self.config, self.data), self.batch_shapes(1)
        lengths = jax.ShapeDtypeStruct((1,), jnp.int32)
        latents = jax.ShapeDtypeStruct((1, self.config.latent), jnp.float32)
        inputs = {
            "numeric": (batch["points"], batch["point_mask"]),
            "symbolic": (batch["tokens"], lengths),
            "decoder": (latents, batch["tokens"]),
        }
        params: Params = {
            part: getattr(plain, part).lazy_init(jax.random.fold_in(key, i), *shapes)["params"]
            for i, (part, shapes) in enumerate(inputs.items())
        }
        return params | {"log_temperature": jnp.float32(math.log(FIRST_TEMPERATURE))}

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
        return jnp.asarray(self.decoder.apply({"params": params["decoder"]}, latents, tokens))

    def temperature(self, params: Params) -> Float[Array, ""]:
        """What divides the products of latents in the contrastive loss."""
        if not self.config.cosine:
            return jnp.float32(1)
        return jnp.maximum(jnp.exp(params["log_temperature"]), LOWEST_TEMPERATURE)
