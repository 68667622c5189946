"""Formulas shaped like scientific laws, from general rules of composition.

A law is a power product times a few factors, or a sum of such terms. A factor is a power of a sum,
or a function. The terms of a sum are of like size and a function's argument is near 1, as
dimensional analysis would have it: a constant or a change of units makes them so. Variables and
whole sub-terms come back. No rule names a law.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from snip_jax.data.choice import Choice, below, log_uniform
from snip_jax.data.composer import ARGUMENT_SIZES, FUNCTIONS, Composer
from snip_jax.data.ranges import from_zero, sample_inputs, signed
from snip_jax.formula.algebra import (
    ONE,
    Term,
    add,
    call,
    multiply,
    negate,
    number,
    raise_to,
    raise_to_term,
)
from snip_jax.formula.operators import Op

type Outline = Callable[[Composer], Term]

MIN_ROWS = 5
_VARIABLES = {1: 11, 2: 17, 3: 19, 4: 19, 5: 15, 6: 10, 7: 5, 8: 2.5, 9: 1, 10: 0.5}
# Shares of laws: with an overall constant, with an offset, with columns that they ignore, with a
# short table, and with noise.
_SCALED, _OFFSET, _UNUSED_COLUMNS, _SHORT, _NOISY = 0.7, 0.03, 0.1, 0.15, 0.15


@functools.cache
def _variable_counts(max_variables: int) -> Choice[int]:
    return Choice({count: _VARIABLES.get(count, 0.5) for count in range(1, max_variables + 1)})


def natural_prior(
    rng: np.random.Generator, max_variables: int, rows: int
) -> tuple[Term, Float[np.ndarray, "rows columns"], float]:
    """A law, inputs that suit it, and the noise to add to its values."""
    outline = _OUTLINES(rng)
    used = columns = _variable_counts(min(max_variables, _MOST_VARIABLES.get(outline, 99)))(rng)
    if rng.random() < _UNUSED_COLUMNS:
        columns = min(used + 1 + below(rng, 4), max_variables)
    c = Composer(rng, used, columns)
    law = outline(c)
    if c.unused or outline not in _MOST_VARIABLES:
        law = multiply(law, c.leftover())
    if rng.random() < _OFFSET:
        law = add(law, c.signed(c.typical(law, 0.5)))
    if rng.random() < _SCALED:
        law = multiply(law, number(math.exp(rng.normal(-0.3, 2.0))))
    if rng.random() < _SHORT and rows > MIN_ROWS + columns:
        rows = int(log_uniform(rng, MIN_ROWS + columns - 1, rows))
    noise = log_uniform(rng, 1e-3, 0.1) if rng.random() < _NOISY else 0.0
    return c.signed(law, 0.05), sample_inputs(rng, c.ranges, c.log_sizes, rows), noise


def _power_law(c: Composer) -> Term:
    return ONE


def _two_factors(c: Composer) -> Term:
    return multiply(c.factor(), c.factor(1))


def _three_factors(c: Composer) -> Term:
    return multiply(c.factor(1), c.factor(1), c.factor(1))


def _quotient(c: Composer) -> Term:
    """A sum over a sum, which often share their parts."""
    c.reuse = max(c.reuse, 0.3)
    above = c.sum(1)
    return multiply(above, raise_to(c.sum(2, positive=True), -1 if c.random() < 0.8 else -0.5))


def _separate_terms(c: Composer) -> Term:
    """A sum at the top, which takes up all of the variables."""
    terms = [c.term(1, 0.6), c.term(1, 0.6)]
    while c.random() < 0.3:
        terms.append(c.term(2))
    terms[-1] = multiply(terms[-1], c.product(len(c.unused)))
    return c.join(terms, False)


def _function_of_all(c: Composer) -> Term:
    """A function or a root round nearly everything else."""
    op = FUNCTIONS(c.rng)
    inside = multiply(c.factor(), c.product(below(c.rng, len(c.unused) + 1)))
    if c.random() < 0.25:
        return raise_to(inside, 0.5)
    inside = c.sized(inside, ARGUMENT_SIZES[op])
    if op == Op.LOG and c.random() < 0.5:
        inside = add(ONE, raise_to(inside, 1 + below(c.rng, 2)))
    return call(op, c.signed(inside, 0.6) if op == Op.EXP else inside)


def _real_powers(c: Composer) -> Term:
    """Powers that are fitted, as in an empirical correlation, or that are variables."""
    law = ONE
    while law is ONE or (c.unused and c.random() < 0.45):
        base = c.variable() if c.random() < 0.65 else c.sum(3, positive=True)
        if c.random() < 0.25:
            exponent = c.sized(c.variable() if c.random() < 0.7 else c.difference(), (0.5, 2.0))
        else:
            exponent = c.signed(number(log_uniform(c.rng, 0.2, 3.5)), 0.3)
        law = multiply(law, raise_to_term(base, exponent))
    kind = c.random()
    if kind < 0.4:
        return multiply(law, c.factor(1)) if kind < 0.2 else c.join([law, c.term(2)], False)
    return law


def _without_units(c: Composer) -> None:
    """Make all the columns pure numbers of one range, as a system's state is."""
    kind = c.random()
    if kind < 0.75:
        shared = (signed if kind < 0.5 else from_zero)(c.rng)
        c.ranges = [shared] * len(c.ranges)
    c.log_sizes = [c.rng.uniform(-0.5, 1.3)] * len(c.ranges)
    c.settled.update(c.columns)
    c.reuse = 0.35


def _monomial(c: Composer, most: int) -> Term:
    return multiply(*[c.variable() for _ in range(1 + below(c.rng, most))])


def _rate_of_change(c: Composer) -> Term:
    """A sum of monomials and couplings, like one component of a dynamical system."""
    _without_units(c)
    terms: list[Term] = []
    couplings = 0.0 if c.random() < 0.3 else 0.5
    while len(terms) < 2 or (len(terms) < 6 and c.random() < (0.8 if c.unused else 0.42)):
        term = _monomial(c, 3 if couplings else 5)
        if c.random() < couplings:
            term = multiply(c.factor(3), term if c.random() < 0.5 else ONE)
        terms.append(ONE if c.random() < 0.06 else term)
    return c.join(terms, False)


def _curve(c: Composer) -> Term:
    """Two or three features of a signal, each on its own scale, added or multiplied."""
    c.constant_share, c.echo = 0.9, 0.1
    parts = [c.factor(2) for _ in range(2 + (c.random() < 0.15))]
    if c.random() < 0.5:
        parts[0] = multiply(parts[0], c.factor(3) if c.random() < 0.4 else c.product(1))
    return c.join(parts, False) if c.random() < 0.65 else multiply(*parts)


def _free_tree(c: Composer) -> Term:
    """Operators at random, for what the other rules do not foresee."""

    def tree(size: int) -> Term:
        if size <= 1:
            kind = c.random()
            return (
                number(log_uniform(c.rng, 0.5, 4))
                if kind < 0.15
                else _monomial(c, 1 + (kind > 0.7))
            )
        if c.random() < 0.35:
            inside, op = tree(size - 1), FUNCTIONS(c.rng)
            if c.random() < 0.25:
                return raise_to(inside, 2 if c.random() < 0.5 else 0.5)
            return call(op, c.signed(inside, 0.6) if op == Op.EXP else inside)
        left_size = 1 + below(c.rng, size - 1)
        left, right, kind = tree(left_size), tree(size - left_size), c.random()
        if kind < 0.55:
            return add(left, negate(right) if kind < 0.22 else right)
        return multiply(left, right if kind < 0.85 else raise_to(right, -1))

    _without_units(c)
    return tree(3 + below(c.rng, 7))


_OUTLINES: Choice[Outline] = Choice(
    {
        Composer.factor: 22,
        _two_factors: 22,
        _three_factors: 4,
        _quotient: 8,
        _separate_terms: 14,
        _function_of_all: 6,
        _power_law: 2.5,
        _real_powers: 2.5,
        _rate_of_change: 6,
        _curve: 4,
        _free_tree: 8,
    }
)
# These outlines are whole laws, in few variables.
_MOST_VARIABLES: dict[Outline, int] = {_rate_of_change: 4, _curve: 2, _free_tree: 3}
