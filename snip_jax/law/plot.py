"""A picture of a fit: the formula against the data, its residuals, and the front."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from snip_jax.formula.evaluator import evaluate
from snip_jax.law.fitted import Law
from snip_jax.law.report import verdict_line
from snip_jax.units import unit_in_header

# More points than this only overprint.
MAX_POINTS = 3000
CURVE_POINTS = 400
EXACT = 1e-16
# Positive values get a logarithmic axis if the largest is this many times the lower quartile.
_WIDE = 30
# Headers are the user's text, in which a dollar sign is not the start of mathematics.
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def plot_fit(
    law: Law,
    X: Float[np.ndarray, "rows columns"],
    y: Float[np.ndarray, " rows"],
    errors: Float[np.ndarray, " rows"] | None = None,
    make_figure: Callable[..., Figure] = Figure,
) -> Figure:
    """Draw the chosen formula beside some rows, with their error bars."""
    rows = slice(None, None, -(-len(y) // MAX_POINTS))
    X, y, errors = X[rows], y[rows], None if errors is None else errors[rows]
    formula = law.equation.formula
    predicted = evaluate(formula, X)
    figure = make_figure(figsize=(13, 4.6), dpi=130, layout="constrained")
    fit, residuals, front = figure.subplots(1, 3)
    title = textwrap.fill(f"{law.target} = {law.rounded()}", 130)
    figure.suptitle(f"{title}\n{verdict_line(law)}", **_PLAIN)

    target = _label(law, law.target)
    if len(formula.variables) == 1 or (X.shape[1] == 1 and not formula.variables):
        column = max(formula.variables, default=0)
        x, label = X[:, column], _label(law, law.columns[column])
        grid = np.zeros((CURVE_POINTS, X.shape[1]))
        space = np.geomspace if _scale(x) == "log" else np.linspace
        grid[:, column] = space(x.min(), x.max(), CURVE_POINTS)
        curve = grid[:, column], evaluate(formula, grid)
    else:
        x, label = predicted, f"predicted {target}"
        curve = np.sort(predicted), np.sort(predicted)
    fit.errorbar(x, y, errors, fmt=".", elinewidth=0.8, label="data")
    fit.plot(*curve, label="formula")
    fit.set(xscale=_scale(x), yscale=_scale(y))
    fit.legend()
    _name_axes(fit, label, target)

    if errors is not None:
        misses, kind = (y - predicted) / errors, "residual / error bar"
    elif _scale(y) == "log" and (predicted > 0).all():
        misses, kind = 100 * (y / predicted - 1), "residual, % of the formula"
    else:
        misses, kind = y - predicted, "residual"
    residuals.plot(x, misses, ".")
    residuals.axhline(0, color="C1")
    residuals.set(xscale=_scale(x))
    _name_axes(residuals, label, kind)
    _draw_front(front, law)
    return figure


def _draw_front(axes: Axes, law: Law) -> None:
    sizes = np.array([row.complexity for row in law.front])
    unexplained = np.maximum([1 - row.r2 for row in law.front], EXACT)
    axes.step(sizes, unexplained, ".-", where="post")
    axes.plot(sizes[law.chosen], unexplained[law.chosen], "o", label="chosen")
    if rivals := list(law.rivals):
        axes.plot(sizes[rivals], unexplained[rivals], "o", fillstyle="none", label="not ruled out")
    axes.set(xlabel="size", ylabel="1 − R²", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="lower left")


def _label(law: Law, name: str) -> str:
    unit = law.units.get(name)
    return f"{name} [{unit}]" if unit and unit_in_header(name) is None else name


def _name_axes(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(x, **_PLAIN)
    axes.set_ylabel(y, **_PLAIN)


def _scale(values: np.ndarray) -> str:
    is_wide = values.min() > 0 and values.max() > _WIDE * np.quantile(values, 0.25)
    return "log" if is_wide else "linear"
