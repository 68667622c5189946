"""A stage's learning-rate schedule and optimiser."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax.traverse_util import path_aware_map
from ml_collections import ConfigDict

from snip_jax.model.network import Params
from snip_jax.training.stages import Stage

_STACKED = optax.contrib.MuonDimensionNumbers(reduction_axis=1, output_axis=2)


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
            lambda step: config.muon_ratio * rate(step),
            weight_decay=config.weight_decay,
            muon_weight_dimension_numbers=lambda stacks: [_STACKED] * len(stacks),
        )
        update = optax.partition({"adam": update, "muon": _on_stacks(muon)}, _labels)
    return optax.chain(optax.clip_by_global_norm(config.clip or jnp.inf), update)


def _on_stacks(inner: optax.GradientTransformation) -> optax.GradientTransformation:
    """Give `inner` one stack of matrices for each shape: a hundred small ones would each wait."""

    def stack(tree: Any) -> list[jax.Array]:
        leaves = jax.tree.leaves(tree)
        shapes = sorted({leaf.shape for leaf in leaves})
        return [jnp.stack([leaf for leaf in leaves if leaf.shape == shape]) for shape in shapes]

    def update(gradients: Any, state: optax.OptState, params: Any = None) -> tuple[Any, Any]:
        stacks, state = inner.update(stack(gradients), state, stack(params))
        slices = {each.shape[1:]: iter(each) for each in stacks}  # type: ignore[union-attr]
        return jax.tree.map(lambda leaf: next(slices[leaf.shape]), gradients), state

    return optax.GradientTransformation(lambda params: inner.init(stack(params)), update)


def _matrices(params: Params) -> Params:
    return jax.tree.map(lambda array: array.ndim == 2, params)


def _labels(params: Params) -> Params:
    # Left to itself, Muon would take the embeddings and the output layer too.
    def label(path: tuple[object, ...], array: jax.Array) -> str:
        return "muon" if {"transformer", "cell"} & set(path) and array.ndim == 2 else "adam"

    return dict(path_aware_map(label, params))
