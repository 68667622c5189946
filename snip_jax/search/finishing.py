"""From the search's candidates to its answer: choose, tidy, polish and score."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from snip_jax.search.front import Front
from snip_jax.search.length import description_length
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.result import Answer
from snip_jax.search.writing import POLISHING_ROWS, Writer

MAX_FRONT = 10
_ENTRY_SECONDS = 0.05  # about what tidying one formula takes
# However alike neighbouring residuals are, they count as at least this many rows.
_FEWEST_ROWS = 25
# On so few rows, description length alone picks too few numbers far more often than too many.
# Giving each back so many nats was best on generated tables.
_REFUND = 3.0
# Among so many formulas, one describes pure noise a little better than its mean does. A law must
# win by more: so many nats, and a share of its own cost.
_LUCK, _LUCK_A_NAT = 4.0, 0.3
_LEAST_R2 = 1e-12  # the mean's is 0, but for rounding


def reserve(rows: int, robust: bool = False) -> float:
    """The seconds to keep back for `finish`, as measured on one core."""
    return 0.45 + 1e-5 * min(rows, POLISHING_ROWS) + (1e-6 if robust else 4e-7) * rows


def _ranking(problem: Problem, front: Front) -> Callable[[Candidate], float]:
    """Description length, counting only the rows whose residuals are independent.

    Where no formula is the law, residuals run alike from row to row, and each added term would
    seem to be backed by every row.
    """
    rows, best = len(problem.y), front.best
    if best.exact or not best.formula.variables:
        return lambda candidate: candidate.length
    if rows <= _FEWEST_ROWS:
        return lambda candidate: candidate.length - _REFUND * candidate.freedom
    alike = max(0.0, problem.residual_correlation(best) - 2 / math.sqrt(rows))
    share = max((1 - alike) / (1 + alike), _FEWEST_ROWS / rows)
    return lambda each: description_length(each.cost, each.freedom, each.loss**share, rows)


def _spread(candidates: list[Candidate], count: int) -> list[Candidate]:
    """Those that gain the most over their cheaper neighbour on the front, best first."""
    losses = np.log([1.0, *(max(each.loss, 1e-30) for each in candidates)])
    return [candidates[index] for index in np.argsort(np.diff(losses), kind="stable")[:count]]


def _choose(problem: Problem, front: Front, writer: Writer) -> tuple[Answer, Candidate]:
    """The answer alone, and the candidate of the front that it stands for."""
    rank, template = _ranking(problem, front), problem.derived.template

    def stands_out(candidate: Candidate) -> bool:
        gain = problem.mean.length - candidate.length
        return bool(template) or candidate.exact or gain >= _LUCK + _LUCK_A_NAT * candidate.cost

    for candidate in sorted(front.candidates, key=rank):
        best = min(candidate, problem.pruned(candidate), key=rank)
        if not stands_out(best):
            if candidate.length > front.best.length and stands_out(front.best):
                continue  # A plainer formula further down does stand out.
            break
        answer = writer.answer(best)
        if answer is None or not writer.is_short(answer.chosen):
            continue
        if answer.chosen.r2 > (-math.inf if template else _LEAST_R2):
            return answer, candidate
    # A template's plainest filling is the answer even if it is too long, as the user wrote it.
    plainest = front.candidates[0]
    return (template and writer.answer(plainest)) or writer.mean_answer(), plainest


def finish(problem: Problem, front: Front, X: np.ndarray, y: np.ndarray, deadline: float) -> Answer:
    """The chosen entry, and as many others as there is time for before the deadline."""
    writer = Writer(problem, X, y)
    answer, source = _choose(problem, front, writer)
    shares = writer.shares(answer.weights)
    others, slowest = [] if problem.derived.template else [writer.mean(shares)], 0.0
    for candidate in _spread(list(front.candidates), MAX_FRONT):
        began = time.monotonic()
        if began + max(2 * slowest, _ENTRY_SECONDS) > deadline:
            break
        if candidate is not source and candidate.formula.variables:
            formula = writer.write(candidate)
            if formula and writer.is_short(entry := writer.score(formula, shares)):
                others.append(entry)
        slowest = max(slowest, time.monotonic() - began)
    return replace(answer, others=others)
