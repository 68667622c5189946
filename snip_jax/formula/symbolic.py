"""Formulas to SymPy and back."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import sympy

from snip_jax.formula.operators import OPERATORS, Op
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula

# Enough for any double to survive printing.
DIGITS = 17
_LARGEST_DENOMINATOR = 1000


def to_sympy(formula: Formula, symbols: Sequence[sympy.Expr] | None = None) -> sympy.Expr:
    """The formula in `symbols`, or else in x0, x1, ..., with constants at full precision."""

    def visit(node: np.void, operands: list[sympy.Expr]) -> sympy.Expr:
        op, free, odd, column, value = node.item()
        if (build := OPERATORS[op].symbolic) is not None:
            return (getattr(sympy, build) if isinstance(build, str) else build)(*operands)
        number = sympy.Float(value, DIGITS) if free else exact_number(value)
        if op == Op.CONSTANT:
            return number
        x = sympy.Symbol(f"x{column}") if symbols is None else symbols[column]
        if op == Op.VARIABLE:
            return x
        return operands[0] * (x * abs(x) ** (number - 1) if odd else abs(x) ** number)

    return formula.fold(visit)


def from_sympy(expression: sympy.Expr) -> Formula:
    """The formula of an expression in x0, x1, ..."""
    return parse(sympy.sstr(expression, full_prec=True, order="none"))


@functools.lru_cache(maxsize=4096)
def exact_number(value: float) -> sympy.Expr:
    """A fraction, or its root, times a power of pi, that equals `value`; failing that a decimal."""
    if value.is_integer() and abs(value) < 2**53:
        return sympy.Integer(int(value))
    if value == math.e:
        return sympy.E
    if 1e-9 < abs(value) < 1e9:
        for root, pis in ((1, 0), (1, 1), (1, -1), (1, 2), (1, -2), (2, 0), (2, 1), (2, -1)):
            rest = abs(value) ** root / math.pi**pis
            fraction = Fraction(rest).limit_denominator(_LARGEST_DENOMINATOR)
            if math.isclose(fraction, rest, rel_tol=4e-15) and fraction.numerator < 1e6:
                size = sympy.root(sympy.Rational(fraction) * sympy.pi**pis, root)
                return size if value > 0 else -size
    return sympy.Float(value, DIGITS)


def complexity(expression: sympy.Expr) -> int:
    """The number of nodes in a SymPy expression."""
    return sum(1 for _ in sympy.preorder_traversal(expression))
