"""The rules by which the parts of a law are composed: factors, functions, arguments and sums."""

from __future__ import annotations

import numpy as np

from snip_jax.data.choice import Choice, below, log_uniform
from snip_jax.data.quantities import Quantities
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

FUNCTIONS = Choice(
    {Op.EXP: 32, Op.SIN: 19, Op.COS: 19, Op.LOG: 14, Op.TANH: 6, Op.TAN: 1.5}
    | {Op.ARCTAN: 4, Op.ARCSIN: 2.2, Op.ARCCOS: 1, Op.ABS: 0.8}
)
_SUM_EXPONENTS = Choice(
    {1: 32, -1: 33, 0.5: 10, -0.5: 8, 2: 7, -2: 5, -1.5: 1.8, 1.5: 0.8, 3: 1, -3: 0.8}
)
_FUNCTION_EXPONENTS = Choice({1: 81, 2: 12, -1: 4.5, -2: 1.2, 3: 0.8, 0.5: 0.5})
_LIKE_EXPONENTS = Choice({1: 60, 2: 25, -1: 7, 3: 2, 4: 2, -2: 2, 0.5: 2})
_POWERS_OF_ONE = Choice({1: 66, 2: 22, -1: 7, 0.5: 3, 3: 2})
NEAR_ONE, _UNDER_ONE = (0.3, 3.0), (0.06, 0.6)
# The typical sizes at which a function shows its shape.
ARGUMENT_SIZES = dict.fromkeys(Op, NEAR_ONE) | {
    Op.SIN: (0.6, 8.0),
    Op.COS: (0.6, 8.0),
    Op.LOG: (0.4, 20.0),
    Op.TAN: (0.3, 1.2),
    Op.ARCSIN: (0.15, 0.6),
    Op.ARCCOS: (0.15, 0.6),
}
_WAVES = (Op.SIN, Op.COS, Op.TAN)
_INVERSES = ({Op.EXP, Op.LOG}, {Op.SIN, Op.ARCSIN}, {Op.COS, Op.ARCCOS}, {Op.TAN, Op.ARCTAN})
_MAX_DEPTH = 4


class Composer(Quantities):
    """Builds the parts of one law. Its groups and sums come back in later parts."""

    def __init__(self, rng: np.random.Generator, used: int, columns: int):
        super().__init__(rng, used, columns)
        self.groups: list[Term] = []
        self.sums: list[Term] = []
        self.echo = 0.6 if rng.random() < 0.4 else 0.15

    def again(self, parts: list[Term]) -> Term | None:
        """With some chance, a part that the law has already."""
        return parts[below(self.rng, len(parts))] if parts and self.random() < self.echo else None

    def factor(self, depth: int = 0) -> Term:
        """A power of a sum, or of a function."""
        if self.random() < 0.42:
            return raise_to(self.function(depth + 1), _FUNCTION_EXPONENTS(self.rng))
        exponent = _SUM_EXPONENTS(self.rng)
        if self.random() < 0.3 and (known := self.again(self.sums)):
            return raise_to(known, exponent)
        # A root needs a positive operand, and most laws have no pole where they are measured.
        positive = exponent % 1 != 0 or (exponent < 0 and self.random() < 0.75)
        return raise_to(self.sum(depth + 1, positive), exponent)

    def term(self, depth: int, chance: float = 0.45) -> Term:
        """A power product, a factor, or both. Deep down it is most often the first."""
        if depth >= _MAX_DEPTH or self.random() > chance / depth**1.5:
            return self.product()
        factor = self.factor(depth)
        return multiply(factor, self.product()) if self.random() < 0.6 else factor

    def group(self, depth: int, bounds: tuple[float, float] = NEAR_ONE) -> Term:
        """Something without units: a new one of a size within `bounds`, or an old one."""
        if known := self.again(self.groups):
            return raise_to(known, _POWERS_OF_ONE(self.rng))
        kind = self.random()
        if kind < 0.62 or depth >= _MAX_DEPTH:
            group = self.term(depth + 1)
        elif kind < 0.92:
            group = multiply(self.difference(), self.product(below(self.rng, 3), 0.6))
        else:
            group = self.unlike_terms(depth + 1, False)
        self.groups.append(self.sized(group, bounds))
        return self.groups[-1]

    def function(self, depth: int, op: Op | None = None) -> Term:
        """A function of a group, of an angle, or of a sum."""
        op, kind = op or FUNCTIONS(self.rng), self.random()
        if op in _WAVES and kind < 0.35:
            argument = self.again(self.groups) or self.angles()
        elif op == Op.LOG and kind < 0.5 and depth < _MAX_DEPTH:
            argument = self.sum(depth + 1, positive=True)
        elif op == Op.EXP and kind < 0.2:
            return call(op, negate(self.square(depth)))
        else:
            argument = self.group(depth, ARGUMENT_SIZES[op])
            if op in _WAVES and self.random() < 0.12:
                argument = add(argument, self.signed(number(log_uniform(self.rng, 0.3, 3.0))))
        if any({op, base[0]} in _INVERSES for base, _ in argument.factors):
            return argument
        return call(op, self.signed(argument, 0.68) if op == Op.EXP else argument)

    def angles(self) -> Term:
        """An angle or a multiple of one, or the difference of two."""
        first = self.angle()
        if self.random() < 0.25 and (second := self.angle()) != first:
            first = add(first, self.signed(second, 0.8))
        self.groups.append(self.sized(first, ARGUMENT_SIZES[Op.SIN]))
        return self.groups[-1]

    def square(self, depth: int) -> Term:
        """Something near 1 that is never negative."""
        kind = self.random()
        if kind < 0.1:
            return self.sized(self.squares(depth + 1, True), NEAR_ONE)
        if kind < 0.2:
            return raise_to(self.function(depth + 1), 2)
        if kind < 0.5:
            offset = multiply(self.difference(), self.product(below(self.rng, 2), 0.9))
            self.groups.append(self.sized(offset, (0.5, 3.0)))
            return raise_to(self.groups[-1], 2)
        return raise_to(self.group(depth), 2)

    # Sums. Those that must be `positive` subtract less often, and only something smaller.

    def sum(self, depth: int, positive: bool = False) -> Term:
        """A sum of any kind."""
        self.sums.append(_SUMS(self.rng)(self, depth, positive))
        return self.sums[-1]

    def join(self, terms: list[Term], positive: bool, minus: float = 0.45) -> Term:
        """The first term, plus or minus each of the others at a size to match."""
        first, sized = terms[0], terms[:1]
        for other in terms[1:]:
            subtracted = self.random() < (minus / 2 if positive else minus)
            smaller = subtracted and (positive or self.random() < 0.3)
            other = self.sized(other, _UNDER_ONE if smaller else NEAR_ONE, first)
            sized.append(negate(other) if subtracted else other)
        return self.signed(add(*sized), 0.0 if positive else 0.2)

    def difference(self) -> Term:
        """A variable less another, or less a constant; sometimes their sum."""
        first, *other = self.alike(2 if self.random() < (0.75 if self.unused else 0.4) else 1)
        if not other:
            return add(first, self.signed(self.typical(first, 0.35), 0.8))
        if self.log_size(first) == self.log_size(other[0]):
            return add(first, self.signed(other[0], 0.85))
        return self.join([first, *other], False, 0.85)

    def one_plus(self, depth: int, positive: bool) -> Term:
        """1 with one or more things without units added or taken away."""
        terms = [ONE]
        while len(terms) == 1 or self.random() < 0.22:
            kind = self.random()
            if kind < 0.27:
                function = self.function(depth + 1, Op.EXP if self.random() < 0.6 else None)
                terms.append(multiply(function, self.product()) if kind < 0.07 else function)
            elif kind < (0.55 if positive else 0.37):
                terms.append(self.square(depth + 1))
            elif kind < 0.98:
                terms.append(self.group(depth + positive * (_MAX_DEPTH * (kind < 0.9))))
            else:
                terms.append(raise_to_term(self.product(), number(log_uniform(self.rng, 0.3, 4))))
        return self.join(terms, positive)

    def like_terms(self, depth: int, positive: bool) -> Term:
        """Two or three terms of one pattern, each over its own variables."""
        count = 3 if len(self.unused) >= 3 and self.random() < 0.2 else 2
        exponent = _LIKE_EXPONENTS(self.rng)
        terms = [raise_to(each, exponent) for each in self.alike(count)]
        if len(terms) == 1:
            return self.difference()
        if self.random() < 0.25:
            weights = self.alike(len(terms))
            terms = [multiply(term, weights[i % len(weights)]) for i, term in enumerate(terms)]
            self.sums.append(add(*weights))
        elif self.random() < 0.15:
            terms[-1] = multiply(terms[-1], self.function(depth + 1))
        elif not positive and count == 2 and self.random() < 0.5:
            return add(terms[0], negate(self.sized(terms[1], (0.8, 1.25), terms[0])))
        return self.join(terms, positive)

    def squares(self, depth: int, positive: bool) -> Term:
        """A length squared: components, differences or projections, and perhaps a cross term."""
        kind, count = self.random(), 2 + (self.random() < 0.3)
        if kind < 0.3 and len(self.unused) >= 3:
            sides = self.alike(2 * min(count, (len(self.unused) + 1) // 2))
            ends = [sides[start : start + 2] for start in range(0, len(sides), 2)]
            return add(*[raise_to(add(end[0], *map(negate, end[1:])), 2) for end in ends])
        if kind < 0.6:
            first = self.like_terms(depth + 1, False) if kind < 0.5 else self.term(depth)
            return self.join([raise_to(first, 2), raise_to(self.term(depth), 2)], True, 0.1)
        sides = self.alike(count)
        terms = [raise_to(side, 2) for side in sides] if len(sides) > 1 else [ONE, *sides]
        if kind > 0.85:
            wave = self.function(depth + 1, Op.COS if self.random() < 0.75 else Op.SIN)
            terms.append(multiply(*sides[:2], wave))
        return self.join(terms, positive, 0.3)

    def unlike_terms(self, depth: int, positive: bool) -> Term:
        """Terms that have only their units in common."""
        first = self.product() if self.random() < 0.5 else self.term(depth)
        others = [self.term(depth) for _ in range(1 + (self.random() < 0.2))]
        return self.join([first, *others], positive)

    def series(self, depth: int, positive: bool) -> Term:
        """A few powers of one sub-term."""
        u = self.variable() if self.random() < 0.7 else self.group(depth + 1)
        powers = [raise_to(u, power) for power in range(1, 6) if self.random() < 1.15 - power / 5]
        return self.join([ONE, *(powers or [u])], positive)

    def of_one_group(self, depth: int, positive: bool) -> Term:
        """A group and functions of it, added up."""
        u, echo = self.group(depth), self.echo
        self.echo = 0.9
        terms = [self.factor(depth + 1) if self.random() < 0.7 else u, self.factor(depth + 1)]
        self.echo = echo
        if self.random() < 0.25:
            terms[0] = multiply(terms[0], u)
        return self.join(terms, positive)


_SUMS = Choice(
    {
        Composer.one_plus: 43,
        Composer.like_terms: 21,
        Composer.squares: 11,
        Composer.unlike_terms: 15,
        Composer.series: 5,
        Composer.of_one_group: 5,
    }
)
