"""Formulas to SymPy and back."""

import functools
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from snip_jax.formula.operators import ARITY, OPERATORS, Op
from snip_jax.formula.tree import Formula, apply, constant, power, variable

# Enough for any double to survive printing.
DIGITS = 17
_LARGEST_DENOMINATOR = 1000
# SymPy splits exp(x + c) into exp(c)*exp(x), which overflows for an offset such as a timestamp.
_LARGEST_SPLIT = 200
_GROWING = {Op.POW, Op.POW2, Op.POW3, Op.EXP}
_LARGEST_EXACT_EXPONENT = 40  # SymPy stalls on sums with whole powers in the hundreds
# Several times the range of a double's exponent.
_MOST_BITS = 5000
_OPERATORS = {sympy.Add: Op.ADD, sympy.Mul: Op.MUL, sympy.Pow: Op.POW} | {
    getattr(sympy, row.symbolic): row.op for row in OPERATORS if isinstance(row.symbolic, str)
}


def to_sympy(
    formula: Formula,
    symbols: Sequence[sympy.Expr] | Mapping[int, sympy.Expr] | None = None,
    constants: Sequence[sympy.Expr] | None = None,
) -> sympy.Expr:
    """The formula in `symbols`, or else in x0, x1, ...

    `constants` stand for its free numbers, which otherwise keep their full precision. A formula
    that holds a complex number, or one far beyond double precision such as 9**9**9, is NaN.
    """
    unused = list(constants or ())

    def visit(node: np.void, operands: list[sympy.Expr]) -> sympy.Expr:
        op, free, odd, column, value = node.item()
        if any(each is sympy.nan for each in operands):
            return sympy.nan
        if op in _GROWING:
            return _grown(op, operands)
        if OPERATORS[op].symbolic is not None:
            return _applied(op, operands)
        if free:
            number = sympy.Float(value, DIGITS) if constants is None else unused.pop()
        else:
            number = exact_number(value)
        if op == Op.CONSTANT:
            return number
        x = sympy.Symbol(f"x{column}") if symbols is None else symbols[column]
        if op == Op.VARIABLE:
            return x
        return operands[0] * (x * abs(x) ** (number - 1) if odd else abs(x) ** number)

    return formula.fold(visit)


def _applied(op: int, operands: list[sympy.Expr]) -> sympy.Expr:
    build: Any = OPERATORS[op].symbolic
    try:
        result = (getattr(sympy, build) if isinstance(build, str) else build)(*operands)
    except ZeroDivisionError:  # which only 0.0/0.0 raises
        return sympy.nan
    if op == Op.ABS and result.has(sympy.re, sympy.im, sympy.arg):  # as if columns were complex
        return sympy.Abs(*operands, evaluate=False)
    # SymPy can take minutes over the real and imaginary parts of what is built on asin(2).
    is_complex = result.is_number and result.is_real is False and not result.is_infinite
    return sympy.nan if is_complex else result


def _grown(op: int, operands: list[sympy.Expr]) -> sympy.Expr:
    """A power or an exponential, without the endless digits that exact arithmetic can reach."""
    if op == Op.POW or (op == Op.EXP and operands[0].has(sympy.log)):
        operands[-1] = _as_decimals(operands[-1], _LARGEST_EXACT_EXPONENT)
    if op == Op.EXP:
        offset = abs(operands[0].as_coeff_Add()[0])
        if offset.is_finite and offset > _LARGEST_SPLIT and not operands[0].is_number:
            return sympy.exp(operands[0], evaluate=False)
    result = _as_decimals(_applied(op, operands), 2**64)
    number = sympy.Mul(*(each for each in sympy.Mul.make_args(result) if each.is_number))
    size = abs(number.evalf(3))
    return sympy.nan if size.is_Float and size and abs(size.num.exp) > _MOST_BITS else result


def _as_decimals(expression: sympy.Expr, largest: int) -> sympy.Expr:
    long = [each for each in expression.atoms(sympy.Rational) if max(abs(each.p), each.q) > largest]
    return expression.xreplace({each: each.evalf(DIGITS) for each in long})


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
