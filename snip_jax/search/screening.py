"""Which columns of a wide table an episode looks at."""

from __future__ import annotations

import numpy as np

from snip_jax.search.front import Front
from snip_jax.search.problem import Problem

# An edit costs in proportion to the columns, and a dense product needs rows for each.
MAX_ACTIVE = 10
_BINS = 8
# The share of episodes that see temperatures from absolute zero, and not as they were given.
_ABSOLUTE = 0.6


def relevance(X: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For each column, how much the target's rank and its size's rank vary along it.

    The second shows a column that scales a signed term, and so leaves the mean alone. The rows
    are in a random order, which breaks ties.
    """
    ranks = target.argsort().argsort() / len(target) - 0.5
    sizes = np.abs(target).argsort().argsort() / len(target) - 0.5
    order = X.argsort(axis=0)
    edges = np.linspace(0, len(target), min(_BINS, len(target)) + 1)[:-1].astype(int)
    sums = [np.add.reduceat(each[order], edges) for each in (ranks, sizes)]
    return np.square(sums).sum(axis=(0, 1))


def choose_columns(problem: Problem, front: Front, rng: np.random.Generator) -> np.ndarray:
    """The columns that a good formula reads, then those that bear on what it leaves over."""
    active, absolute = problem.inputs.active, problem.derived.absolute
    if absolute:  # a temperature on two scales is nearly one column, so an episode sees one
        is_first = len(front.candidates) == 1
        hidden = absolute if rng.random() < _ABSOLUTE and not is_first else absolute.values()
        shown = np.setdiff1d(active, list(hidden))
        active = shown if len(shown) else active
    if len(active) <= MAX_ACTIVE:
        return active
    candidate = front.candidates[rng.integers(len(front.candidates))]
    candidate = front.best if rng.random() < 0.5 else candidate
    rows = rng.choice(len(problem.y), min(len(problem.y), 500), replace=False)
    residual = problem.residual(candidate)
    scores = relevance(problem.X[np.ix_(rows, active)], residual[rows])
    scores[np.isin(active, candidate.formula.variables)] += scores.max() * rng.uniform(0.5, 2)
    count = rng.integers(MAX_ACTIVE // 2, MAX_ACTIVE + 1)
    return np.sort(active[np.argsort(-scores)[:count]])
