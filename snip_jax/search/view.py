"""A user's table as a model should see it, and the model's formulas in the user's terms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, variable
from snip_jax.search.screening import relevance

# Enough rows to tell a column that explains 1% of y from one that explains nothing.
SCREENING_ROWS = 2000


class _Line(NamedTuple):
    """`offset + slope * x`, kept apart so that it can take in the constants around it."""

    column: int
    slope: float
    offset: float


@dataclass(frozen=True)
class View:
    """Some of a table's columns, standardised if there are `means` and `deviations`."""

    columns: Int[np.ndarray, " seen"]
    means: Float[np.ndarray, " seen"] | None = None
    deviations: Float[np.ndarray, " seen"] | None = None

    def inputs(self, X: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows seen"]:
        """The inputs that the model sees."""
        chosen = X[:, self.columns]
        return chosen if self.means is None else (chosen - self.means) / self.deviations

    def restore(self, formula: Formula) -> Formula:
        """A formula of `inputs(X)` as the same function of X."""
        if self.means is None or self.deviations is None:
            return formula.on_columns(self.columns)
        slopes, offsets = 1 / self.deviations, -self.means / self.deviations

        def visit(node: Any, operands: list[Formula | _Line]) -> Formula | _Line:
            match Op(node["op"]), operands:
                case Op.VARIABLE, _:
                    seen = node["variable"]
                    return _Line(self.columns[seen], slopes[seen], offsets[seen])
                case Op.CONSTANT, _:
                    return constant(node["value"], node["free"])
                case Op.MUL, [Formula(op=Op.CONSTANT) as scale, _Line(column, slope, offset)]:
                    value = scale.nodes["value"][0]
                    return _Line(column, value * slope, value * offset)
                case Op.ADD, [Formula(op=Op.CONSTANT) as shift, _Line(column, slope, offset)]:
                    return _Line(column, slope, offset + shift.nodes["value"][0])
            return apply(Op(node["op"]), *map(_as_formula, operands))

        return _as_formula(formula.fold(visit))


def _as_formula(part: Formula | _Line) -> Formula:
    if isinstance(part, Formula):
        return part
    sloped = apply(Op.MUL, constant(part.slope), variable(part.column))
    return apply(Op.ADD, constant(part.offset), sloped)


def make_view(
    X: Float[np.ndarray, "rows columns"],
    y: Float[np.ndarray, " rows"],
    max_columns: int,
    standardised: bool,
) -> View:
    """The most relevant columns that a model has room for, in the table's order."""
    columns = np.arange(X.shape[1])
    if len(columns) > max_columns:
        rows = np.random.default_rng(0).permutation(len(y))[:SCREENING_ROWS]
        ranking = np.argsort(-relevance(X[rows], y[rows]), kind="stable")
        columns = np.sort(ranking[:max_columns])
    if not standardised:
        return View(columns)
    sizes = np.abs(X[:, columns]).max(axis=0) + np.finfo(float).tiny
    scaled = X[:, columns] / sizes  # So that no square overflows.
    deviations = scaled.std(axis=0) * sizes
    return View(columns, scaled.mean(axis=0) * sizes, np.where(deviations > 0, deviations, 1.0))
