"""Standard errors and 95% intervals of a formula's constants, by weighted least squares."""

from __future__ import annotations

import math

import numpy as np
from jaxtyping import Float
from scipy.special import stdtrit

from snip_jax.formula.evaluator import forward
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula
from snip_jax.search.fitting import Sample, fit_sample, linearise, make_workspace

CONFIDENCE = 0.95
# A direction in which the fit changes by less than this is one that the rows do not determine.
_FLAT = 1e-13
_PROFILE_STEPS = 12
_PROFILE_TOLERANCE = 0.01


def intervals(
    formula: Formula, sample: Sample, noise: float, freedom: float, best: Formula | None
) -> Float[np.ndarray, "free 3"]:
    """Each constant's standard error, and the two ends of its interval.

    `noise` is the size of the weighted residuals, known with `freedom` degrees of freedom. Given
    `best`, the formula at its least squares, the ends are profiled; else they are symmetric.
    """
    values = formula.constants
    if not (len(values) and noise < math.inf):
        return np.tile([np.inf, -np.inf, np.inf], (len(values), 1))
    errors = _standard_errors(formula, sample, noise)
    critical = float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
    limits = np.stack([errors, values - critical * errors, values + critical * errors], axis=1)
    for index in np.flatnonzero(np.isfinite(errors) & (errors > 0)).tolist():
        if best is not None:
            reach, rise = critical * errors[index], (critical * noise) ** 2
            ends = [_profile_limit(best, sample, index, side * reach, rise) for side in (-1, 1)]
            limits[index, 1:] = sorted([*ends, values[index]])[::2]
    return limits


def largest_leverage(formula: Formula, sample: Sample) -> float:
    """The largest share that any row has in its own fitted value: 1 if constants serve it alone."""
    basis = np.linalg.qr(_jacobian(formula, sample)[0])[0]
    return float(np.square(basis).sum(axis=1).max())


def _jacobian(
    formula: Formula, sample: Sample
) -> tuple[Float[np.ndarray, "rows free"], Float[np.ndarray, " free"]]:
    """The weighted Jacobian with each column scaled to 1, and the columns' sizes."""
    count = len(formula.constants)
    nodes, work = formula.nodes.copy(), make_workspace(len(formula), count, len(sample.y))
    forward(nodes, sample.columns, work.tape)
    # Between the target's scale and 1, neither a coefficient's slope nor a rate's overflows.
    scale = math.sqrt(sample.weights.max())
    linearise(nodes, sample._replace(weights=sample.weights / scale), work, False)
    jacobian = work.jacobian[:count].T
    sizes = np.abs(jacobian).max(axis=0)
    sizes[sizes == 0] = 1.0
    return jacobian / sizes, sizes * scale


def _standard_errors(formula: Formula, sample: Sample, noise: float) -> Float[np.ndarray, " free"]:
    """For weighted residuals of size `noise`. Infinite for a constant that is not determined."""
    jacobian, sizes = _jacobian(formula, sample)
    # The triangle has the Jacobian's singular values, without squaring its condition number.
    _, singular, directions = np.linalg.svd(np.linalg.qr(jacobian, mode="r"))
    singular = np.pad(singular, (0, len(sizes) - len(singular)))
    flat = singular <= _FLAT * singular[0]
    errors = noise * np.linalg.norm(directions[~flat] / singular[~flat, None], axis=0) / sizes
    undetermined = (np.abs(directions[flat]) > 1e-6).any(axis=0) | np.isnan(errors)
    return np.where(undetermined, np.inf, errors)


def _profile_limit(best: Formula, sample: Sample, index: int, reach: float, rise: float) -> float:
    """The value of one constant at which the sum of squares has risen by `rise`.

    The other constants are refitted on the way. `reach` is the signed distance that a linear
    model would need. Unlike that distance, the limit follows a curved valley, such as the one
    between an exponential's rate and its prefactor.
    """
    place = np.flatnonzero(best.nodes["free"])[index]
    name = best.nodes["variable"][place]
    # A template's name may stand in several places.
    twins = (best.nodes["op"] == Op.CONSTANT) & (best.nodes["variable"] == name) if name else place
    centre, rows = best.nodes["value"][place], len(sample.y)
    floor = fit_sample(best, sample, steps=0)[1]
    # Distances in units of `reach`, each with the root of its share of `rise`.
    inner, outer, start, distance = (0.0, 0.0), None, best, 1.0
    for _ in range(_PROFILE_STEPS):
        nodes = start.nodes.copy()
        nodes["value"][twins], nodes["free"][place] = centre + distance * reach, False
        trial, loss = fit_sample(Formula(nodes), sample, steps=40, tolerance=1e-4)
        share = math.sqrt(max(loss - floor, 0.0) * rows / rise)
        if abs(share - 1) < _PROFILE_TOLERANCE:
            return float(centre + distance * reach)
        if share < 1:
            inner, start = (distance, share), trial
        else:
            outer = distance, share
        if outer is None:
            distance *= min(1.2 / max(share, 1e-9), 4.0)
        else:
            # Interpolation, kept off the ends, where a wall or a failed fit would pin it.
            part = (1 - inner[1]) / (outer[1] - inner[1])
            distance = inner[0] + min(max(part, 0.25), 0.9) * (outer[0] - inner[0])
    return float(centre + outer[0] * reach) if outer else math.copysign(math.inf, reach)
