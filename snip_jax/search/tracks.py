"""A line of episodes on one table: the user's, or a narrower one that its symmetries give."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from snip_jax.search.episodes import Episode, Outcome, admit, run_episode
from snip_jax.search.front import Front
from snip_jax.search.lifting import lift
from snip_jax.search.planning import plan_episode, plan_proposals
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.proposals import Proposer
from snip_jax.search.starts import first_front
from snip_jax.search.symmetries import Reduction

type Work = Callable[[Episode, np.ndarray], Outcome]

# Below this many rows, residuals cannot be told from noise.
_FEW_ROWS = 30
_PRUNING_ROWS = 64
# A reduction is in doubt once the whole table has a formula with this many times less loss.
_BEHIND = 10.0


class Track:
    """A table, the best formulas for it so far, and whether the best leaves mostly noise."""

    def __init__(self, problem: Problem, rng: np.random.Generator):
        self.problem, self.front = problem, first_front(problem, rng)
        self.noisy = False
        self._leaders = Front()
        self._judged: Candidate | None = None
        self._planned = 0

    def plan(self, rng: np.random.Generator, proposer: Proposer | None) -> tuple[Work, Episode]:
        """The next episode and what runs it. A proposer, if given, seeds it."""
        problem, front, index = self.problem, self.front, self._planned
        self._planned += 1
        if proposer:
            work = partial(proposer.run, self._leaders, problem)
            return work, plan_proposals(problem, front, self.noisy, rng)
        return partial(run_episode, problem), plan_episode(problem, front, index, self.noisy, rng)

    def merge(self, outcome: Outcome) -> None:
        """Take in what an episode found."""
        self.front = self.front.merged(outcome.candidates)
        self._leaders = self._leaders.merged(outcome.leaders)
        best, rows = self.front.best, len(self.problem.y)
        if not best.exact and best is not self._judged:
            self._judged = best
            self.noisy = rows < _FEW_ROWS or (
                self.problem.residual_correlation(best) < 0.05 + 2.5 / math.sqrt(rows)
            )


class ReducedTrack(Track):
    """The track of a reduction's table."""

    def __init__(self, whole: Problem, reduction: Reduction, rng: np.random.Generator):
        super().__init__(Problem(*reduction.table(whole.X, whole.y), rng), rng)
        self.reduction, self._whole = reduction, whole
        self._least_loss = math.inf

    def credit(self, outcome: Outcome) -> None:
        """Note how close this track has come to the user's table."""
        self._least_loss = min([self._least_loss, *(each.loss for each in outcome.candidates)])

    def serves(self, newer: Reduction | None, loss: float) -> bool:
        """Whether to go on, now that a formula with this loss has shown a newer reduction."""
        is_narrower = newer and len(newer.columns) < len(self.reduction.columns)
        return newer == self.reduction or (self._least_loss < _BEHIND * loss and not is_narrower)

    def outward(self, outcome: Outcome, front: Front) -> Outcome:
        """An outcome of this track, as one for the user's table with this front."""
        whole, noise = self._whole, self._whole.noises[0]
        plain, candidates = whole.sample(noise, slice(_PRUNING_ROWS)), []
        for each in outcome.candidates:
            formula = lift(self.reduction.outward(each.formula, self.problem), whole.inputs.signed)
            candidates += admit(whole, front, formula, each.exact, noise, plain)
        return Outcome(candidates, outcome.fits)
