"""The contrastive loss, the decoder's loss, and their mixture in a stage."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from snip_jax.model.network import Network, Params
from snip_jax.training.stages import Stage

type Arrays = dict[str, Array]

_cross_entropy = optax.softmax_cross_entropy_with_integer_labels


def contrastive_loss(
    numeric: Float[Array, "batch latent"],
    symbolic: Float[Array, "batch latent"],
    temperature: Float[Array, ""],
) -> Float[Array, ""]:
    """Symmetric InfoNCE over the global batch: row i of each side belongs with the other's."""
    logits = numeric @ symbolic.T / temperature
    pairs = jnp.arange(len(logits))
    return (_cross_entropy(logits, pairs) + _cross_entropy(logits.T, pairs)).mean() / 2


def nearest_rivals(
    numeric: Float[Array, "batch latent"],
    symbolic: Float[Array, "batch latent"],
    tokens: Int[Array, "batch length"],
) -> Float[Array, "batch latent"]:
    """For each table, the latent of the wrong formula that suits it best, like a search's best."""
    same = (tokens[:, None] == tokens[None]).all(axis=2)
    nearest = jnp.where(same, -jnp.inf, numeric @ symbolic.T).argmax(axis=1)
    return jax.lax.stop_gradient(symbolic[nearest])


def stage_loss(
    network: Network, stage: Stage, params: Params, batch: Arrays
) -> tuple[Float[Array, ""], Arrays]:
    """The loss that a stage minimises, and its terms by name."""
    tokens, pad = batch["tokens"], network.data.vocabulary.pad
    latents = network.encode_points(params, batch["points"], batch["point_mask"])
    loss, terms = jnp.float32(0), {}
    if "symbolic" in stage.trained:
        symbolic = network.encode_tokens(params, tokens)
        terms["contrastive_loss"] = contrastive_loss(latents, symbolic, network.temperature(params))
        loss += stage.contrastive_weight * terms["contrastive_loss"]
        place = (jnp.arange(len(tokens))[:, None] + 0.5) / len(tokens)
        if stage.hinted_share:
            hinted = latents + nearest_rivals(latents, symbolic, tokens)
            latents = jnp.where(place > 1 - stage.hinted_share, hinted, latents)
        latents = jnp.where(place < stage.symbolic_share, symbolic, latents)
    if stage.decodes:
        nats = network.nats(params, latents, tokens)
        terms["decoder_loss"] = nats.sum() / (tokens[:, 1:] != pad).sum()
        loss += terms["decoder_loss"]
    return loss, terms
