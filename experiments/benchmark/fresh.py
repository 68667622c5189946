"""Fresh problems to tune on. Each kind features one motif of the sciences' laws."""

import numpy as np
import sympy
from sympy import Expr, Rational, acos, asin, atan, cos, exp, log, sin, sqrt, tan, tanh

from experiments.benchmark.composer import Composer, Recipe


def polynomial(c: Composer) -> Expr:
    columns = [c.coordinate() for _ in range(c.pick([1, 1, 2, 2, 3]))]
    degrees = [c.pick([1, 2, 2, 3, 3, 4, 5]) for _ in range(c.pick([3, 4, 5]))]
    terms = {sympy.Mul(*(c.pick(columns) for _ in range(degree))): 0 for degree in degrees}
    return c.total([c.pick([1, 2, 3, c.decimal(0.2, 5)]) * term for term in terms])


def rational(c: Composer) -> Expr:
    if c.chance(0.5):
        x = c.quantity()
        above = c.pick([[1], [2], [0, 1], [1, 2], [0, 2]])
        below = c.pick([[1, 2], [2], [1, 3], [2, 4]])
        return c.series(x, above) / (1 + sum(c.scaled(x**power, 0.3, 3) for power in below))
    above = c.total([c.product(1, 2) for _ in range(c.pick([1, 2]))])
    return above / sum(c.scaled(c.product(1, 2, reuse=0.6)) for _ in range(c.pick([2, 3])))


def saturation(c: Composer) -> Expr:
    u = c.group()
    return c.pick([u / (1 + u), 1 / (1 + u), u**2 / (1 + u**2), tanh(u), u / (1 + u) ** 2])


def difference(c: Composer) -> Expr:
    a, b = c.pair()
    power = c.pick([2, 2, 3, 4, -1, -2, Rational(1, 2)])
    return c.pick([a - b, (a - b) ** 2, a**power - b**power, (a - b) / (a + b)])


def distance(c: Composer) -> Expr:
    span = c.span()
    sides = [
        c.column(span) - (c.column(span) if c.chance(0.6) else 0) for _ in range(c.pick([2, 2, 3]))
    ]
    return sqrt(sum(side**2 for side in sides)) ** c.pick([1, 1, 1, 2, -1, -3])


def root(c: Composer) -> Expr:
    inner = c.pick([1 + c.group(), 1 + c.group() ** 2, 1 - c.group(0.15, 0.3) ** 2])
    return inner ** c.pick([Rational(1, 2), Rational(-1, 2), Rational(-3, 2), Rational(3, 2)])


def exponential(c: Composer) -> Expr:
    if c.chance(0.3):
        return exp(c.total([-c.group(), c.group()]))
    return exp(c.pick([-1, -1, 1]) * c.group())


def exp_minus_one(c: Composer) -> Expr:
    u = c.group()
    return c.pick([exp(u) - 1, 1 - exp(-u), 1 / (exp(u) - 1), (1 - exp(-u)) ** 2])


def logarithm(c: Composer) -> Expr:
    return log(c.pick([0, 0, 1]) + c.group(1, 5)) ** c.pick([1, 1, 1, 2, -1])


def angles(c: Composer) -> Expr:
    a = c.angle()
    first = c.pick([sin, cos])(a * c.pick([1, 1, 1, 2, Rational(1, 2)])) ** c.pick([1, 1, 2])
    second = c.pick([sin, cos])(c.angle() - c.pick([0, a]) if c.chance(0.6) else a)
    return c.pick([first * second, first + c.sign() * c.group() * second, 1 + c.group() * first])


def oscillation(c: Composer) -> Expr:
    t = c.quantity(reuse=0)
    phase = c.pick([0, c.decimal(0.3, 3)]) if c.chance(0.7) else c.angle()
    wave = c.pick([sin, cos])(c.scaled(t * c.product(0, 0, 1), 3, 15) + phase)
    return wave * c.pick([1, 1, exp(-c.scaled(t))])


def peak(c: Composer) -> Expr:
    u = c.offset(c.quantity(reuse=0)) if c.chance(0.6) else c.scaled(np.subtract(*c.pair()))
    return c.pick([exp(-(u**2)), exp(-(u**2)), 1 / (1 + u**2)]) + c.pick([0, 0, c.decimal(0.1, 1)])


def threshold(c: Composer) -> Expr:
    u = c.offset(c.quantity(reuse=0))
    return c.pick([1 / (1 + exp(-2 * u)), 1 / (1 + exp(2 * u)), 1 + tanh(u), exp(-exp(-u))])


def repeated(c: Composer) -> Expr:
    u = c.pick([c.group(), 1 + c.group()]) if c.chance(0.6) else c.scaled(np.subtract(*c.pair()))
    parts = [u, u**2, exp(-u), sin(u), 1 / (1 + u**2), log(1 + u**2), sqrt(1 + u**2), tanh(u)]
    first, second = (parts[i] for i in c.rng.choice(len(parts), 2, replace=False))
    return c.pick([first * second, first + c.sign() * second])


def inverse(c: Composer) -> Expr:
    function = c.pick([asin, acos, atan, atan, log, sqrt, tan])
    inner = c.product(1, 2) * c.pick([saturation, difference, angles, root])(c)
    if function in (log, sqrt):
        return function(c.scaled(inner) + c.group())
    reach = float(np.abs(c.values(inner)).max()) / (3 if function is atan else 0.95)
    return function(inner if 0.5 < reach < 1 else c.decimal(0.7 / reach, 1 / reach) * inner)


def real_powers(c: Composer) -> Expr:
    def exponent() -> Expr:
        return c.sign() * c.pick([c.decimal(0.2, 2.5), Rational(1, 3), Rational(3, 4)])

    law = sympy.Mul(*(c.quantity() ** exponent() for _ in range(c.pick([1, 2, 3]))))
    return c.pick([c.total([law, sympy.S.One]), law * (1 + c.group()) ** exponent(), law])


SHORT_MOTIFS = [saturation, difference, root, exponential, exp_minus_one, logarithm, angles]


def _times_amplitude(motif: Recipe) -> Recipe:
    return lambda c: c.amplitude() * motif(c)


def _any_short(c: Composer) -> Expr:
    return c.amplitude() * c.pick(SHORT_MOTIFS)(c)


KINDS: dict[str, Recipe] = {
    "product": lambda c: c.amplitude() * c.product(2, 3, 4, 5),
    "real-powers": real_powers,
    "sum": lambda c: c.amplitude() * c.total([c.product(1, 2, 3) for _ in range(c.pick([2, 3]))]),
    "long-sum": lambda c: c.total([c.product(1, 2, reuse=0.5) for _ in range(c.pick([4, 5, 6]))]),
    "polynomial": polynomial,
    "rational": rational,
    "saturation": _times_amplitude(saturation),
    "difference": _times_amplitude(difference),
    "distance": _times_amplitude(distance),
    "root": _times_amplitude(root),
    "exponential": _times_amplitude(exponential),
    "exp-minus-one": _times_amplitude(exp_minus_one),
    "logarithm": _times_amplitude(logarithm),
    "angles": _times_amplitude(angles),
    "oscillation": _times_amplitude(oscillation),
    "peak": _times_amplitude(peak),
    "threshold": _times_amplitude(threshold),
    "repeated": _times_amplitude(repeated),
    "inverse": inverse,
    "two-factors": lambda c: _any_short(c) * c.pick(SHORT_MOTIFS)(c),
    "motif-in-sum": lambda c: c.total([_any_short(c), c.product(1, 2, reuse=0.6)]),
    "decades": lambda c: c.amplitude() * c.pick([saturation, logarithm, root, rational])(c),
    "unused": _any_short,
}
