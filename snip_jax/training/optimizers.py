"""A stage's learning-rate schedule and optimiser."""

import jax
import jax.numpy as jnp
import optax
from flax.traverse_util import path_aware_map
from ml_collections import ConfigDict

from snip_jax.model.network import Params
from snip_jax.training.stages import Stage


def learning_rate(config: ConfigDict, stage: Stage) -> optax.Schedule:
    """A linear warm-up, then an inverse square root, or a plateau and a line down to zero."""
    peak, warmup, steps = stage.learning_rate, max(stage.warmup, 1), stage.stop - stage.start
    rise = optax.linear_schedule(config.first_learning_rate, peak, warmup)
    cooldown = max(config.cooldown * steps, 1)

    def schedule(step: jax.typing.ArrayLike) -> jax.Array:
        step = jnp.asarray(step)
        if config.schedule == "rsqrt":
            return rise(step) * jnp.sqrt(warmup / jnp.maximum(step, warmup))
        return rise(step) * jnp.minimum((steps - step) / cooldown, 1)

    return schedule


def optimizer(config: ConfigDict, stage: Stage) -> optax.GradientTransformation:
    """Clipped Adam, or Muon on the blocks' matrices and Adam on the rest."""
    rate = learning_rate(config, stage)
    update = optax.adamw(rate, weight_decay=config.weight_decay, mask=_matrices)
    if config.name == "muon":
        muon = optax.contrib.muon(
            lambda step: config.muon_ratio * rate(step), weight_decay=config.weight_decay
        )
        update = optax.partition({"adam": update, "muon": muon}, _labels)
    return optax.chain(optax.clip_by_global_norm(config.clip or jnp.inf), update)


def _matrices(params: Params) -> Params:
    return jax.tree.map(lambda array: array.ndim == 2, params)


def _labels(params: Params) -> Params:
    # Left to itself, Muon would take the embeddings and the output layer too.
    def label(path: tuple[object, ...], array: jax.Array) -> str:
        return "muon" if "transformer" in path and array.ndim == 2 else "adam"

    return dict(path_aware_map(label, params))
