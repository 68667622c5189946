"""The network's part in the default search: a swarm's formulas, as the seeds of an episode."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from snip_jax.search.buffers import MAX_NODES
from snip_jax.search.episodes import Episode, Outcome, run_episode
from snip_jax.search.front import Front
from snip_jax.search.pack import Pack, propose
from snip_jax.search.problem import Problem

if TYPE_CHECKING:
    from snip_jax.model.pretrained import Model

SWARM = Pack()
# The ablation's control: as many samples, all from the table's one latent.
PLAIN_SAMPLING = Pack(plain=1, left_over=0, transformed=0, wolves=0, samples=120, roams=False)
# Of a round's formulas, so many seed its episode, and so many may lead later rounds.
_SEEDS, _LEADERS = 24, 3


class Proposer:
    """Loads the model in the background, and then runs episodes that start from its formulas."""

    def __init__(self, load_model: Callable[[], Model]):
        loader = ThreadPoolExecutor(1, "snip-model")
        self._model: Future[Model] = loader.submit(load_model)
        loader.shutdown(wait=False)

    def run(self, leaders: Front, problem: Problem, episode: Episode, halt: np.ndarray) -> Outcome:
        """One round of the swarm, led by the best of its earlier formulas, and edits of it."""
        while not wait([self._model], timeout=0.02).done:
            if halt[0]:
                return Outcome([], 0)
        formulas, tried = propose(SWARM, self._model.result(), problem, episode, leaders.candidates)
        seeds = [each for each in formulas if len(each) <= MAX_NODES][:_SEEDS]
        tried = min(tried, episode.budget // 2)
        outcome = run_episode(
            problem, replace(episode, seeds=seeds, budget=episode.budget - tried), halt
        )
        best = [problem.fit(each, episode.noise) for each in seeds[:_LEADERS]]
        return Outcome(outcome.candidates, outcome.fits + tried, best)
