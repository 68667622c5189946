"""The training step, jitted over a mesh."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import optax
from jax.sharding import Mesh
from ml_collections import ConfigDict

from snip_jax.model.network import Network, Params
from snip_jax.training.mesh import by_rows, replicated, state_shardings
from snip_jax.training.objectives import Arrays, stage_loss
from snip_jax.training.optimizers import optimizer
from snip_jax.training.settings import network_of
from snip_jax.training.stages import Stage


class State(NamedTuple):
    """All parameters, and the optimiser's state for those that the stage trains."""

    params: Params
    optimizer: optax.OptState


class Stepper(NamedTuple):
    """One stage's computation on one mesh."""

    network: Network
    stage: Stage
    optimizer: optax.GradientTransformation
    mesh: Mesh

    def abstract_state(self) -> State:
        """The shapes, types and shardings of the state."""
        params = self.network.parameter_shapes()
        shapes = State(params, jax.eval_shape(self._init_optimizer, params))
        return jax.tree.map(
            lambda x, sharding: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
            shapes,
            state_shardings(self.mesh, shapes),
        )

    def begin(self, params: Params) -> State:
        """The state at the stage's first step."""
        shardings = state_shardings(self.mesh, jax.eval_shape(self._init_optimizer, params))
        return State(params, jax.jit(self._init_optimizer, out_shardings=shardings)(params))

    def jit(self, state: State) -> Any:
        """`(state, batch) -> (state, metrics)` for states like this one, which it consumes."""
        shardings = state_shardings(self.mesh, state)
        return jax.jit(
            self._step,
            in_shardings=(shardings, by_rows(self.mesh)),
            out_shardings=(shardings, replicated(self.mesh)),
            donate_argnums=0,
        )

    def _trained(self, params: Params) -> Params:
        return {part: params[part] for part in self.stage.trained}

    def _init_optimizer(self, params: Params) -> optax.OptState:
        return self.optimizer.init(self._trained(params))

    def _step(self, state: State, batch: Arrays) -> tuple[State, Arrays]:
        def loss_of(trained: Params) -> tuple[jax.Array, Arrays]:
            # Shards are gathered for use, so that activations are only ever cut by rows.
            whole = jax.lax.with_sharding_constraint(state.params | trained, replicated(self.mesh))
            return stage_loss(self.network, self.stage, whole, batch)

        trained = self._trained(state.params)
        (loss, terms), gradients = jax.value_and_grad(loss_of, has_aux=True)(trained)
        updates, moments = self.optimizer.update(gradients, state.optimizer, trained)
        params = state.params | optax.apply_updates(trained, updates)
        metrics = {"loss": loss, **terms, "gradient_norm": optax.tree.norm(gradients)}
        return State(params, moments), metrics


def make_stepper(config: ConfigDict, mesh: Mesh, stage: Stage) -> Stepper:
    """The computation of one of a config's stages."""
    return Stepper(network_of(config), stage, optimizer(config.optimizer, stage), mesh)
