"""Fresh problems to tune on, composed as the laws of the sciences are.

A law is a product of powers of quantities, times or plus a few motifs whose arguments are of
order one. Each kind features one motif. None of this is shared with the training prior, so a
result here is no echo of it.
"""

from collections.abc import Callable, Sequence

import numpy as np
import sympy
from sympy import Expr, Rational, acos, asin, atan, cos, exp, log, pi, sin, sqrt, tan, tanh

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


def _polynomial(c: Composer) -> Expr:
    columns = [c.coordinate() for _ in range(c.pick([1, 1, 2, 2, 3]))]
    degrees = [c.pick([1, 2, 2, 3, 3, 4, 5]) for _ in range(c.pick([3, 4, 5]))]
    terms = {sympy.Mul(*(c.pick(columns) for _ in range(degree))): 0 for degree in degrees}
    return c.total([c.pick([1, 2, 3, c.decimal(0.2, 5)]) * term for term in terms])


def _rational(c: Composer) -> Expr:
    if c.chance(0.5):
        x = c.quantity()
        above = c.pick([[1], [2], [0, 1], [1, 2], [0, 2]])
        below = c.pick([[1, 2], [2], [1, 3], [2, 4]])
        return c.series(x, above) / (1 + sum(c.scaled(x**power, 0.3, 3) for power in below))
    above = c.total([c.product(1, 2) for _ in range(c.pick([1, 2]))])
    return above / sum(c.scaled(c.product(1, 2, reuse=0.6)) for _ in range(c.pick([2, 3])))


def _saturation(c: Composer) -> Expr:
    u = c.group()
    return c.pick([u / (1 + u), 1 / (1 + u), u**2 / (1 + u**2), tanh(u), u / (1 + u) ** 2])


def _difference(c: Composer) -> Expr:
    a, b = c.pair()
    power = c.pick([2, 2, 3, 4, -1, -2, Rational(1, 2)])
    return c.pick([a - b, (a - b) ** 2, a**power - b**power, (a - b) / (a + b)])


def _distance(c: Composer) -> Expr:
    span = c.span()
    sides = [
        c.column(span) - (c.column(span) if c.chance(0.6) else 0) for _ in range(c.pick([2, 2, 3]))
    ]
    return sqrt(sum(side**2 for side in sides)) ** c.pick([1, 1, 1, 2, -1, -3])


def _root(c: Composer) -> Expr:
    inner = c.pick([1 + c.group(), 1 + c.group() ** 2, 1 - c.group(0.15, 0.3) ** 2])
    return inner ** c.pick([Rational(1, 2), Rational(-1, 2), Rational(-3, 2), Rational(3, 2)])


def _exponential(c: Composer) -> Expr:
    if c.chance(0.3):
        return exp(c.total([-c.group(), c.group()]))
    return exp(c.pick([-1, -1, 1]) * c.group())


def _exp_minus_one(c: Composer) -> Expr:
    u = c.group()
    return c.pick([exp(u) - 1, 1 - exp(-u), 1 / (exp(u) - 1), (1 - exp(-u)) ** 2])


def _logarithm(c: Composer) -> Expr:
    return log(c.pick([0, 0, 1]) + c.group(1, 5)) ** c.pick([1, 1, 1, 2, -1])


def _angles(c: Composer) -> Expr:
    a = c.angle()
    first = c.pick([sin, cos])(a * c.pick([1, 1, 1, 2, Rational(1, 2)])) ** c.pick([1, 1, 2])
    second = c.pick([sin, cos])(c.angle() - c.pick([0, a]) if c.chance(0.6) else a)
    return c.pick([first * second, first + c.sign() * c.group() * second, 1 + c.group() * first])


def _oscillation(c: Composer) -> Expr:
    t = c.quantity(reuse=0)
    phase = c.pick([0, c.decimal(0.3, 3)]) if c.chance(0.7) else c.angle()
    wave = c.pick([sin, cos])(c.scaled(t * c.product(0, 0, 1), 3, 15) + phase)
    return wave * c.pick([1, 1, exp(-c.scaled(t))])


def _peak(c: Composer) -> Expr:
    u = c.offset(c.quantity(reuse=0)) if c.chance(0.6) else c.scaled(np.subtract(*c.pair()))
    return c.pick([exp(-(u**2)), exp(-(u**2)), 1 / (1 + u**2)]) + c.pick([0, 0, c.decimal(0.1, 1)])


def _threshold(c: Composer) -> Expr:
    u = c.offset(c.quantity(reuse=0))
    return c.pick([1 / (1 + exp(-2 * u)), 1 / (1 + exp(2 * u)), 1 + tanh(u), exp(-exp(-u))])


def _repeated(c: Composer) -> Expr:
    u = c.pick([c.group(), 1 + c.group()]) if c.chance(0.6) else c.scaled(np.subtract(*c.pair()))
    parts = [u, u**2, exp(-u), sin(u), 1 / (1 + u**2), log(1 + u**2), sqrt(1 + u**2), tanh(u)]
    first, second = (parts[i] for i in c.rng.choice(len(parts), 2, replace=False))
    return c.pick([first * second, first + c.sign() * second])


def _inverse(c: Composer) -> Expr:
    function = c.pick([asin, acos, atan, atan, log, sqrt, tan])
    inner = c.product(1, 2) * c.pick([_saturation, _difference, _angles, _root])(c)
    if function in (log, sqrt):
        return function(c.scaled(inner) + c.group())
    reach = float(np.abs(c.values(inner)).max()) / (3 if function is atan else 0.95)
    return function(inner if 0.5 < reach < 1 else c.decimal(0.7 / reach, 1 / reach) * inner)


def _real_powers(c: Composer) -> Expr:
    def exponent() -> Expr:
        return c.sign() * c.pick([c.decimal(0.2, 2.5), Rational(1, 3), Rational(3, 4)])

    law = sympy.Mul(*(c.quantity() ** exponent() for _ in range(c.pick([1, 2, 3]))))
    return c.pick([c.total([law, sympy.S.One]), law * (1 + c.group()) ** exponent(), law])


SHORT_MOTIFS = [_saturation, _difference, _root, _exponential, _exp_minus_one, _logarithm, _angles]


def _times_amplitude(motif: Callable[[Composer], Expr]) -> Callable[[Composer], Expr]:
    return lambda c: c.amplitude() * motif(c)


def _any_short(c: Composer) -> Expr:
    return c.amplitude() * c.pick(SHORT_MOTIFS)(c)


KINDS: dict[str, Callable[[Composer], Expr]] = {
    "product": lambda c: c.amplitude() * c.product(2, 3, 4, 5),
    "real-powers": _real_powers,
    "sum": lambda c: c.amplitude() * c.total([c.product(1, 2, 3) for _ in range(c.pick([2, 3]))]),
    "long-sum": lambda c: c.total([c.product(1, 2, reuse=0.5) for _ in range(c.pick([4, 5, 6]))]),
    "polynomial": _polynomial,
    "rational": _rational,
    "saturation": _times_amplitude(_saturation),
    "difference": _times_amplitude(_difference),
    "distance": _times_amplitude(_distance),
    "root": _times_amplitude(_root),
    "exponential": _times_amplitude(_exponential),
    "exp-minus-one": _times_amplitude(_exp_minus_one),
    "logarithm": _times_amplitude(_logarithm),
    "angles": _times_amplitude(_angles),
    "oscillation": _times_amplitude(_oscillation),
    "peak": _times_amplitude(_peak),
    "threshold": _times_amplitude(_threshold),
    "repeated": _times_amplitude(_repeated),
    "inverse": _inverse,
    "two-factors": lambda c: _any_short(c) * c.pick(SHORT_MOTIFS)(c),
    "motif-in-sum": lambda c: c.total([_any_short(c), c.product(1, 2, reuse=0.6)]),
    "decades": lambda c: c.amplitude() * c.pick([_saturation, _logarithm, _root, _rational])(c),
    "unused": _any_short,
}


def names(seed: int) -> list[tuple[str, str]]:
    """Each problem's name and kind. Kinds take turns, so every k-th problem covers them evenly."""
    return [(f"{kind}-{seed}.{i}", kind) for i in range(PROBLEMS_PER_KIND) for kind in KINDS]


def problem(name: str, kind: str, seed: int) -> Problem:
    """Compose laws of this kind until one is fair, and sample it."""
    rng = generator(name, seed, "law")
    while True:
        composer = Composer(rng, decades=kind == "decades")
        with np.errstate(all="ignore"):
            law = KINDS[kind](composer)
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
