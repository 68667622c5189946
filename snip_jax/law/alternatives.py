"""Plain curves of one column, to try against a chosen formula.

The front has one formula of each size, so it cannot show that a few noisy rows suit a power law
as well as they suit an exponential.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula
from snip_jax.law.residuals import CURVE_EXTRA, is_rival
from snip_jax.search.fitting import fit_sample, make_sample

MAX_ALTERNATIVES = 3
# Each decimal is fitted. It starts near the target's size y, the column's size x, or k = 1/x.
CURVES = (
    *("{y}*x0", "{y}*x0**2", "{y}*sqrt(x0)", "{y}/x0"),
    *("{y}*x0 + {y}", "{y}*x0**2 + {y}", "{y}*sqrt(x0) + {y}", "{y}/x0 + {y}", "{y}*log(x0) + {y}"),
    *("{y}*x0**{power}", "{y}*exp({k}*x0)", "{y}*exp({x}/x0)", "{y}/(x0 + {x})"),
    *("{y}*x0/(x0 + {x})", "{y}*(1 - exp({k}*x0))", "{y}*tanh({k}*x0)", "{y}*x0**2 + {y}*x0"),
    *("{y}*x0**2 + {y}*x0 + {y}", "{y}*x0**{power} + {y}", "{y}*exp({k}*x0) + {y}"),
    *("{y}/(x0 + {x}) + {y}", "{y}/(1 + 2.0*exp({k}*x0))", "{y}*(x0 + {x})**{power}"),
)
# Two curves that differ by less than this share of the residuals are one, written in two ways.
_SAME = 0.02


def find_alternatives(
    chosen: Formula, known: Sequence[Formula], X: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> list[Formula]:
    """The plainest and best curves that the rows leave open, other than the `known` formulas."""
    (column,) = chosen.variables
    x, predicted = X[:, [column]], evaluate(chosen, X)
    sample = make_sample(x, y, weights)
    misfit = float(np.sum(np.square(weights * (y - predicted))))
    fits = []
    for curve in CURVES:
        starts = _starts(curve, float(np.abs(x).mean()), float(np.abs(y).mean()))
        if len(starts[0].constants) <= len(chosen.constants) + CURVE_EXTRA:
            tries = (fit_sample(start, sample, steps=50) for start in starts)
            fits.append(min(tries, key=lambda fit: fit[1]))
    found, seen = [], [evaluate(each, X) for each in known]
    for formula, loss in sorted(fits, key=lambda fit: (len(fit[0].constants), fit[1])):
        spare, other_spare = (len(y) - len(each.constants) for each in (chosen, formula))
        if not is_rival(misfit, spare, loss * len(y), other_spare, CURVE_EXTRA):
            continue
        values = evaluate(formula, x)
        if all(np.sum(np.square(weights * (values - each))) > _SAME**2 * misfit for each in seen):
            found.append(formula.on_columns([column]))
            seen.append(values)
    return found[:MAX_ALTERNATIVES]


def _starts(curve: str, x: float, y: float) -> list[Formula]:
    x, y = np.clip([x, y], 1e-150, 1e150).tolist()
    texts = dict.fromkeys(
        curve.format(y=y, x=sign * x * size, k=sign * size / x, power=sign * size)
        for sign, size in product((1, -1), (0.4, 2.0))
    )
    return [parse(text) for text in texts]
