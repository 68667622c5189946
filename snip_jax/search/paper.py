"""Algorithm 1 of the paper: the swarm, with BFGS on the constants and R² as the fitness."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Float

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.tree import Formula
from snip_jax.model.pretrained import Model
from snip_jax.search.polish import polish
from snip_jax.search.result import errors
from snip_jax.search.swarm import PAPER, State, Swarm, SwarmSettings

STOPPING_R2 = 0.99
# A longer table is scored on a sample: more rows would not change the ranking.
MAX_ROWS = 20_000
# As in the authors' code.
BFGS_ROWS = 1024

type Latents = Float[np.ndarray, "agents latent"]


class Optimiser(Protocol):
    """A gradient-free optimiser that takes the grey wolves' place."""

    def tell(self, fitness: Sequence[float]) -> None:
        """Take each agent's R², which is minus infinity if none of its formulas is finite."""

    def ask(self) -> Latents:
        """The next population."""


def paper_search(
    model: Model,
    X: Float[np.ndarray, "rows columns"],
    y: Float[np.ndarray, " rows"],
    seed: int | Sequence[int],
    settings: SwarmSettings = PAPER,
    make_optimiser: Callable[[Latents], Optimiser] | None = None,
) -> Iterator[Formula]:
    """Each formula as it is fitted, in the user's columns and units. Some may not be finite.

    It ends after the iteration that passes `STOPPING_R2`, or after the last. An iteration with
    no new skeleton yields its first formula again, so that the caller can always watch its clock.
    `make_optimiser` is given the first population, whose fitness the first `tell` brings.
    """
    if len(y) > BFGS_ROWS:
        rows = np.random.default_rng(seed).choice(len(y), min(len(y), MAX_ROWS), replace=False)
        X, y = X[rows], y[rows]
    swarm = Swarm(model, X, y, seed, settings)
    optimiser = make_optimiser(swarm.state.latents) if make_optimiser else None
    fits: dict[Formula, tuple[Formula, float]] = {}
    for iteration in range(settings.iterations):
        agents, known = swarm.sample(), len(fits)
        for formula in (formula for agent in agents for formula in agent):
            if skeleton(formula) not in fits:
                fitted = polish(formula, swarm.inputs[:BFGS_ROWS], y[:BFGS_ROWS])
                restored = swarm.view.restore(fitted)
                fits[skeleton(formula)] = restored, errors(y, evaluate(fitted, swarm.inputs))[1]
                yield restored
        if len(fits) == known:
            yield fits[skeleton(agents[0][0])][0]
        fitness = [max(fits[skeleton(formula)][1] for formula in agent) for agent in agents]
        if max(fitness) > STOPPING_R2:
            return
        if optimiser is None:
            swarm.tell(fitness)
        elif iteration + 1 < settings.iterations:
            optimiser.tell(fitness)
            swarm.state = State(optimiser.ask(), iteration + 1)


def skeleton(formula: Formula) -> Formula:
    """The formula without the values of its constants."""
    return formula.with_constants(np.ones(len(formula.constants)))
