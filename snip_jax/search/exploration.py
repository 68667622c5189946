"""The default method: episodes on a pool of threads, merged in order, until there is no point.

Episode i is seeded by (seed, i) and planned from the episodes merged so far, which are always the
same ones. So the clock only stops the search, and any number of threads gives one result.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula
from snip_jax.knowledge import NOTHING, Knowledge
from snip_jax.search.episodes import Episode, Outcome
from snip_jax.search.evolution import FITS_A_CHILD
from snip_jax.search.finishing import finish
from snip_jax.search.lowering import lower
from snip_jax.search.problem import Problem
from snip_jax.search.proposals import Proposer
from snip_jax.search.result import Answer, Stop, errors
from snip_jax.search.screening import MAX_ACTIVE
from snip_jax.search.symmetries import find_reduction
from snip_jax.search.tracks import ReducedTrack, Track

if TYPE_CHECKING:
    from snip_jax.model.pretrained import Model

# Episodes in flight at once, and so the most threads that can be busy. The first few run alone,
# since each gains much from the last.
WINDOW = 25
# The network starts loading after about a second of search, by when most laws are found, and
# joins about as long after that as loading takes. It then has about a third of the time.
LOAD_AT, JOIN_AT, NETWORK_EVERY = 30, 50, 5
# Symmetries are sought from this episode on, once the least loss is below this, and again whenever
# it has fallen by this factor. While there are any, one episode in so many is on the whole table.
_REDUCE_AT, _REDUCE_BELOW, _REDUCE_AGAIN, _WHOLE_EVERY = 8, 3e-3, 5.0, 3
# Nats that count as progress.
_PROGRESS = 3.0
_POLL_SECONDS = 0.02

# What an episode found for the user's table, and for any narrower one that it ran on.
type Finds = dict[Track, Outcome]


class Exploration:
    """The state of the default search on one table."""

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        seed: int,
        load_model: Callable[[], Model] | None,
        knowledge: Knowledge = NOTHING,
    ):
        self._X, self._y, self._seed, self._load_model = X, y, seed, load_model
        rng = np.random.default_rng(seed)
        self._problem = Problem(X, y, rng, knowledge)
        self._whole = Track(self._problem, rng)
        self._reduced: ReducedTrack | None = None
        self._reduce_below = 0.0 if knowledge.binds else _REDUCE_BELOW
        self._proposer: Proposer | None = None
        self._shown = lru_cache(maxsize=1)(self._show)
        self._progressed_at = self.evaluations = 0

    def best(self) -> tuple[Formula, float]:
        """The best formula so far, untidied, and its R²."""
        return self._shown(self._whole.front.best.formula)

    def _show(self, formula: Formula) -> tuple[Formula, float]:
        problem = self._problem
        r2 = errors(problem.y, problem.predict(formula))[1]
        with suppress(ValueError):
            formula = lower(formula, problem.inputs.signed, problem.negated)
        return formula, r2

    def finish(self, deadline: float) -> Answer:
        """The chosen entry and the others."""
        return finish(self._problem, self._whole.front, self._X, self._y, deadline)

    def steps(self, budget: float, threads: int) -> Generator[Stop | None]:
        """Search, yielding often: None, or at the end the reason. Close it to stop sooner."""
        halt = np.zeros(1, bool)
        pending: deque[Future[Finds]] = deque()
        pool = ThreadPoolExecutor(threads, "snip-search")
        planned = 0
        try:
            while not (reason := self._reason_to_stop()):
                while len(pending) < min(1 + planned // 4, WINDOW) and budget >= FITS_A_CHILD:
                    work, episode = self._plan(planned)
                    episode = replace(episode, budget=int(min(episode.budget, budget)))
                    pending.append(pool.submit(work, episode, halt))
                    planned, budget = planned + 1, budget - episode.budget
                if not pending:
                    reason = Stop.EVALUATIONS
                    break
                while not wait([pending[0]], _POLL_SECONDS).done:
                    yield None
                self._merge(pending.popleft().result())
                yield None
            # How far these have got depends on the clock, which must not change this result.
            pending.clear()
        finally:
            halt[0] = True
            pool.shutdown(cancel_futures=True)
            for future in pending:
                if not future.cancelled() and future.exception() is None:
                    outcome = future.result()[self._whole]
                    self._whole.front = self._whole.front.merged(outcome.candidates)
                    self.evaluations += outcome.fits
        yield reason

    def _plan(self, index: int) -> tuple[Callable[[Episode, np.ndarray], Finds], Episode]:
        """An episode, and what runs it."""
        rng = np.random.default_rng([self._seed, index])
        if self._load_model and self._proposer is None and index >= LOAD_AT:
            self._proposer = Proposer(self._load_model)
        if index >= _REDUCE_AT:
            self._reduce(rng)
        whole, front = self._whole, self._whole.front
        is_open = index % _WHOLE_EVERY and not (whole.noisy or front.best.exact)
        reduced = self._reduced if is_open else None
        proposer = self._proposer if index >= JOIN_AT and index % NETWORK_EVERY == 0 else None
        work, episode = (reduced or whole).plan(rng, proposer)

        def run(episode: Episode, halt: np.ndarray) -> Finds:
            outcome = work(episode, halt)
            if reduced is None:
                return {whole: outcome}
            return {reduced: outcome, whole: reduced.outward(outcome, front)}

        return run, episode

    def _reduce(self, rng: np.random.Generator) -> None:
        """Follow the symmetries of the closest formula, if it is much closer than the last."""
        closest = self._whole.front.candidates[-1]
        if closest.loss >= self._reduce_below or closest.exact or self._whole.noisy:
            return
        self._reduce_below = closest.loss / _REDUCE_AGAIN
        old, new = self._reduced, find_reduction(self._problem, closest)
        if not (old and old.serves(new, closest.loss)):
            self._reduced = ReducedTrack(self._problem, new, rng) if new else None

    def _merge(self, finds: Finds) -> None:
        before = self._whole.front.best
        for track, outcome in finds.items():
            track.merge(outcome)
            if isinstance(track, ReducedTrack):
                track.credit(finds[self._whole])
        self.evaluations += finds[self._whole].fits
        if self._whole.front.best.length < before.length - _PROGRESS:
            self._progressed_at = self.evaluations

    def _reason_to_stop(self) -> Stop | None:
        """Stop once the fit is exact or leaves only noise, and nothing better has turned up.

        The longer the formula and the larger its error, the likelier a better one, and the longer
        the wait.
        """
        best, idle = self._whole.front.best, self.evaluations - self._progressed_at
        if best.exact:
            plain = best.freedom == 1 and best.formula.op <= Op.FACTOR
            return Stop.EXACT if plain or idle >= 1000 + 20 * math.exp(best.cost / 5.5) else None
        columns = min(len(self._problem.inputs.active), MAX_ACTIVE)
        if columns == 0:
            return Stop.NOISE
        patience = 10 * math.exp(best.cost / 4) + 2e5 * (1 + columns) * best.loss**0.3
        return Stop.NOISE if self._whole.noisy and idle >= patience + self._progressed_at else None
