"""A fitted law: its front of formulas, the names of its columns, and its exports."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from jaxtyping import Float
from sympy.printing.str import StrPrinter

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.symbolic import to_sympy
from snip_jax.formula.tree import Formula
from snip_jax.tables.naming import latex_name, parsable, symbol_names

MIN_DIGITS = 5
FULL_DIGITS = 17
# Rounding for display may move a formula's values by this share of their spread.
ROUNDING_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Equation:
    """One formula of the front. `digits` is how many of each constant are worth showing."""

    formula: Formula
    complexity: int
    loss: float
    r2: float
    digits: int = MIN_DIGITS


@dataclass(frozen=True)
class Law:
    """What a search found. It needs no weights, and nothing of the search, to be used.

    Attributes:
        front: The most accurate formula of each size, smallest first.
        chosen: The index in `front` of the answer.
        columns: The inputs' headers, or x0, x1, ... for a table that had none.
        named: Whether the table had headers.
        rows: How many rows were fitted.
    """

    front: tuple[Equation, ...]
    chosen: int
    columns: tuple[str, ...]
    named: bool
    target: str
    rows: int

    @property
    def equation(self) -> Equation:
        """The chosen row of the front."""
        return self.front[self.chosen]

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        """The name that each column has in formulas."""
        return symbol_names(self.columns)

    def sympy(self, index: int | None = None) -> sympy.Expr:
        """A row of the front, by default the chosen one, with constants at full precision."""
        return to_sympy(self._row(index).formula, list(map(sympy.Symbol, self.symbols)))

    def text(self, index: int | None = None) -> str:
        """At full precision, for `sympify`: a name that it reserves, like `E`, becomes `E_`."""
        symbols = [sympy.Symbol(parsable(name)) for name in self.symbols]
        return _Printer(FULL_DIGITS).doprint(to_sympy(self._row(index).formula, symbols))

    def rounded(self, index: int | None = None) -> str:
        """For people to read."""
        return rounded_text(self._row(index).formula, self.symbols, self._row(index).digits)

    def latex(self, index: int | None = None) -> str:
        """In LaTeX's math mode, with rounded constants."""
        expression, digits = self.sympy(index), self._row(index).digits
        floats = {each: sympy.Float(each, digits) for each in expression.atoms(sympy.Float)}
        with sympy.evaluate(False):
            expression = expression.xreplace(floats)
        names = {sympy.Symbol(name): latex_name(name) for name in self.symbols}
        return str(
            sympy.latex(expression, symbol_names=names, inv_trig_style="full", ln_notation=True)
        )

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

    def predict(self, X: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, " rows"]:
        """The chosen formula's values: NaN where it has none, with a warning that counts them."""
        y = evaluate(self.equation.formula, X)
        if (undefined := ~np.isfinite(y)).any():
            message = f"The formula has no value on {undefined.sum():,} of {len(y):,} rows."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return np.where(undefined, np.nan, y)

    def _row(self, index: int | None) -> Equation:
        return self.front[self.chosen if index is None else index]


class _Printer(StrPrinter):
    """Prints decimals to a number of digits, and Euler's number unlike a column named E."""

    def __init__(self, digits: int):
        super().__init__()
        self.digits = digits

    def _print_Float(self, number: sympy.Float) -> str:
        # The repr of a float is the shortest text that reads back, and always looks like a decimal.
        return repr(float(f"{float(number):.{self.digits}g}"))

    def _print_Exp1(self, _: sympy.Expr) -> str:
        return "exp(1)"


def rounded_text(formula: Formula, symbols: tuple[str, ...], digits: int = MIN_DIGITS) -> str:
    """A formula in the given symbols, with its decimals rounded."""
    return _Printer(digits).doprint(to_sympy(formula, list(map(sympy.Symbol, symbols))))


def digits_needed(formula: Formula, X: Float[np.ndarray, "rows columns"]) -> int:
    """The fewest digits that keep the formula's values on X. An offset like 1.7e9 needs many."""
    exact = evaluate(formula, X)
    with np.errstate(all="ignore"):
        tolerance = ROUNDING_TOLERANCE * (np.ptp(exact) or abs(exact[0]))
        for digits in range(MIN_DIGITS, FULL_DIGITS):
            constants = np.array([float(f"{value:.{digits}g}") for value in formula.constants])
            if np.abs(evaluate(formula.with_constants(constants), X) - exact).max() <= tolerance:
                return digits
    return FULL_DIGITS
