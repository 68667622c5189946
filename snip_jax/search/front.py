"""The candidates that no cheaper one beats."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable
from dataclasses import dataclass

from snip_jax.search.problem import Candidate


@dataclass(frozen=True)
class Front:
    """Candidates by rising cost and falling loss."""

    candidates: tuple[Candidate, ...] = ()

    @property
    def best(self) -> Candidate:
        """The candidate with the shortest description."""
        return min(self.candidates, key=lambda each: each.length)

    def loss_at(self, cost: float) -> float:
        """The least loss that this cost buys."""
        count = bisect.bisect_right(self.candidates, cost, key=lambda each: each.cost)
        return self.candidates[count - 1].loss if count else math.inf

    def merged(self, others: Iterable[Candidate]) -> Front:
        """The front of these candidates and the others."""
        kept: list[Candidate] = []
        usable = (each for each in others if each.length < math.inf)
        for each in sorted([*self.candidates, *usable], key=lambda c: (round(c.cost, 6), c.loss)):
            if not kept or each.loss < kept[-1].loss * (1 - 1e-4):
                kept.append(each)
        return Front(tuple(kept))
