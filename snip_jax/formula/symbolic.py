"""Formulas to SymPy and back."""

import functools
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
import sympy

from snip_jax.formula.operators import ARITY, OPERATORS, Op
from snip_jax.formula.tree import Formula, apply, constant, power, variable

# Enough for any double to survive printing.
DIGITS = 17
_LARGEST_DENOMINATOR = 1000
# SymPy splits exp(x + c) into exp(c)*exp(x), which overflows for an offset such as a timestamp.
_LARGEST_SPLIT = 200
_OPERATORS = {sympy.Add: Op.ADD, sympy.Mul: Op.MUL, sympy.Pow: Op.POW} | {
    getattr(sympy, row.symbolic): row.op for row in OPERATORS if isinstance(row.symbolic, str)
}


def to_sympy(
    formula: Formula, symbols: Sequence[sympy.Expr] | Mapping[int, sympy.Expr] | None = None
) -> sympy.Expr:
    """The formula in `symbols`, or else in x0, x1, ..., with constants at full precision."""

    def visit(node: np.void, operands: list[sympy.Expr]) -> sympy.Expr:
        op, free, odd, column, value = node.item()
        if op == Op.EXP and abs(operands[0].as_coeff_Add()[0]) > _LARGEST_SPLIT:
            return sympy.exp(operands[0], evaluate=False)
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
    if expression.is_Symbol:
        return variable(int(expression.name[1:]))
    if expression.is_number:
        if not (expression.is_real and math.isfinite(expression)):
            raise ValueError(f"{expression} is not a real number within double precision.")
        return constant(float(expression), free=expression.has(sympy.Float))
    if expression.is_Pow and expression.exp.is_Rational:
        return power(from_sympy(expression.base), float(expression.exp))
    number, rest = expression.as_coeff_Mul()
    exponentials = [each for each in sympy.Mul.make_args(rest) if each.func is sympy.exp]
    if exponentials and abs(offset := sympy.log(abs(number))) > _LARGEST_SPLIT:
        joined = apply(Op.EXP, from_sympy(exponentials[0].args[0] + offset))
        return apply(Op.MUL, from_sympy(sympy.sign(number) * rest / exponentials[0]), joined)
    if expression.func is sympy.cot:  # as SymPy rewrites some tangents
        return apply(Op.INV, apply(Op.TAN, from_sympy(expression.args[0])))
    if expression.func not in _OPERATORS:
        raise ValueError(f"A formula cannot hold {expression.func}.")
    op, operands = _OPERATORS[expression.func], list(map(from_sympy, expression.args))
    if ARITY[op] == 1:
        return apply(op, *operands)
    # A product's number is its first operand. Joined last, it is not spread over a sum.
    return functools.reduce(lambda right, left: apply(op, left, right), reversed(operands))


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
