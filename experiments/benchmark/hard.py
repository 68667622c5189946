"""Hard problems, for the network's ablation: laws whose motifs are nested, repeated or combined.

No problem is chosen by how any method fares on it.
"""

import numpy as np
import sympy
from sympy import Expr, Rational, asin, atan, cos, exp, log, sin, sqrt, tanh

from experiments.benchmark import fresh
from experiments.benchmark.composer import Composer, Recipe

HALF = Rational(1, 2)


def _short(c: Composer) -> Expr:
    return c.pick(fresh.SHORT_MOTIFS)(c)


def _any(c: Composer) -> Expr:
    others = [fresh.peak, fresh.threshold, fresh.oscillation, fresh.distance]
    return c.pick(fresh.SHORT_MOTIFS + others)(c)


def _bend(c: Composer, u: Expr) -> Expr:
    """A smooth function of something near 1."""
    even = [log(1 + u**2), sqrt(1 + u**2), 1 / (1 + u**2)]
    return c.pick([exp(-u), exp(u), sin(u), cos(u), tanh(u), atan(u), *even])


def _compound(c: Composer) -> Expr:
    """A dimensionless group that is more than a product."""
    kind = c.pick(["difference", "difference", "sum", "motif"])
    if kind == "difference":
        return c.scaled(np.subtract(*c.pair()) * c.product(0, 1, 1, 2))
    return c.scaled(c.group() + c.group() if kind == "sum" else c.product(1) * _short(c))


def _nested(c: Composer) -> Expr:
    return c.amplitude() * _bend(c, _compound(c))


def _nested_below(c: Composer) -> Expr:
    return c.amplitude() / (c.pick([1, 1, c.group()]) + exp(c.sign() * _compound(c)))


def _wave(c: Composer) -> Expr:
    phase = c.pick([c.product(2, 3, reuse=0), c.quantity() ** 2, _compound(c)])
    wave = c.pick([sin, cos])(c.scaled(phase, 2, 6)) ** c.pick([1, 1, 2])
    return c.amplitude() * c.pick([wave, wave, 1 + c.group() * wave])


def _one_argument(c: Composer) -> Expr:
    u = c.pick([c.group(), _compound(c)])
    first, second = _bend(c, u), _bend(c, u) * c.pick([1, u])
    return c.amplitude() * c.pick([first - second, first + second, first * second])


def _separations(c: Composer) -> Expr:
    span = c.span()
    squares = [(c.column(span) - c.column(span)) ** 2 for _ in range(c.pick([2, 3]))]
    r = sqrt(sum(squares))
    return c.product(0, 1) * c.pick([r, 1 / r, exp(-c.scaled(r)), exp(-c.scaled(r**2))])


def _resonance(c: Composer) -> Expr:
    a, b = c.pair()
    detuning = c.pick([a - b, a**2 - b**2, a / b - b / a]) ** 2
    typical = float(np.median(c.values(detuning)))
    width = c.scaled(c.product(1, 2, reuse=0.4) ** 2, typical / 3, typical * 2)
    return c.amplitude() * (detuning + width) ** c.pick([-1, -HALF])


def _competition(c: Composer) -> Expr:
    u, v, w = c.group(), c.group(), c.group()
    below = c.pick([1 + u + v, 1 + u + u * v, u + 1 / v + w, (1 + u) * (1 + v), 1 + u * (1 + v)])
    return c.amplitude() * c.pick([u, u - w, u * v]) / below ** c.pick([1, 1, 2])


def _quotient(c: Composer) -> Expr:
    above = c.total([c.product(1, 2, reuse=0.4), c.product(0, 1) * _short(c)])
    return above / (1 + c.scaled(c.pick([_short(c) ** 2, c.product(1, 2, reuse=0.6)])))


def _weighted_mean(c: Composer) -> Expr:
    (a, b), (p, q) = c.pair(), c.pair()
    weight = c.pick([1, c.group(), exp(-c.group())])
    return (a * p + c.sign() * weight * b * q) / (p + weight * q)


def _rate_of_change(c: Composer) -> Expr:
    x, y = c.coordinate(), c.coordinate()
    z = c.pick([x, y, c.coordinate()])
    terms = [x, y, x * y, x * z, x**2 * y, x**3, sin(x), sin(x - y), y / (1 + x**2), x * cos(z)]
    terms += [tanh(x + y), x**2 / (1 + z**2), y * exp(-(x**2))]
    chosen = c.rng.choice(len(terms), c.pick([3, 3, 4]), replace=False)
    return c.total([c.pick([1, c.decimal(0.2, 4)]) * terms[index] for index in chosen])


def _curve(c: Composer) -> Expr:
    x = c.quantity()
    first, second = (_bend(c, c.scaled(x ** c.pick([1, 1, 1, 2, -1, HALF]), 0.7, 3)) for _ in "ab")
    return c.pick([first * second, c.total([first, second]), c.total([first * x, second])])


def _density(c: Composer) -> Expr:
    x, scale = c.pair()
    u = c.pick([x / scale, c.scaled((x - scale) / c.quantity(reuse=0)), log(x / scale)])
    tail = c.pick(
        [exp(-(u**2) / 2), exp(-u - exp(-u)), (1 + u**2) ** -2, exp(u) / (1 + exp(u)) ** 2]
    )
    return tail * c.pick([1 / scale, 1 / x, x / scale**2])


def _geometry(c: Composer) -> Expr:
    (a, b), angle = c.pair(), c.angle()
    turned = angle - c.pick([0, c.angle()])
    return c.product(0, 1) * c.pick(
        [
            (a**2 + b**2 + c.sign() * a * b * cos(turned)) ** c.pick([HALF, -HALF, -3 * HALF]),
            a * cos(turned) + c.sign() * b * sin(turned),
            sqrt((a * cos(turned)) ** 2 + (b * sin(turned)) ** 2),
            a * sin(turned) / (a + b + b * cos(turned)),
        ]
    )


def _root_in_sum(c: Composer) -> Expr:
    u = c.group()
    inner = sqrt(c.pick([1, u**2, (1 + u) ** 2]) + c.group())
    return c.amplitude() * c.pick([inner - u, 1 / (u + inner), log(u + inner), 1 - 1 / inner])


def _function_around(c: Composer) -> Expr:
    inner = c.scaled(_any(c) * c.product(1, 2))
    function = c.pick([atan(inner), asin(inner / (1 + inner**2)), log(1 + inner**2), tanh(inner)])
    return c.amplitude() * function


def _relaxation(c: Composer) -> Expr:
    a, b = c.pair()
    decay = exp(-c.scaled(c.product(2, 3, reuse=0)))
    return c.pick([a + (b - a) * decay, a * b / (b + (a - b) * decay), a * decay - b * decay**2])


def _motifs_in_sum(c: Composer) -> Expr:
    return c.total([c.product(0, 1, 2, reuse=0.4) * _any(c) for _ in range(2)])


KINDS: dict[str, Recipe] = {
    "nested": _nested,
    "nested-below": _nested_below,
    "wave": _wave,
    "one-argument": _one_argument,
    "separations": _separations,
    "resonance": _resonance,
    "competition": _competition,
    "quotient": _quotient,
    "weighted-mean": _weighted_mean,
    "rate-of-change": _rate_of_change,
    "curve": _curve,
    "density": _density,
    "geometry": _geometry,
    "root-in-sum": _root_in_sum,
    "function-around": _function_around,
    "relaxation": _relaxation,
    "motifs-in-sum": _motifs_in_sum,
    "two-motifs": lambda c: c.amplitude() * _any(c) * _any(c),
    "three-motifs": lambda c: sympy.Mul(*(_short(c) for _ in range(3))),
    "repeated-factor": lambda c: c.amplitude() * fresh.repeated(c) * _short(c),
}
