"""The network's part in the default search: the swarm's formulas, as the seeds of episodes."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from snip_jax.search.episodes import Episode, Outcome, run_episode
from snip_jax.search.problem import Problem

if TYPE_CHECKING:
    from snip_jax.model.pretrained import Model
    from snip_jax.search.swarm import Swarm

# Starts for each decoded formula, whose constants are only placeholders.
TRIES = 3


class Proposer:
    """Loads the model in the background, and then moves a swarm by one step for each episode."""

    def __init__(self, load_model: Callable[[], Model], problem: Problem, seed: int):
        def start() -> Swarm:
            from snip_jax.search.swarm import Swarm  # noqa: PLC0415 - it imports JAX

            return Swarm(load_model(), problem.X[:, problem.inputs.active], problem.y, seed)

        self._problem = problem
        loader = ThreadPoolExecutor(1, "snip-model")
        self._swarm: Future[Swarm] = loader.submit(start)
        loader.shutdown(wait=False)

    def run(self, episode: Episode, halt: np.ndarray) -> Outcome:
        """An episode that starts from the swarm's next formulas. Only one may run at a time."""
        while not wait([self._swarm], timeout=0.02).done:
            if halt[0]:
                return Outcome([], 0, np.empty(0))
        swarm = self._swarm.result()
        agents = swarm.ask()
        places = {formula: 0 for agent in agents for formula in agent}
        places = {formula: index for index, formula in enumerate(places)}
        seeds = [formula.on_columns(self._problem.inputs.active) for formula in places]
        outcome = run_episode(self._problem, replace(episode, seeds=seeds, tries=TRIES), halt)
        scores = outcome.seed_scores
        swarm.tell([-min(scores[places[formula]] for formula in agent) for agent in agents])
        return outcome
