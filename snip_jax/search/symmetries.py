"""A narrower table, from the symmetries of a formula that nearly fits.

A chain of edits often ends in a close approximation that no edit turns into the law. Its gradient
is nearly the law's, though, and shows which columns act only through their difference, only through
a product, or only as a power in front. In those terms the law is shorter, and is soon found.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from jaxtyping import Bool, Float

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, power, variable
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.substitution import substitute_in_factors

_ROWS, _STEP = 128, 1e-3
# A symmetry must hold on this share of the rows: an approximation is poor near their edges.
_SHARE = 0.7
# A formula's gradient is about this many times as far from the law's as its values are.
_GRADIENT_ERROR, _TOLERANCES = 10.0, (1e-3, 0.03)
# Two slopes cancel if no more than this share of them is left.
_CANCELLED = 0.05
_DENOMINATORS = (1, 2, 3, 4, 6)


@dataclass(frozen=True)
class Reduction:
    """The claim that y is `scale` times a function of `columns`. All are plain formulas."""

    scale: Formula
    columns: tuple[Formula, ...]

    def table(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of that function, as far as it has values."""
        with np.errstate(all="ignore"):
            table = np.c_[*(evaluate(c, X) for c in self.columns), y / evaluate(self.scale, X)]
        table = table[np.isfinite(table).all(axis=1)]
        return table[:, :-1], table[:, -1]

    def outward(self, formula: Formula, reduced: Problem) -> Formula:
        """The formula for y, from a lifted one for the problem of that `table`."""
        columns = [
            apply(Op.NEG, column) if negated else column
            for column, negated in zip(self.columns, reduced.negated, strict=True)
        ]
        inner = substitute_in_factors(formula, columns, reduced.inputs.signed)
        return apply(Op.MUL, self.scale, inner)


def _typical(errors: Float[np.ndarray, " rows"]) -> float:
    return float(np.sort(np.abs(errors))[int(_SHARE * len(errors))])


def _gradient(problem: Problem, formula: Formula) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some rows, the formula's values there, and its slope along each column that it reads."""
    X, inputs, used = problem.X[:_ROWS], problem.inputs, list(formula.variables)
    read, spreads = X[:, used], inputs.spreads[used]
    sizes = np.where(inputs.signed[used], spreads, np.minimum(np.abs(read), spreads))
    steps = _STEP * sizes * np.eye(len(used))[:, None]
    narrow = formula.on_columns(np.searchsorted(used, np.arange(X.shape[1])))
    moved = evaluate(narrow, np.concatenate([read + steps, read - steps]).reshape(-1, len(used)))
    above, below = moved.reshape(2, len(used), len(X))
    slopes = (above - below) / (2 * steps.sum(axis=2))
    values = evaluate(formula, X)
    sound = np.isfinite([values, *slopes]).all(axis=0) & slopes.any(axis=0) & (values != 0)
    return X[sound], values[sound], slopes[:, sound]


def _join_differences(slopes: dict[Formula, np.ndarray]) -> dict[Formula, np.ndarray]:
    """One column for any two whose slopes are equal or opposite."""
    for (a, first), (b, second) in itertools.combinations(slopes.items(), 2):
        for op, rest in ((Op.SUB, first + second), (Op.ADD, first - second)):
            if _typical(rest / (np.abs(first) + np.abs(second))) < _CANCELLED:
                others = {key: slope for key, slope in slopes.items() if key not in (a, b)}
                return _join_differences({apply(op, a, b): first} | others)
    return slopes


def _fractions(
    basis: Float[np.ndarray, "basis rows"], target: Float[np.ndarray, " rows"], tolerance: float
) -> Float[np.ndarray, " basis"] | None:
    """The simple fractions by which the basis adds up to the target, or None."""
    weights = np.linalg.lstsq(basis.T, target)[0]
    errors = np.abs(target - weights @ basis)
    close = errors <= _typical(errors)
    weights = np.linalg.lstsq(basis[:, close].T, target[close])[0]
    rounded = (np.rint(weights * each) / each for each in _DENOMINATORS)
    return next((each for each in rounded if _typical(target - each @ basis) < tolerance), None)


def _exponents(
    values: Float[np.ndarray, " rows"],
    rises: Float[np.ndarray, "columns rows"],
    signed: Bool[np.ndarray, " columns"],
    tolerance: float,
) -> Float[np.ndarray, "1+products columns"]:
    """The exponents of the scale, and of each product that the formula is a function of.

    A rise is a column times the slope along it. If it is k times the value plus a times another
    column's rise, then the column has the power k in the scale, and a in the other's product.
    """
    sizes = np.maximum(np.abs(values), np.abs(rises).max(axis=0))
    basis, rises = (values / sizes)[None], rises / sizes
    bends = [-_typical(rise - np.median(rise / basis[0]) * basis[0]) for rise in rises]
    exponents = np.zeros((1, len(rises)))
    for column in np.lexsort((np.array(bends), ~signed)):
        found = _fractions(basis, rises[column], tolerance)
        # A column with signs has no roots, and would put a pole in a product that it divides.
        if found is None or (signed[column] and ((found % 1).any() or (found[1:] < 0).any())):
            basis = np.r_[basis, rises[column, None]]
            exponents = np.r_[exponents, np.eye(len(rises))[column, None]]
        else:
            exponents[:, column] = found
    for product in exponents[1:]:
        if not product[signed].any():
            product *= next((n for n in _DENOMINATORS if not (product * n % 1).any()), 1)
    return exponents


def _product(columns: list[Formula], exponents: np.ndarray) -> Formula:
    powers = [power(c, e) for c, e in zip(columns, exponents.tolist(), strict=True) if e]
    return reduce(partial(apply, Op.MUL), powers) if powers else constant(1.0)


def find_reduction(problem: Problem, candidate: Candidate) -> Reduction | None:
    """The fewest columns that a candidate is a function of. None if the problem has no more."""
    formula = candidate.formula
    if not formula.variables:
        return None
    tolerance = np.clip(_GRADIENT_ERROR * math.sqrt(candidate.loss), *_TOLERANCES)
    with np.errstate(all="ignore"):
        X, values, gradient = _gradient(problem, formula)
        if len(X) < _ROWS / 4:
            return None
        slopes = _join_differences(
            dict(zip(map(variable, formula.variables), gradient, strict=True))
        )
        columns = list(slopes)
        table = np.array([evaluate(column, problem.X) for column in columns])
        rises = np.array([evaluate(column, X) * slope for column, slope in slopes.items()])
        if not np.isfinite(rises).all():
            return None
        scale, *products = _exponents(values, rises, (table < 0).any(axis=1), tolerance)
    if not 0 < len(products) < len(problem.inputs.active):
        return None
    kept = sorted((_product(columns, each) for each in products), key=lambda each: each.variables)
    reduction = Reduction(_product(columns, scale), tuple(kept))
    return reduction if 2 * len(reduction.table(problem.X, problem.y)[1]) > len(problem.y) else None
