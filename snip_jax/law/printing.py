"""SymPy expressions as text, LaTeX and MathML, with rounded decimals."""

from __future__ import annotations

import sympy
from sympy.printing.str import StrPrinter

from snip_jax.law.equation import MIN_DIGITS
from snip_jax.tables.naming import latex_name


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


def as_text(expression: sympy.Expr, digits: int = MIN_DIGITS) -> str:
    """In Python's notation."""
    return str(_Printer(digits).doprint(expression))


def as_latex(expression: sympy.Expr, digits: int) -> str:
    """For LaTeX's math mode."""
    names = {symbol: latex_name(symbol.name) for symbol in expression.free_symbols}
    options = {"symbol_names": names, "inv_trig_style": "full", "ln_notation": True}
    return str(sympy.latex(_rounded(expression, digits), **options))


def as_mathml(expression: sympy.Expr, digits: int) -> str:
    """As an element of HTML, which browsers typeset with no script."""
    body = sympy.mathml(_rounded(expression, digits), printer="presentation", inv_trig_style="full")
    return f'<math displaystyle="true">{body}</math>'


def _rounded(expression: sympy.Expr, digits: int) -> sympy.Expr:
    floats = {each: sympy.Float(each, digits) for each in expression.atoms(sympy.Float)}
    with sympy.evaluate(False):
        return expression.xreplace(floats)
