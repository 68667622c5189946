"""Training a small head on the symbolic encoder's latents, with or without the encoder."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from snip_jax.model.layers import unit_length
from snip_jax.model.network import Network, Params

HIDDEN = 128  # the width of the paper's head
ROUND = 20  # steps in one compiled call, whatever the number of examples
WARMUP = 40  # steps
# A run ends when the validation error has not fallen for this many epochs, and this many steps.
PATIENT_EPOCHS = 4
PATIENT_STEPS = 100

_DIRECTION = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


class Examples(NamedTuple):
    """Tokens for parameters that hold an encoder, or else latents, with standardised targets."""

    inputs: np.ndarray
    targets: np.ndarray


class Checkpoint(NamedTuple):
    """Parameters ("head", and perhaps "symbolic"), their validation error and their origin."""

    params: Params
    error: float
    learning_rate: float
    step: int


class _State(NamedTuple):
    params: Params
    average: Params
    moments: optax.OptState
    step: Float[Array, ""]


def new_head(latent: int, rng: np.random.Generator) -> Params:
    """A head with one hidden layer, which starts by predicting the mean."""
    return {
        "hidden": rng.standard_normal((latent, HIDDEN), np.float32) / math.sqrt(latent),
        "hidden_bias": np.zeros(HIDDEN, np.float32),
        "out": np.zeros(HIDDEN, np.float32),
        "out_bias": np.zeros((), np.float32),
    }


@partial(jax.jit, static_argnums=0)
def _forward(
    network: Network, params: Params, inputs: Array
) -> tuple[Float[Array, "batch latent"], Float[Array, " batch"]]:
    latents = network.encode_tokens(params, inputs) if "symbolic" in params else inputs
    # Entries of size 1, so that the same learning rates suit raw and cosine latents.
    head, scaled = params["head"], unit_length(latents) * math.sqrt(latents.shape[1])
    hidden = jax.nn.relu(scaled @ head["hidden"] + head["hidden_bias"])
    return latents, hidden @ head["out"] + head["out_bias"]


@jax.jit
def _start(params: Params) -> _State:
    return _State(params, params, _DIRECTION.init(params), jnp.float32(0))


@partial(jax.jit, static_argnums=0)
def _train_round(network: Network, state: _State, batches: Examples, peak: Array) -> _State:
    def loss(params: Params, batch: Examples) -> Array:
        return jnp.mean((_forward(network, params, batch.inputs)[1] - batch.targets) ** 2)

    def update(state: _State, batch: Examples) -> tuple[_State, None]:
        step = state.step + 1
        direction, moments = _DIRECTION.update(jax.grad(loss)(state.params, batch), state.moments)
        rate = peak * jnp.minimum(step / WARMUP, 1)
        params = jax.tree.map(lambda value, slope: value - rate * slope, state.params, direction)
        # An average over about the last tenth of the steps does the work of a falling learning
        # rate, and lets the run stop at any step.
        average = optax.incremental_update(params, state.average, 10 / (step + 9))
        return _State(params, average, moments, step), None

    return jax.lax.scan(update, state, batches)[0]


@dataclass(frozen=True)
class Tuner:
    """Adam on the squared error. Batches have one shape, so each computation compiles once."""

    network: Network
    batch_size: int
    max_steps: int
    learning_rates: Sequence[float]

    def apply(self, params: Params, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latents and the head's outputs."""
        rows = np.arange(math.ceil(len(inputs) / self.batch_size) * self.batch_size)
        batches = inputs.take(rows.reshape(-1, self.batch_size), axis=0, mode="clip")
        results = jax.device_get([_forward(self.network, params, batch) for batch in batches])
        latents, outputs = (np.concatenate(parts) for parts in zip(*results, strict=True))
        return latents[: len(inputs)], outputs[: len(inputs)]

    def tune(
        self, params: Params, training: Examples, validation: Examples, rng: np.random.Generator
    ) -> Checkpoint:
        """The best checkpoint on `validation`, over the learning rates and the steps of each."""
        params, count = jax.device_put(params), len(training.targets)
        first = Checkpoint(params, self._error(params, validation), 0.0, 0)
        shape = math.ceil(self.max_steps / ROUND), ROUND, self.batch_size
        epochs = [rng.permutation(count) for _ in range(math.ceil(math.prod(shape) / count))]
        order = np.resize(np.concatenate(epochs), shape)
        runs = (
            self._run(params, rate, order, training, validation) for rate in self.learning_rates
        )
        return min(first, *runs, key=lambda run: run.error)

    def _run(
        self,
        params: Params,
        rate: float,
        order: np.ndarray,
        training: Examples,
        validation: Examples,
    ) -> Checkpoint:
        epoch = len(training.targets) / self.batch_size
        patience = max(PATIENT_EPOCHS * epoch, PATIENT_STEPS)
        rounds_a_check = math.ceil(min(epoch / 2, PATIENT_STEPS) / ROUND)
        state, best = _start(params), Checkpoint(params, math.inf, rate, 0)
        for done, rows in enumerate(order, 1):
            batches = Examples(training.inputs[rows], training.targets[rows])
            state = _train_round(self.network, state, batches, np.float32(rate))
            if done % rounds_a_check and done < len(order):
                continue
            # A run that has diverged has an error of NaN, which never counts as better.
            if (error := self._error(state.average, validation)) < best.error:
                best = Checkpoint(state.average, error, rate, done * ROUND)
            elif done * ROUND - best.step >= patience:
                break
        return best

    def _error(self, params: Params, examples: Examples) -> float:
        return float(np.mean((self.apply(params, examples.inputs)[1] - examples.targets) ** 2))
