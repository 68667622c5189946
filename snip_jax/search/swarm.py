"""The swarm of appendix E.2: grey wolves that hunt in the latent space for a better formula."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from snip_jax.data.features import rows_read
from snip_jax.formula.tree import Formula
from snip_jax.model.pretrained import Model
from snip_jax.search.view import make_view

LEADERS = 3


@dataclass(frozen=True)
class SwarmSettings:
    """The population and its schedule. The defaults are the paper's.

    Attributes:
        subsampled: Agents that start from a random subset of the rows.
        noisy: Agents that start from the table with noise on y.
        perturbed: Agents that start near the table's own latent. The first starts on it.
        noise: The first and the last noisy agent's noise, in deviations of y.
        radius: The furthest that a perturbed agent starts. Latents that are compared by cosine
            count as having entries of size 1, which is how the decoder reads them.
        samples: Formulas decoded for each agent in each iteration.
        iterations: After this many the wolves have closed in.
    """

    subsampled: int = 15
    noisy: int = 10
    perturbed: int = 25
    noise: tuple[float, float] = (0.010, 0.028)
    radius: float = 2.0
    samples: int = 2
    temperature: float = 0.1
    iterations: int = 80


PAPER = SwarmSettings()


class State(NamedTuple):
    """Where the agents are, and how many moves they have made."""

    latents: Float[np.ndarray, "agents latent"]
    iteration: int


def init(
    model: Model,
    X: Float[np.ndarray, "rows columns"],
    y: Float[np.ndarray, " rows"],
    rng: np.random.Generator,
    settings: SwarmSettings,
) -> State:
    """The three kinds of first latent: perturbed, then subsampled, then noisy."""
    rows, most = len(y), rows_read(model.data)
    whole = rng.choice(rows, min(rows, most), replace=False)
    subsets = (
        rng.choice(rows, min(max(rows // 2, 1), most), replace=False)
        for _ in range(settings.subsampled)
    )
    size = np.abs(y[whole]).max() or 1.0
    levels = np.linspace(*settings.noise, settings.noisy) * (y[whole] / size).std() * size
    encoded = model.encode_tables(
        [
            (X[whole], y[whole]),
            *((X[subset], y[subset]) for subset in subsets),
            *((X[whole], rng.normal(y[whole], level)) for level in levels),
        ]
    )
    directions = rng.normal(size=(settings.perturbed, model.config.latent))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    radii = rng.uniform(0, settings.radius, (settings.perturbed, 1))
    radii[:1] = 0.0
    if model.config.cosine:
        radii /= np.sqrt(model.config.latent)
    return State(np.vstack([encoded[0] + radii * directions, encoded[1:]], dtype=np.float32), 0)


def ask(
    model: Model, state: State, columns: int, rng: np.random.Generator, settings: SwarmSettings
) -> list[list[Formula]]:
    """Each agent's formulas."""
    return model.decode_latents(
        state.latents, settings.samples, seed=rng, temperature=settings.temperature, columns=columns
    )


def tell(
    state: State, fitness: Sequence[float], rng: np.random.Generator, settings: SwarmSettings
) -> State:
    """Move every agent towards the three fittest. Higher is fitter, and NaN is least fit."""
    agents, latent = state.latents.shape
    if len(fitness) != agents:
        raise ValueError(f"There are {agents} agents and {len(fitness)} fitnesses: give one each.")
    leaders = state.latents[np.argsort(-np.asarray(fitness, float), kind="stable")[:LEADERS]]
    reach = np.float32(2 * (1 - state.iteration / settings.iterations))
    uniforms = rng.random((agents, 2, len(leaders), latent), np.float32)
    return State(np.asarray(hunt(state.latents, leaders, reach, uniforms)), state.iteration + 1)


@jax.jit
def hunt(
    latents: Float[Array, "agents latent"],
    leaders: Float[Array, "leaders latent"],
    reach: Float[Array, ""],
    uniforms: Float[Array, "agents 2 leaders latent"],
) -> Float[Array, "agents latent"]:
    """The grey-wolf update (Mirjalili et al., 2014), kept within the swarm's present bounds.

    Its step grows with the distance from the origin, so it is taken about the swarm's centre.
    """
    centre = latents.mean(axis=0)
    prey = leaders - centre

    def move(wolf: Float[Array, " latent"], draws: Float[Array, "2 leaders latent"]) -> Array:
        stride, pull = reach * (2 * draws[0] - 1), 2 * draws[1]
        return (prey - stride * jnp.abs(pull * prey - wolf)).mean(axis=0)

    moved = centre + jax.vmap(move)(latents - centre, uniforms)
    return jnp.clip(moved, latents.min(), latents.max())


class Swarm:
    """A swarm on one table of finite numbers, of any width. Call `sample` and `tell` in turn.

    Attributes:
        view: The columns that the model sees. One trained on the paper's prior knows only
            standardised inputs, and gets them.
        inputs: The table's inputs in that view.
    """

    def __init__(
        self,
        model: Model,
        X: Float[np.ndarray, "rows columns"],
        y: Float[np.ndarray, " rows"],
        seed: int | Sequence[int],
        settings: SwarmSettings = PAPER,
    ) -> None:
        self._model, self._settings = model, settings
        self._rng = np.random.default_rng(seed)
        self.view = make_view(X, y, model.data.max_variables, model.data.prior == "paper")
        self.inputs = self.view.inputs(X)
        self.state = init(model, self.inputs, y, self._rng, settings)

    def sample(self) -> list[list[Formula]]:
        """Each agent's formulas of `inputs`. Their constants are still to be fitted."""
        return ask(self._model, self.state, self.inputs.shape[1], self._rng, self._settings)

    def tell(self, fitness: Sequence[float]) -> None:
        """Move the swarm, given a fitness for each agent of the last `sample`. Higher is fitter."""
        self.state = tell(self.state, fitness, self._rng, self._settings)
