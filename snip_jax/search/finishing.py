"""From the search's candidates to its answer: choose, tidy, polish and score."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.tree import constant
from snip_jax.search.constants import simplify_constants
from snip_jax.search.fitting import fit_sample, make_sample
from snip_jax.search.front import Front
from snip_jax.search.length import description_length
from snip_jax.search.lowering import lower
from snip_jax.search.polish import polish
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.result import Entry, score

POLISHING_ROWS = 20_000
MAX_FRONT = 10
_ENTRY_SECONDS = 0.05  # about what tidying one formula takes
# However alike neighbouring residuals are, they count as at least this many rows.
_FEWEST_ROWS = 25
# Among so many formulas, one describes pure noise a little better than its mean does. A law must
# win by more: so many nats, and a share of its own cost.
_LUCK, _LUCK_A_NAT = 4.0, 0.3


def reserve(rows: int) -> float:
    """The seconds to keep back for `finish`, as measured on one core."""
    return 0.45 + 1e-5 * min(rows, POLISHING_ROWS) + 4e-7 * rows


def _ranking(problem: Problem, front: Front) -> Callable[[Candidate], float]:
    """Description length, counting only the rows whose residuals are independent.

    Where no formula is the law, residuals run alike from row to row, and each added term would
    seem to be backed by every row.
    """
    rows, best = len(problem.y), front.best
    if best.exact or rows <= _FEWEST_ROWS or not best.formula.variables:
        return lambda candidate: candidate.length
    alike = max(0.0, problem.residual_correlation(best) - 2 / math.sqrt(rows))
    share = max((1 - alike) / (1 + alike), _FEWEST_ROWS / rows)
    return lambda each: description_length(each.cost, each.freedom, each.loss**share, rows)


def _entry(problem: Problem, candidate: Candidate, X: np.ndarray, y: np.ndarray) -> Entry:
    formula = simplify_constants(candidate.formula, problem.reweighted(candidate))
    try:
        formula = lower(formula, problem.inputs.signed, problem.negated)
    except ValueError:  # SymPy found it to be complex or infinite
        return Entry(formula, 0, math.inf, -math.inf)
    if not candidate.exact:
        rows = np.linspace(0, len(y) - 1, min(len(y), POLISHING_ROWS)).astype(int)
        used = list(formula.variables)
        inputs = X[np.ix_(rows, used)]
        formula = formula.on_columns(np.searchsorted(used, np.arange(X.shape[1])))
        with np.errstate(all="ignore"):
            weights = candidate.noise.weights(evaluate(formula, inputs))
        formula = fit_sample(formula, make_sample(inputs, y[rows], weights), steps=10)[0]
        formula = polish(formula, inputs, y[rows], weights, iterations=10).on_columns(used)
    return score(formula, X, y)


def _spread(candidates: list[Candidate], count: int) -> list[Candidate]:
    """Those that gain the most over their cheaper neighbour on the front, best first."""
    losses = np.log([1.0, *(max(each.loss, 1e-30) for each in candidates)])
    return [candidates[index] for index in np.argsort(np.diff(losses), kind="stable")[:count]]


def finish(
    problem: Problem, front: Front, X: np.ndarray, y: np.ndarray, deadline: float
) -> tuple[Entry, list[Entry]]:
    """The chosen entry, and as many others as there is time for before the deadline."""
    size = float(np.abs(y).max()) or 1.0
    chosen = mean = score(constant(float(np.mean(y / size)) * size), X, y)
    rank = _ranking(problem, front)
    ranked = sorted(front.candidates, key=rank)
    for best in ranked:
        best = min(best, problem.pruned(best), key=rank)
        gain = problem.mean.length - best.length
        if not best.exact and gain < _LUCK + _LUCK_A_NAT * best.cost:
            break
        entry = _entry(problem, best, X, y)
        if entry.r2 > mean.r2 or (best.exact and entry.r2 == 1):
            chosen = entry
            break

    others, slowest = [mean], 0.0
    for candidate in _spread(list(front.candidates), MAX_FRONT):
        began = time.monotonic()
        if began + max(2 * slowest, _ENTRY_SECONDS) > deadline:
            break
        if candidate is not ranked[0] and candidate.formula.variables:
            others.append(_entry(problem, candidate, X, y))
        slowest = max(slowest, time.monotonic() - began)
    return chosen, others
