"""The rows to be fitted, and what is known about them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from snip_jax.tables.selection import is_error_bars
from snip_jax.units import unit_in_header

# Sorting a larger table would take a share of the search's time.
_SORTED_CELLS = 200_000


@dataclass(frozen=True)
class Observations:
    """Finite numbers. `columns` is None for a table without headers.

    `units` maps a column's or the target's name to its unit, or to None for an unknown one. It
    overrides the unit in a header.
    """

    X: Float[np.ndarray, "rows columns"]
    y: Float[np.ndarray, " rows"]
    columns: tuple[str, ...] | None
    target: str
    sample_weight: ArrayLike | None = None
    y_err: ArrayLike | None = None
    units: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        """The headers, or else x0, x1, ..."""
        return self.columns or tuple(f"x{j}" for j in range(self.X.shape[1]))

    def unit(self, name: str) -> str | None:
        """The unit of a column or of the target."""
        if name in self.units:
            return self.units[name]
        # `[S]` is a concentration, and not something in siemens.
        return None if re.fullmatch(r"\s*\[[^\[\]]*\]\s*", name) else unit_in_header(name)

    def without_error_bars(self, announce: Callable[[str], object]) -> Observations:
        """With zeros, which the search leaves unused, in any column of the target's error bars."""
        X = self.X
        for j, name in enumerate(self.columns or ()):
            if is_error_bars(name, self.target) and (X[:, j] >= 0).all():
                announce(
                    f"Left out the column {name!r}: it looks like error bars. "
                    "Pass it as y_err, or rename it to make it an input."
                )
                X = np.where(np.arange(X.shape[1]) == j, 0.0, X)
        return replace(self, X=X)


class Rows(NamedTuple):
    """What the search is given. `weights` multiply the residuals."""

    X: Float[np.ndarray, "rows columns"]
    y: Float[np.ndarray, " rows"]
    weights: Float[np.ndarray, " rows"]


def distinct_rows(rows: Rows) -> Rows:
    """The rows that have a weight, sorted, with each set of copies as one heavier row.

    So neither the order of the rows matters, nor whether a weight is written out as copies; and a
    table that was pasted twice is no better evidence. But where equal inputs have unequal targets,
    the rows are true replicates, and those that agree by chance all count.
    """
    if not rows.weights.all():
        rows = Rows(*(each[rows.weights > 0] for each in rows))
        if len(rows.y) < 2:
            raise ValueError("Only one row has a weight above zero. A fit needs at least two.")
    if rows.X.size > _SORTED_CELLS:
        return rows
    order = np.lexsort([rows.weights, rows.y, *rows.X.T])
    X, y, weights = (each[order] for each in rows)
    repeats = (X[1:] == X[:-1]).all(axis=1)
    if repeats.all() or (y[1:] != y[:-1])[repeats].any():
        return Rows(X, y, weights)
    firsts = np.flatnonzero([True, *~repeats])
    return Rows(X[firsts], y[firsts], np.hypot.reduceat(weights, firsts))
