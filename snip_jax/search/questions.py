"""Easier tables to show the network: y with a function undone, or with a known part taken out."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, subtree_size
from snip_jax.search.problem import Problem
from snip_jax.search.targets import Target


class Question(NamedTuple):
    """Another target on the problem's rows, and the way from a formula for it to one for y.

    An error in this target is `leverage` times as large in y.
    """

    y: Float[np.ndarray, " rows"]
    leverage: Float[np.ndarray, " rows"]
    back: Callable[[Formula], Formula]


def transformed(problem: Problem, target: Target) -> Question:
    """A function of y."""
    with np.errstate(all="ignore"):
        return Question(target.forward(problem.y), 1 / np.abs(target.slope(problem.y)), target.back)


def left_over(problem: Problem, formula: Formula, rng: np.random.Generator) -> Question | None:
    """y less some terms of a lifted formula, or over some of its factors. None if that fails."""
    op = formula.op
    parts = _operands(formula, op) if op in (Op.ADD, Op.MUL) else []
    kept = [part for part in parts if rng.random() < 0.5 and part.variables]
    if not kept:
        return None
    known = reduce(partial(apply, op), kept)
    values = problem.predict(known)
    with np.errstate(all="ignore"):
        y = problem.y - values if op == Op.ADD else problem.y / values
    if not (np.isfinite(y).all() and np.isfinite(values).all()):
        return None
    return Question(
        y, np.ones(len(y)) if op == Op.ADD else np.abs(values), partial(apply, op, known)
    )


def _operands(formula: Formula, op: Op) -> list[Formula]:
    """The terms of a sum or the factors of a product, however they are grouped."""
    if formula.op != op:
        return [formula]
    rest = formula.nodes[1:]
    end = subtree_size(rest)
    return _operands(Formula(rest[:end]), op) + _operands(Formula(rest[end:]), op)
