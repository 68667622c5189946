"""Starts for a product of linear forms, such as `(x0 - 2*x1 + 1)*(x2 + 3)*(x1 - x3)`.

Where the forms change sign, no one of them explains anything without the others, so edits find no
way in. With the others held still each form is a linear regression, and they are fitted in turn.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial, reduce

import numpy as np
from jaxtyping import Float, Int

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, variable
from snip_jax.search.fitting import Sample

_MOST_FORMS = 6
_STARTS, _SWEEPS = 12, 24
_DENSE_SWEEPS = 14  # after these, weights that the rows hardly support are driven to zero
_RIDGE = 1e-9
# Seeds keep this many weights. The edits that follow need room for more.
_WEIGHTS = (7, 12, 18)
_LEAST_SHARE = 1e-4  # of the largest weight in a form
_STEEP = 1.5  # e-folds in a deviation of a column


def _alternate(
    design: Float[np.ndarray, "rows terms"],
    weights: Float[np.ndarray, " rows"],
    target: Float[np.ndarray, " rows"],
    forms: Float[np.ndarray, "starts forms terms"],
) -> Float[np.ndarray, " starts"]:
    """Fit `weights` times each start's forms to the target, in place. Returns their losses."""
    diagonal = np.arange(design.shape[1])
    values, losses = forms @ design.T, np.ones(len(forms))
    for sweep in range(_SWEEPS):
        for index in range(forms.shape[1]):
            others = np.delete(values, index, axis=1).prod(axis=1) * weights
            scaled = design.T * others[:, None]
            normal = scaled @ scaled.swapaxes(1, 2)
            ridge = _RIDGE * normal[:, diagonal, diagonal] + 1e-300
            if sweep >= _DENSE_SWEEPS:
                ridge += losses[:, None] / (forms[:, index] ** 2 + 1e-30)
            normal[:, diagonal, diagonal] += ridge
            forms[:, index] = np.linalg.solve(normal, (scaled @ target)[..., None])[..., 0]
            values[:, index] = forms[:, index] @ design.T
            losses = np.mean((target - others * values[:, index]) ** 2, axis=1)
    return np.nan_to_num(losses, nan=np.inf)


def _form(weights: np.ndarray, terms: list[Formula]) -> Formula:
    parts = (apply(Op.MUL, constant(weights[j]), terms[j]) for j in np.flatnonzero(weights))
    return reduce(partial(apply, Op.ADD), parts)


def _rates(design: np.ndarray, y: np.ndarray, count: int) -> Float[np.ndarray, " terms"]:
    """The slopes of log|y| on its largest rows that are too steep for a product of a few forms."""
    rows = np.argsort(np.abs(y))[-count:]
    rates = np.linalg.lstsq(design[rows], np.log(np.abs(y[rows]) + 1e-300))[0]
    return np.where(np.abs(rates) * design[rows].std(axis=0) > _STEEP, rates, 0.0)


def _best_forms(
    design: np.ndarray, sample: Sample, rates: np.ndarray, count: int, rng: np.random.Generator
) -> Float[np.ndarray, "count terms"]:
    forms = rng.normal(size=(_STARTS, count, design.shape[1]))
    forms[::2] **= 3  # a few large weights, as most forms have
    # Far rows would otherwise drown the rest, as the product grows with the distance.
    even = np.linalg.norm(design, axis=1) ** -count
    weights = sample.weights if rates.any() else even / np.abs(even * sample.y).mean()
    losses = _alternate(design, weights * np.exp(design @ rates), weights * sample.y, forms)
    return forms[losses.argmin()]


def build_products(
    sample: Sample, columns: Int[np.ndarray, " columns"], rng: np.random.Generator
) -> list[Formula]:
    """The best product of each number of forms, times any steep exponential, at a few lengths."""
    design = np.c_[np.ones(len(sample.y)), sample.columns.values[columns].T]
    sizes = np.abs(design).mean(axis=0) + 1e-300
    design /= sizes
    terms = [constant(1.0, free=False), *map(variable, columns.tolist())]
    products = []
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        rates = _rates(design, sample.y, int(len(design) * rng.uniform(0.1, 0.4)))
        envelope = [apply(Op.EXP, _form(rates / sizes, terms))] if rates.any() else []
        for count in range(2, _MOST_FORMS + 1):
            best = _best_forms(design, sample, rates, count, rng)
            shares = np.abs(best) / np.abs(best).max(axis=1, keepdims=True)
            if not np.isfinite([shares, best / sizes]).all():
                continue
            ranked = np.sort(shares, axis=None)[::-1]
            for cut in sorted({max(ranked[:kept][-1], _LEAST_SHARE) for kept in _WEIGHTS}):
                forms = [_form(row, terms) for row in (shares >= cut) * best / sizes]
                products.append(reduce(partial(apply, Op.MUL), envelope + forms))
    return products
