"""Making up problems: the parts of a law, and the rules by which it is fair.

A law is a product of powers of quantities, times or plus a few motifs whose arguments are of
order one. None of this code is shared with the training prior.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sympy
from sympy import Expr, Rational, pi

from experiments.benchmark.expressions import Adjustable, rms, size, symbol
from experiments.benchmark.problems import Problem, Range, generator, sampled

PROBLEMS_PER_KIND = 5
MAX_COLUMNS = 8
MAX_SIZE = 36
PROBE_ROWS = 500
# Each term and each column must move the result by this much, relative to it.
MIN_EFFECT = 0.02
# A law whose largest value is further than this above its upper decile has a pole in its box.
MAX_SPIKE = 200

EXPONENTS = [1] * 9 + [-1] * 6 + [2, 2, 2, -2, -2, 3, -3, 4, Rational(1, 2), Rational(-1, 2)]


class Composer:
    """Draws the parts of one law, and keeps the columns that they use."""

    def __init__(self, rng: np.random.Generator, decades: bool):
        self.rng = rng
        self.decades = decades
        # In half of the laws every quantity is near 1; the others have units, and need constants.
        self.has_units = decades or self.chance(0.5)
        self.ranges: list[Range] = []
        self.probe = np.empty((PROBE_ROWS, 0))
        self.quantities: list[Expr] = []

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick[T](self, options: Sequence[T]) -> T:
        return options[self.rng.integers(len(options))]

    def sign(self) -> int:
        return self.pick([1, 1, -1])

    def decimal(self, low: float, high: float) -> Expr:
        return sympy.Float(f"{np.exp(self.rng.uniform(np.log(low), np.log(high))):.3g}")

    def column(self, span: Range) -> Expr:
        self.ranges.append(span)
        self.probe = np.column_stack([self.probe, span.sample(self.rng, PROBE_ROWS)])
        return symbol(len(self.ranges) - 1)

    def span(self) -> Range:
        if self.decades:
            low = 10 ** self.rng.uniform(-12, 12)
            return Range(low, low * 10 ** self.rng.uniform(1.5, 4), "log")
        low = self.rng.uniform(0.2, 1.5) * 10.0 ** (self.has_units * self.rng.integers(-3, 4))
        return Range(low, low * self.rng.uniform(2.5, 10))

    def quantity(self, reuse: float = 0.25) -> Expr:
        """A positive column: new, or with probability `reuse` one that the law already has."""
        if self.quantities and self.chance(reuse):
            return self.pick(self.quantities)
        self.quantities.append(self.column(self.span()))
        return self.quantities[-1]

    def pair(self) -> tuple[Expr, Expr]:
        """Two columns in the same units, such as two temperatures."""
        span = self.span()
        self.quantities += [self.column(span), self.column(span)]
        return self.quantities[-2], self.quantities[-1]

    def coordinate(self) -> Expr:
        reach = self.rng.uniform(1, 5)
        return self.column(Range(-reach * self.rng.uniform(0.4, 1), reach))

    def angle(self) -> Expr:
        return self.column(self.pick([Range(0, np.pi), Range(0, 2 * np.pi), Range(0.1, 1.4)]))

    def product(self, *counts: int, reuse: float = 0.25) -> Expr:
        """A product of powers of as many quantities as one of `counts` says."""
        factors = range(self.pick(counts))
        return sympy.Mul(*(self.quantity(reuse) ** self.pick(EXPONENTS) for _ in factors))

    def values(self, expression: Expr) -> np.ndarray:
        return Adjustable(expression, len(self.ranges))(self.probe)

    def scaled(self, expression: Expr, low: float = 0.5, high: float = 2) -> Expr:
        """The expression, times a constant if its typical size is not from `low` to `high`."""
        typical = float(np.median(np.abs(self.values(expression))))
        if not 0 < typical < np.inf or low / 1.5 < typical < high * 1.5:
            return expression
        return sympy.Mul(self.decimal(low / typical, high / typical), expression)

    def group(self, low: float = 0.5, high: float = 2) -> Expr:
        """A dimensionless group, such as E/(k*T)."""
        powers = self.pick([[1], [1], [-1], [1, 1], [1, -1], [1, -1], [1, -1, -1], [2, -1]])
        return self.scaled(sympy.Mul(*(self.quantity() ** power for power in powers)), low, high)

    def amplitude(self) -> Expr:
        """What stands in front of a motif."""
        factor = self.pick([1, 1, 1, 2, Rational(1, 2), 2 * pi, 1 / (4 * pi), self.decimal(0.1, 9)])
        return factor * self.product(0, 1, 1, 2, 2, 3)

    def total(self, terms: Sequence[Expr]) -> Expr:
        """A signed sum in which no term drowns the others."""
        first = float(np.median(np.abs(self.values(terms[0]))))
        rest = [self.sign() * self.scaled(term, first / 3, first * 2) for term in terms[1:]]
        return sympy.Add(terms[0], *rest)

    def series(self, x: Expr, powers: Sequence[int]) -> Expr:
        return self.total([self.decimal(0.3, 5) * x**power for power in powers])

    def offset(self, x: Expr) -> Expr:
        """x less a value well inside its range, in units of a fraction of that range."""
        low, high = np.quantile(self.values(x), [0.3, 0.7])
        return (x - self.decimal(low, high)) * self.decimal(1 / (high - low), 4 / (high - low))


type Recipe = Callable[[Composer], Expr]


def suite(kinds: dict[str, Recipe], seed: int) -> dict[str, Callable[[], Problem]]:
    """Each problem's maker, by name. Kinds take turns, so every k-th problem covers them evenly."""
    named = [(f"{kind}-{seed}.{i}", kind) for i in range(PROBLEMS_PER_KIND) for kind in kinds]
    return {name: partial(problem, name, kind, kinds[kind], seed) for name, kind in named}


def problem(name: str, kind: str, recipe: Recipe, seed: int) -> Problem:
    """Compose laws of this kind until one is fair, and sample it."""
    rng = generator(name, seed, "law")
    while True:
        composer = Composer(rng, decades=kind == "decades")
        with np.errstate(all="ignore"):
            law = recipe(composer)
        used = sorted(int(each.name[1:]) for each in law.free_symbols)
        spare = int(rng.integers(2, 6)) if kind == "unused" else 0
        if 0 < len(used) <= MAX_COLUMNS - spare and _is_fair(law, composer, used):
            law = law.xreplace({symbol(old): symbol(new) for new, old in enumerate(used)})
            ranges = [composer.ranges[i] for i in used] + [composer.span() for _ in range(spare)]
            return sampled(name, kind, law, ranges, seed)


def _is_fair(law: Expr, composer: Composer, used: list[int]) -> bool:
    """Whether the law is short, defined and free of poles on its box, and all of it matters."""
    if not 3 < size(law) <= MAX_SIZE or law.has(sympy.nan, sympy.zoo, sympy.I):
        return False
    X = composer.probe
    formula = Adjustable(law, X.shape[1])
    y = formula(X)
    magnitudes = np.abs(y)
    if not np.isfinite(y).all() or not magnitudes.all():
        return False
    if not composer.decades and magnitudes.max() > MAX_SPIKE * np.quantile(magnitudes, 0.9):
        return False
    for column in used:
        mixed = X.copy()
        mixed[:, column] = X[::-1, column]
        if not MIN_EFFECT < rms((formula(mixed) - y) / (magnitudes + np.median(magnitudes))):
            return False
    return bool(np.all(formula.effects(X, formula.printed) > MIN_EFFECT))
