"""The columns of a law that is being composed: which are used, and the units that suit them."""

from __future__ import annotations

import math

import numpy as np

from snip_jax.data.choice import Choice, below
from snip_jax.data.ranges import Range, from_zero, random_ranges
from snip_jax.formula.algebra import ONE, Term, column, multiply, negate, number, raise_to
from snip_jax.formula.operators import Op

_PRODUCT_SIZES = Choice({1: 45, 2: 33, 3: 15, 4: 5.5, 5: 1.5})
_EXPONENTS = Choice({1: 73, 2: 17, 3: 4, 0.5: 3, 4: 1.5, 1.5: 0.6, 5: 0.4, 1 / 3: 0.25, 6: 0.15})
# The chance that a variable is one that the law has already. It is the same all through a law.
_REUSE = Choice({0.05: 45, 0.2: 35, 0.45: 20})
# A size may stray this far past its bounds, in logarithm, before it is put right.
_SLACK = 0.4


class Quantities:
    """Hands out variables, and moves their `ranges` and `log_sizes` to suit their places."""

    def __init__(self, rng: np.random.Generator, used: int, columns: int):
        self.rng, self.random = rng, rng.random
        self.ranges: list[Range]
        self.ranges, self.log_sizes = random_ranges(rng, columns)
        self.columns = rng.permutation(columns)[:used].tolist()
        self.unused = list(self.columns)
        self.settled: set[int] = set()
        self.reuse = _REUSE(rng)
        # How often a constant, and not a choice of units, brings a part to its size.
        self.constant_share = 0.7 if rng.random() < 0.5 else 0.0

    def index(self) -> int:
        """A new column while there are any, but now and then an old one."""
        old = len(self.columns) - len(self.unused)
        if self.unused and (not old or self.random() >= self.reuse):
            return self.unused.pop()
        return self.columns[len(self.unused) + below(self.rng, old)]

    def variable(self) -> Term:
        """The variable of `index`."""
        return column(self.index())

    def alike(self, count: int) -> list[Term]:
        """Up to `count` different variables, most often in the same units and over one range."""
        first, *others = dict.fromkeys(self.index() for _ in range(count))
        if self.random() < 0.7:
            for other in set(others) - self.settled:
                self.ranges[other] = self.ranges[first]
                self.log_sizes[other] = self.log_sizes[first]
                self.settled |= {first, other}
        return [column(index) for index in (first, *others)]

    def angle(self) -> Term:
        """A variable that spans a part of a turn, or a turn or so."""
        index = self.index()
        if index not in self.settled and self.random() < 0.5:
            self.ranges[index] = from_zero(self.rng)
            self.log_sizes[index] = math.log(0.7) + 1.6 * self.random()
            self.settled.add(index)
        return column(index)

    def product(self, count: int | None = None, inverted: float = 0.45) -> Term:
        """A power product. By default it is short, and has a variable above the line."""
        upright = count is None
        if count is None:
            count = min(_PRODUCT_SIZES(self.rng), len(self.unused) + 1, len(self.columns))
        if count == 0:
            return ONE
        shared = count > 1 and self.random() < 0.1
        powers = {}
        for place in range(count):
            exponent = 1 if shared else _EXPONENTS(self.rng)
            below_line = self.random() < (inverted / 3 if upright and place == 0 else inverted)
            powers[self.variable().factors[0][0]] = -exponent if below_line else exponent
        term = Term(tuple(sorted(powers.items())))
        return raise_to(term, 2 if self.random() < 0.7 else 0.5) if shared else term

    def leftover(self) -> Term:
        """A power product of all the variables that the law still lacks."""
        reuse, self.reuse = self.reuse, 0.0
        product = self.product(len(self.unused) + (self.random() < 0.1 + reuse), 0.4)
        self.reuse = reuse
        return product

    def signed(self, term: Term, negative: float = 0.5) -> Term:
        """The term, or with some chance its negative."""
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
                size = max(map(self.log_size, operands))
                # A difference is smaller than its terms.
                total += exponent * (size - 0.6 * any(each.scale < 0 for each in operands[1:]))
        return total

    def typical(self, term: Term, scatter: float = 0.0) -> Term:
        """A constant of about a term's size."""
        size = self.log_size(term) + scatter * self.rng.standard_normal()
        return number(math.exp(min(max(size, -200.0), 200.0)))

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
