"""Formulas shaped like scientific laws, from general rules of composition.

A law is a power product times a few factors, or a sum of such terms. A factor is a power of a sum,
or a function. The terms of a sum are of like size and a function's argument is near 1, as
dimensional analysis would have it: a constant or a change of units makes them so. Variables and
whole sub-terms come back. No rule names a law.
"""

from __future__ import annotations

import functools
import math

import numpy as np
from jaxtyping import Float

from snip_jax.data.choice import Choice, below, log_uniform
from snip_jax.data.ranges import random_ranges, sample_inputs
from snip_jax.formula.canonical import (
    ONE,
    Term,
    add,
    call,
    column,
    multiply,
    negate,
    number,
    raise_to,
    raise_to_term,
    to_formula,
)
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula

_VARIABLES = {1: 15, 2: 18, 3: 20, 4: 17, 5: 13, 6: 8, 7: 4, 8: 2.5, 9: 1.5, 10: 1}
_PRODUCT_SIZES = Choice({1: 45, 2: 32, 3: 14, 4: 7, 5: 2})
_EXPONENTS = Choice({1: 76, 2: 16, 3: 3.5, 0.5: 2, 4: 1.2, 1.5: 0.6, 5: 0.4, 1 / 3: 0.2, 6: 0.1})
_SUM_EXPONENTS = Choice(
    {1: 36, -1: 30, 0.5: 10, -0.5: 8, 2: 7, -2: 5, -1.5: 1.5, 1.5: 0.7, 3: 1, -3: 0.8}
)
_FUNCTIONS = Choice(
    {Op.EXP: 30, Op.SIN: 22, Op.COS: 22, Op.LOG: 13, Op.TANH: 4.5, Op.TAN: 2}
    | {Op.ARCTAN: 2, Op.ARCSIN: 2.5, Op.ARCCOS: 1, Op.ABS: 1}
)
_FUNCTION_EXPONENTS = Choice({1: 82, 2: 11, -1: 5, -2: 1.2, 3: 0.8})
_LIKE_EXPONENTS = Choice({1: 62, 2: 28, -1: 7, 3: 1, 4: 1, -2: 1})
# The typical sizes at which a function shows its shape.
_ARGUMENT_SIZES = {
    Op.EXP: (0.3, 3.0),
    Op.SIN: (0.6, 7.0),
    Op.COS: (0.6, 7.0),
    Op.LOG: (0.3, 30.0),
    Op.TAN: (0.3, 1.5),
    Op.ARCSIN: (0.15, 0.6),
    Op.ARCCOS: (0.15, 0.6),
}
_INVERSES = ({Op.EXP, Op.LOG}, {Op.SIN, Op.ARCSIN}, {Op.COS, Op.ARCCOS}, {Op.TAN, Op.ARCTAN})
_NEAR_ONE, _UNDER_ONE = (0.25, 4.0), (0.04, 0.7)
# A size may stray this far past its bounds, in logarithm, before it is put right.
_SLACK = 0.4
_MAX_DEPTH = 3

# Shares of laws: with an overall constant, with columns that they ignore, with a short table,
# with noise, and with constants inside.
_SCALED, _UNUSED_COLUMNS, _SHORT, _NOISY, _WITH_CONSTANTS = 0.7, 0.12, 0.25, 0.2, 0.5
MIN_ROWS = 5


@functools.cache
def _variable_counts(max_variables: int) -> Choice[int]:
    return Choice({count: _VARIABLES.get(count, 0.5) for count in range(1, max_variables + 1)})


def natural_prior(
    rng: np.random.Generator, max_variables: int, rows: int
) -> tuple[Formula, Float[np.ndarray, "rows columns"], float]:
    """A law in canonical form, inputs that suit it, and the noise to add to its values."""
    used = columns = _variable_counts(max_variables)(rng)
    if rng.random() < _UNUSED_COLUMNS:
        columns = min(used + 1 + below(rng, 3), max_variables)
    order = list(range(columns))
    rng.shuffle(order)
    ranges, log_sizes = random_ranges(rng, columns)
    law = _Composer(rng, order[:used], log_sizes).law()
    if rng.random() < _SHORT and rows > MIN_ROWS + columns:
        rows = int(log_uniform(rng, MIN_ROWS + columns - 1, rows))
    noise = log_uniform(rng, 1e-3, 0.1) if rng.random() < _NOISY else 0.0
    return to_formula(law), sample_inputs(rng, ranges, log_sizes, rows), noise


class _Composer:
    """Builds one law, and moves the `log_sizes` of its columns to suit it."""

    def __init__(self, rng: np.random.Generator, columns: list[int], log_sizes: list[float]):
        self.rng, self.random, self.log_sizes = rng, rng.random, log_sizes
        self.columns, self.unused = columns, list(columns)
        self.settled: set[int] = set()
        self.arguments: list[Term] = []
        self.sums: list[Term] = []
        self.constant_share = 0.6 if rng.random() < _WITH_CONSTANTS else 0.0

    def law(self) -> Term:
        """A shape, times a power product of the variables that the shape left over."""
        shape = _SHAPES(self.rng)(self)
        count = len(self.unused) + (self.random() < 0.2)
        law = multiply(shape, self.product(count, 0.4))
        if self.random() < 0.015:
            law = add(law, self.signed(number(math.exp(self.log_size(law)))))
        if self.random() < _SCALED:
            law = multiply(law, number(math.exp(self.rng.normal(-0.3, 2.0))))
        return self.signed(law, 0.06)

    # Leaves and sizes.

    def variable(self) -> Term:
        """A new variable while there are any, but now and then an old one."""
        if self.unused and (len(self.unused) == len(self.columns) or self.random() < 0.93):
            return column(self.unused.pop())
        return column(self.columns[len(self.unused) + below(self.rng, self.old())])

    def old(self) -> int:
        return len(self.columns) - len(self.unused)

    def product(self, count: int | None = None, inverted: float = 0.45) -> Term:
        """A power product. By default it is short, and has a variable above the line."""
        upright = count is None
        if count is None:
            count = min(_PRODUCT_SIZES(self.rng), len(self.unused) + 1, len(self.columns))
        if count == 0:
            return ONE
        shared = count > 1 and self.random() < 0.12
        powers = {}
        for place in range(count):
            exponent = 1 if shared else _EXPONENTS(self.rng)
            below_line = self.random() < (inverted / 4 if upright and place == 0 else inverted)
            powers[self.variable().factors[0][0]] = -exponent if below_line else exponent
        term = Term(tuple(sorted(powers.items())))
        return raise_to(term, 2 if self.random() < 0.6 else 0.5) if shared else term

    def signed(self, term: Term, negative: float = 0.5) -> Term:
        return negate(term) if self.random() < negative else term

    def log_size(self, term: Term) -> float:
        """The logarithm of a term's typical size. Functions count as 1."""
        total = math.log(abs(term.scale) or 1.0)
        for (op, index, operands), exponent in term.factors:
            if op == Op.VARIABLE:
                total += exponent * self.log_sizes[index]
            elif op == Op.POW:
                total += exponent * self.log_size(operands[0]) * operands[1].scale
            elif op in (Op.ADD, Op.MUL, Op.ABS):
                total += exponent * max(map(self.log_size, operands))
        return total

    def sized(self, term: Term, bounds: tuple[float, float], like: Term = ONE) -> Term:
        """`term` at a size within `bounds` times that of `like`, by a constant or by its units."""
        own = [(base[1], power) for base, power in term.factors if base[0] == Op.VARIABLE]
        self.settled.update(base[1] for base, _ in like.factors if base[0] == Op.VARIABLE)
        loose = [item for item in own if item[0] not in self.settled]
        self.settled.update(index for index, _ in own)
        size = self.log_size(term) - self.log_size(like)
        low, high = math.log(bounds[0]), math.log(bounds[1])
        shift = min(max(low + (high - low) * self.random() - size, -100.0), 100.0)
        if self.random() >= self.constant_share:
            if low - _SLACK < size < high + _SLACK:
                return term
            if loose:
                for index, power in loose:
                    self.log_sizes[index] += shift / power / len(loose)
                return term
        return multiply(term, number(math.exp(shift)))

    # Factors.

    def factor(self, depth: int = 0) -> Term:
        """A power of a sum, or of a function."""
        if self.random() < 0.38:
            return raise_to(self.function(depth + 1), _FUNCTION_EXPONENTS(self.rng))
        if self.sums and self.random() < 0.15:
            return raise_to(self.sums[-1], _SUM_EXPONENTS(self.rng))
        exponent = _SUM_EXPONENTS(self.rng)
        # A root needs a positive operand, and most laws have no pole where they are measured.
        positive = exponent % 1 != 0 or (exponent < 0 and self.random() < 0.4)
        self.sums.append(self.sum(depth + 1, positive))
        return raise_to(self.sums[-1], exponent)

    def term(self, depth: int) -> Term:
        """A power product, a factor, or both. Deep down it is most often the first."""
        if depth >= _MAX_DEPTH or self.random() > 0.5 / depth**2:
            return self.product()
        factor = self.factor(depth)
        return multiply(factor, self.product()) if self.random() < 0.6 else factor

    def function(self, depth: int, op: Op | None = None) -> Term:
        """A function of something near 1."""
        op = op or _FUNCTIONS(self.rng)
        if self.arguments and self.random() < 0.35:
            argument = self.arguments[below(self.rng, len(self.arguments))]
        else:
            argument = self.sized(self.argument(depth, op), _ARGUMENT_SIZES.get(op, _NEAR_ONE))
            self.arguments.append(argument)
        if any({op, base[0]} in _INVERSES for base, _ in argument.factors):
            return self.function(depth)
        return call(op, self.signed(argument, 0.6) if op == Op.EXP else argument)

    def argument(self, depth: int, op: Op) -> Term:
        kind = self.random()
        if kind < 0.3 and op in (Op.SIN, Op.COS, Op.TAN):
            return self.variable()
        if kind < 0.72 or depth >= _MAX_DEPTH:
            return self.term(depth + 1)
        if op == Op.LOG:
            return self.sum(depth + 1, positive=True)
        if kind > 0.95:
            return multiply(self.function(depth + 1), self.product(below(self.rng, 2)))
        inside = multiply(
            self.difference(), self.product(min(below(self.rng, 3), len(self.unused)))
        )
        return raise_to(inside, 2) if op == Op.EXP and self.random() < 0.5 else inside

    # Sums. Those that must be `positive` subtract less often, and only something smaller.

    def sum(self, depth: int, positive: bool = False) -> Term:
        return _SUMS(self.rng)(self, depth, positive)

    def join(self, first: Term, others: list[Term], positive: bool, minus: float = 0.45) -> Term:
        """`first`, plus or minus each of the others at a size to match."""
        terms = [first]
        for other in others:
            subtracted = self.random() < minus
            smaller = subtracted and (positive or self.random() < 0.4)
            other = self.sized(other, _UNDER_ONE if smaller else _NEAR_ONE, first)
            terms.append(negate(other) if subtracted else other)
        return self.signed(add(*terms), 0.0 if positive else 0.15)

    def difference(self) -> Term:
        """A variable less another, or less a constant; sometimes their sum."""
        first = self.variable()
        other = self.variable() if self.unused or self.random() < 0.3 else first
        if other == first:
            size = math.exp(self.log_size(first) + self.rng.normal(0.0, 0.4))
            return add(first, self.signed(number(size), 0.7))
        return self.join(first, [other], False, 0.8)

    def one_plus(self, depth: int, positive: bool) -> Term:
        """1 ± u, where u may have been an argument before."""
        if self.random() < 0.22:
            function = self.function(depth + 1, Op.EXP if self.random() < 0.7 else None)
            return self.join(ONE, [function], positive)
        if self.arguments and self.random() < 0.3:
            return self.join(ONE, [raise_to(self.arguments[-1], 1 + below(self.rng, 2))], positive)
        u = self.term(depth)
        if self.random() < (0.4 if positive else 0.12):
            u = raise_to(u, 2)
        elif self.random() < 0.05 * self.constant_share:
            u = raise_to_term(u, number(log_uniform(self.rng, 0.3, 4.0)))
        self.arguments.append(u)
        return self.join(ONE, [u], positive)

    def like_terms(self, depth: int, positive: bool) -> Term:
        """Two or three terms of one pattern, each over its own variables."""
        if len(self.unused) < 2 and self.random() < 0.7:
            return self.difference()
        count = 3 if len(self.unused) >= 3 and self.random() < 0.25 else 2
        exponent = 2 if positive and self.random() < 0.7 else _LIKE_EXPONENTS(self.rng)
        kind = self.random() if len(self.unused) >= 2 * count else 1.0
        if kind < 0.2:
            terms = [raise_to(self.difference(), 2) for _ in range(count)]
        elif kind < 0.5:
            terms = [
                multiply(self.variable(), raise_to(self.variable(), exponent)) for _ in range(count)
            ]
        else:
            terms = [raise_to(self.variable(), exponent) for _ in range(count)]
        minus = 0.55 if exponent != 2 and count == 2 and kind >= 0.2 else 0.15
        return self.join(terms[0], terms[1:], positive, minus)

    def unlike_terms(self, depth: int, positive: bool) -> Term:
        first = self.product() if self.random() < 0.5 else self.term(depth)
        others = [self.term(depth) for _ in range(1 + (self.random() < 0.2))]
        return self.join(first, others, positive)

    def polynomial(self, depth: int, positive: bool) -> Term:
        """A few powers of one sub-term."""
        u = self.variable() if self.random() < 0.7 else self.term(depth + 1)
        powers = [raise_to(u, power) for power in range(1, 5) if self.random() < 1.2 - power / 4]
        return self.join(ONE, powers or [u], positive)

    # Whole shapes.

    def nothing(self) -> Term:
        return ONE

    def two_factors(self) -> Term:
        return multiply(self.factor(), self.factor(1))

    def separate_terms(self) -> Term:
        """A sum at the top, which takes up all of the variables."""
        first = self.term(1)
        others = [self.term(1) for _ in range(1 + (self.random() < 0.3))]
        others[-1] = multiply(others[-1], self.product(len(self.unused)))
        return self.join(first, others, False)

    def function_of_all(self) -> Term:
        """A function or a root round everything else."""
        op = _FUNCTIONS(self.rng)
        inside = multiply(self.factor(1), self.product(len(self.unused)))
        if self.random() < 0.45:
            return raise_to(inside, 0.5)
        return call(op, self.sized(inside, _ARGUMENT_SIZES.get(op, _NEAR_ONE)))

    def real_power(self) -> Term:
        """A power that is fitted, or that is a variable."""
        base = self.product() if self.random() < 0.7 else self.sum(2, positive=True)
        if self.unused and self.random() < 0.25:
            return raise_to_term(base, self.sized(self.variable(), (0.5, 2.0)))
        return raise_to_term(base, self.signed(number(log_uniform(self.rng, 0.2, 3.5)), 0.3))


_SUMS = Choice(
    {
        _Composer.one_plus: 42,
        _Composer.like_terms: 34,
        _Composer.unlike_terms: 18,
        _Composer.polynomial: 6,
    }
)
_SHAPES = Choice(
    {
        _Composer.factor: 50,
        _Composer.two_factors: 17,
        _Composer.separate_terms: 16,
        _Composer.nothing: 10,
        _Composer.function_of_all: 5,
        _Composer.real_power: 2,
    }
)
