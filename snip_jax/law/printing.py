"""SymPy expressions as text, LaTeX and MathML, with rounded decimals."""

from __future__ import annotations

from collections.abc import Iterable

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from snip_jax.law.equation import FULL_DIGITS, MIN_DIGITS
from snip_jax.tables.naming import latex_name

# The product of a numerator and its denominator.
_LONGEST_FRACTION = 1000


class _Printer(StrPrinter):
    """Prints decimals to a number of digits, and Euler's number unlike a column named E."""

    def __init__(self, digits: int):
        super().__init__()
        self.digits = digits

    def _print_Float(self, number: sympy.Float) -> str:
        # The repr of a float is the shortest text that reads back.
        text = (
            f"{float(number):.{self.digits}g}" if self.digits < FULL_DIGITS else repr(float(number))
        )
        return f"{text}.0" if text.lstrip("-").isdigit() else text

    def _print_Exp1(self, _: sympy.Expr) -> str:
        return "exp(1)"


class _LatexPrinter(LatexPrinter):
    """Keeps a fraction out of a superscript, where it would be too small to read."""

    def _print_Float(self, number: sympy.Float) -> str:
        text = str(super()._print_Float(number))
        # 61773.0 would claim a digit that was rounded away.
        return text.removesuffix(".0") if abs(number) >= 10 else text

    def _print_ExpBase(self, power: sympy.Expr, exp: str | None = None) -> str:
        if r"\frac" not in (argument := self._print(power.args[0])):
            return str(super()._print_ExpBase(power, exp))
        return str(self._do_exponent(rf"\exp\left({argument}\right)", exp))


class Coefficient(sympy.Symbol):
    """SymPy orders symbols by the name of their class, so this one prints before any column."""


def constants_first(expression: sympy.Expr, names: Iterable[str]) -> sympy.Expr:
    """For printing alone: `c0*exp(c1*T)` in place of `c0*exp(T*c1)`."""
    return expression.xreplace({sympy.Symbol(name): Coefficient(name) for name in names})


def with_decimals(expression: sympy.Expr) -> sympy.Expr:
    """With 273.15 in place of 5463/20: exact, but no fraction to the person who reads it."""
    fractions = [each for each in expression.atoms(sympy.Rational) if each.q > 1]
    long = [each for each in fractions if abs(each.p) * each.q > _LONGEST_FRACTION]
    return expression.xreplace({each: sympy.Float(float(each), FULL_DIGITS) for each in long})


def as_text(expression: sympy.Expr, digits: int = MIN_DIGITS) -> str:
    """In Python's notation."""
    return str(_Printer(digits).doprint(expression))


def as_latex(expression: sympy.Expr, digits: int) -> str:
    """For LaTeX's math mode."""
    names = {symbol: latex_name(symbol.name) for symbol in expression.free_symbols}
    options = {"symbol_names": names, "inv_trig_style": "full", "ln_notation": True}
    # Words that are multiplied would run together.
    space = {"mul_symbol": r"\,"} if any(r"\mathrm" in name for name in names.values()) else {}
    return str(_LatexPrinter(options | space).doprint(_rounded(expression, digits)))


def as_mathml(expression: sympy.Expr, digits: int) -> str:
    """As an element of HTML, which browsers typeset with no script."""
    body = sympy.mathml(_rounded(expression, digits), printer="presentation", inv_trig_style="full")
    return f'<math displaystyle="true">{body}</math>'


def _rounded(expression: sympy.Expr, digits: int) -> sympy.Expr:
    floats = {each: sympy.Float(each, digits) for each in expression.atoms(sympy.Float)}
    with sympy.evaluate(False):
        return expression.xreplace(floats)
