"""The last word on a formula's constants: SciPy's BFGS, with the evaluator's exact gradient."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import minimize

from snip_jax.formula.tree import Formula, Nodes
from snip_jax.kernels import kernel
from snip_jax.search.fitting import (
    SCALES,
    Sample,
    Workspace,
    dot,
    linearise,
    make_sample,
    make_workspace,
    measure,
)


@kernel
def _loss_and_gradient(
    nodes: Nodes, sample: Sample, work: Workspace, gradient: np.ndarray
) -> float:
    loss = measure(nodes, sample, work)
    for index in range(linearise(nodes, sample, work, False)):
        gradient[index] = -2.0 * dot(work.jacobian[index], work.residual) / len(sample.y)
    return loss


def polish(
    formula: Formula,
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    iterations: int = 200,
) -> Formula:
    """The formula with its constants refined from where they stand. It never fits worse."""
    start = formula.constants
    sample = make_sample(X, y, weights)
    work = make_workspace(len(formula), len(start), len(y))
    gradient = np.empty(len(start))
    first = _loss_and_gradient(formula.nodes.copy(), sample, work, gradient)
    if not (len(start) and 0 < first < math.inf):
        return formula

    with np.errstate(all="ignore"):
        # In these units the loss starts at 1, with a curvature of 1 along each constant.
        units = np.sqrt(0.5 * first * len(y) / work.vectors[SCALES, : len(start)])
        units[~np.isfinite(units)] = 0.0

        def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            moved = formula.with_constants(start + step * units)
            loss = _loss_and_gradient(moved.nodes, sample, work, gradient) / first
            if not loss < 1e30:  # outside the domain: a wall, from which the line search backs off
                return 1e30, np.zeros(len(start))
            return loss, gradient * units / first

        options = {"maxiter": iterations, "gtol": 1e-6}
        result = minimize(objective, np.zeros(len(start)), jac=True, method="BFGS", options=options)
    return formula.with_constants(start + result.x * units) if result.fun < 1 else formula
