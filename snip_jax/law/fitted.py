"""A fitted law: its front of formulas, the columns that they read, and their exports."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float
from sympy import Expr, Symbol, sympify
from sympy import evaluate as evaluating

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.symbolic import to_sympy
from snip_jax.law.equation import FULL_DIGITS, Equation, Verdict, given_as_columns
from snip_jax.law.printing import as_latex, as_text, constants_first, with_decimals
from snip_jax.law.residuals import CURVE_EXTRA, is_rival
from snip_jax.tables.naming import parsable, symbol_names

# A formula with more nodes than this beyond the answer is no alternative, however well it fits.
LONGEST_RIVAL = 6
RIVAL_KEYS = ("formula", "complexity", "loss", "r2", "row")


@dataclass(frozen=True)
class Law:
    """What a search found. It needs no weights, and nothing of the search, to be used.

    Methods that take `index` apply to that row of the front, and by default to the chosen one.
    With `free`, a formula has the names of its fitted constants in place of their values.

    Attributes:
        front: The most accurate formula of each size, smallest first.
        chosen: The index in `front` of the answer.
        columns: The inputs' headers, or x0, x1, ... for a table that had none.
        named: Whether the table had headers.
        rows: How many rows were fitted.
        outliers: How many of them a robust loss set aside.
        ranges: The least and greatest fitted value of each column that the front reads.
        units: The unit of each input, given constant and target that has a known one.
        given: The template's constants whose values were given.
        alternatives: Curves, not on the front, that the data cannot tell from the search's answer.
    """

    front: tuple[Equation, ...]
    chosen: int
    columns: tuple[str, ...]
    named: bool
    target: str
    rows: int
    outliers: int = 0
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    given: Mapping[str, float] = field(default_factory=dict)
    alternatives: tuple[Equation, ...] = ()

    @property
    def equation(self) -> Equation:
        """The chosen row of the front."""
        return self.front[self.chosen]

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        """The name that each column has in formulas."""
        return symbol_names(self.columns)

    @property
    def rivals(self) -> tuple[int, ...]:
        """The other rows of the front that the data does not rule out."""
        longest = self.equation.complexity + LONGEST_RIVAL
        return tuple(
            index
            for index, row in enumerate(self.front)
            if index != self.chosen and row.complexity <= longest and self._rival(row, 1)
        )

    @property
    def rival_curves(self) -> list[Self]:
        """A law for each of the alternatives that the data does not rule out."""
        curves = (row for row in self.alternatives if self._rival(row, CURVE_EXTRA))
        return [replace(self, front=(row,), chosen=0, alternatives=()) for row in curves]

    def rival_records(self) -> list[dict[str, Any]]:
        """All the rivals as plain data. `row` is None for one that is not on the front."""
        rivals = [(self.choose(index), index) for index in self.rivals]
        return [
            dict(zip(RIVAL_KEYS, (law.text(), e.complexity, e.loss, e.r2, row), strict=True))
            for law, row in [*rivals, *((curve, None) for curve in self.rival_curves)]
            for e in [law.equation]
        ]

    def row(self, index: int | None = None) -> Equation:
        """One row of the front."""
        if index is None:
            return self.equation
        if not (isinstance(index, Integral) and -len(self.front) <= index < len(self.front)):
            raise ValueError(f"The front has rows 0 to {len(self.front) - 1}, and no {index!r}.")
        return self.front[index]

    def choose(self, index: int | None) -> Self:
        """The same law, with another row of the front as its answer."""
        chosen = self.front.index(self.row(index))
        return self if chosen == self.chosen else replace(self, chosen=chosen)

    def sympy(self, index: int | None = None, free: bool = False) -> Expr:
        """With constants at full precision."""
        return self._expression(index, free, str)

    def text(self, index: int | None = None, free: bool = False) -> str:
        """At full precision, for `sympify`: a name that it reserves, like `E`, becomes `E_`."""
        return as_text(self._expression(index, free, parsable), FULL_DIGITS)

    def rounded(self, index: int | None = None, free: bool = False) -> str:
        """For people to read."""
        return as_text(self._shown(index, free), self.row(index).digits)

    def latex(self, index: int | None = None, free: bool = False) -> str:
        """In LaTeX's math mode, with rounded constants."""
        return as_latex(self._shown(index, free), self.row(index).digits)

    def records(self) -> list[dict[str, Any]]:
        """The front as plain data, one record for each row."""
        return [
            {
                "formula": self.text(index),
                "complexity": row.complexity,
                "loss": row.loss,
                "r2": row.r2,
                "chosen": index == self.chosen,
            }
            for index, row in enumerate(self.front)
        ]

    def predict(
        self, X: Float[np.ndarray, "rows columns"], index: int | None = None
    ) -> Float[np.ndarray, " rows"]:
        """The formula's values: NaN where it has none, with a warning that counts them."""
        y = evaluate(self.row(index).formula, X)
        if (undefined := ~np.isfinite(y)).any():
            message = f"The formula has no value on {undefined.sum():,} of {len(y):,} rows."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return np.where(undefined, np.nan, y)

    def extrapolates(self, X: Float[np.ndarray, "rows columns"]) -> Bool[np.ndarray, " rows"]:
        """Which rows lie outside the fitted range of a column that the chosen formula reads."""
        used = list(self.equation.formula.variables)
        low, high = np.reshape([self.ranges[self.columns[j]] for j in used], (-1, 2)).T
        return np.any((X[:, used] < low) | (X[:, used] > high), axis=1)

    def _rival(self, row: Equation, most_extra: int) -> bool:
        chosen = self.equation
        return (
            chosen.verdict is not Verdict.NOTHING
            and (chosen.verdict is not Verdict.EXACT or row.verdict is Verdict.EXACT)
            and is_rival(chosen.misfit, chosen.spare_rows, row.misfit, row.spare_rows, most_extra)
        )

    def _expression(self, index: int | None, free: bool, spell: Callable[[str], str]) -> Expr:
        row = self.row(index)
        columns = [Symbol(spell(name)) for name in [*self.symbols, *self.given]]
        if not free:
            return with_decimals(to_sympy(row.formula, columns))
        formula = given_as_columns(row.formula, self.given, len(self.columns))
        constants = [Symbol(spell(each.name)) for each in row.constants]
        return with_decimals(to_sympy(formula, columns, constants))

    def _shown(self, index: int | None, free: bool) -> Expr:
        """As `sympy`, in reading order. A given constant is not multiplied into its neighbours."""
        if free:
            names = [each.name for each in self.row(index).constants]
            return constants_first(self.sympy(index, free), names)
        if not self.given:
            return self.sympy(index)
        formula = given_as_columns(self.row(index).formula, self.given, len(self.columns))
        expression = to_sympy(formula, list(map(Symbol, [*self.symbols, *self.given])))
        values = {Symbol(name): sympify(value) for name, value in self.given.items()}
        expression = with_decimals(expression)
        with evaluating(False):
            return expression.xreplace(values)
