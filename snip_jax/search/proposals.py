"""The network's part in the default search: a swarm's formulas, as the seeds of an episode."""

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

# Starts for each decoded formula, whose constants may be only placeholders.
_TRIES = 3


class Proposer:
    """Loads the model in the background. Each of its episodes moves one of its swarms a step."""

    def __init__(self, load_model: Callable[[], Model], problem: Problem):
        self._problem = problem
        self._swarms: dict[int, Swarm] = {}
        loader = ThreadPoolExecutor(1, "snip-model")
        self._model: Future[Model] = loader.submit(load_model)
        loader.shutdown(wait=False)

    def run(self, lane: int, episode: Episode, halt: np.ndarray) -> Outcome:
        """An episode that starts from a swarm's next formulas. A lane runs one at a time."""
        while not wait([self._model], timeout=0.02).done:
            if halt[0]:
                return Outcome([], 0, np.empty(0))
        from snip_jax.search.swarm import Swarm  # It imports JAX.

        problem = self._problem
        columns = problem.inputs.active
        if lane not in self._swarms:
            seed = int(episode.rng.integers(2**63))
            self._swarms[lane] = Swarm(self._model.result(), problem.X[:, columns], problem.y, seed)
        agents = self._swarms[lane].ask()
        distinct = list(dict.fromkeys(formula for agent in agents for formula in agent))
        seeds = [formula.on_columns(columns) for formula in distinct]
        outcome = run_episode(problem, replace(episode, seeds=seeds, tries=_TRIES), halt)
        scores = dict(zip(distinct, outcome.seed_scores, strict=False))
        self._swarms[lane].tell([-min(scores[formula] for formula in agent) for agent in agents])
        return outcome
