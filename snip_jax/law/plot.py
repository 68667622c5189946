"""A picture of a fit: the formula against the data, its residuals, and the front."""

from __future__ import annotations

import textwrap
from pathlib import Path

import numpy as np
from jaxtyping import Float
from matplotlib import rc_context
from matplotlib.figure import Figure

from snip_jax.formula.evaluator import evaluate
from snip_jax.law.fitted import Law

# More points than this only overprint.
MAX_POINTS = 3000
CURVE_POINTS = 400
EXACT = 1e-16


def plot_fit(
    law: Law, X: Float[np.ndarray, "rows columns"], y: Float[np.ndarray, " rows"], path: Path
) -> None:
    """Draw the law beside the rows that it was fitted to, in the format that the suffix names."""
    step = -(-len(y) // MAX_POINTS)
    X, y, formula = X[::step], y[::step], law.equation.formula
    predicted = evaluate(formula, X)
    # Headers are the user's text, in which a dollar sign is not the start of mathematics.
    with rc_context({"text.parse_math": False, "axes.formatter.use_mathtext": False}):
        figure = Figure(figsize=(13, 4.4), layout="constrained")
        fit, residuals, front = figure.subplots(1, 3)
        figure.suptitle(textwrap.fill(f"{law.target} = {law.rounded()}", 130))
        if len(formula.variables) == 1:
            (column,) = formula.variables
            x, label = X[:, column], law.columns[column]
            grid = np.linspace(X.min(axis=0), X.max(axis=0), CURVE_POINTS)
            curve = grid[:, column], evaluate(formula, grid)
        else:
            x, label = predicted, f"predicted {law.target}"
            curve = np.sort(predicted), np.sort(predicted)
        fit.plot(x, y, ".")
        fit.plot(*curve)
        fit.set(xlabel=label, ylabel=law.target)
        residuals.plot(x, y - predicted, ".")
        residuals.axhline(0, color="C1")
        residuals.set(xlabel=label, ylabel="residual")
        sizes = [row.complexity for row in law.front]
        errors = np.log10([max(1 - row.r2, EXACT) for row in law.front])
        front.step(sizes, errors, ".-", where="post")
        front.plot(sizes[law.chosen], errors[law.chosen], "o", label="chosen")
        front.set(xlabel="size", ylabel="log₁₀(1 − R²)")
        front.legend()
        figure.savefig(path, dpi=130)
