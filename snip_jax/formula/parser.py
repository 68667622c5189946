"""Text to formulas. The text is read as a syntax tree and never run."""

import ast
import keyword
import math
import re
import warnings
from collections.abc import Sequence

from snip_jax.formula.operators import OPERATORS, Op
from snip_jax.formula.tree import Formula, apply, constant, power, variable

MAX_LENGTH = 20_000
MAX_DEPTH = 200

_BINARY = {ast.Add: Op.ADD, ast.Sub: Op.SUB, ast.Mult: Op.MUL, ast.Div: Op.DIV, ast.Pow: Op.POW}
_FUNCTIONS = {
    name: row.op
    for row in OPERATORS
    if isinstance(row.symbolic, str)
    for name in (row.name, row.symbolic)
} | {"ln": Op.LOG}
_SIGNS = str.maketrans({"^": "**", "²": "**2", "³": "**3", "×": "*", "·": "*", "−": "-", "\n": " "})
_KEYWORD = re.compile(rf"\b({'|'.join(keyword.kwlist)})\b")
_CONSTANTS = {"pi": math.pi, "π": math.pi, "E": math.e}
_TOO_DEEP = f"The formula is nested more than {MAX_DEPTH} deep."


def parse(text: str, names: Sequence[str] | None = None) -> Formula:
    """Read a formula as SymPy prints it, in `names` or else in x0, x1, ...

    Decimals become constants that fitting may move; whole numbers, fractions and pi are exact.
    """
    if len(text) > MAX_LENGTH:
        raise ValueError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            tree = ast.parse(_KEYWORD.sub(r"\1_", text.translate(_SIGNS).strip()), mode="eval")
    except SyntaxError as error:
        cure = "Write every product with *, as in 2*x*exp(-x/3)."
        raise ValueError(f"Cannot read the formula {text[:80]!r}: {error.msg}. {cure}") from None
    except (RecursionError, MemoryError):
        raise ValueError(_TOO_DEEP) from None
    return _build(tree.body, names, 0)


def _build(node: ast.expr, names: Sequence[str] | None, depth: int) -> Formula:
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            if not abs(value) <= 1.7976931348623157e308:
                raise ValueError("A number in the formula is too large for double precision.")
            return constant(float(value), free=isinstance(value, float))
        case ast.Name(id=name):
            return _named(name, names)
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _build(operand, names, depth + 1)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _negate(_build(operand, names, depth + 1))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _BINARY:
            operands = (_build(side, names, depth + 1) for side in (left, right))
            return _combine(_BINARY[type(op)], *operands)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
            return apply(_FUNCTIONS[name], _build(argument, names, depth + 1))
        case ast.Call(func=ast.Name(id="log10"), args=[argument], keywords=[]):
            logarithm = apply(Op.LOG, _build(argument, names, depth + 2))
            return apply(Op.DIV, logarithm, constant(math.log(10), free=False))
        case ast.Call(func=ast.Name(id=name)):
            known = ", ".join(sorted([*_FUNCTIONS, "log10"], key=str.lower))
            raise ValueError(f"Cannot read {name}(...): the functions of one operand are {known}.")
    raise ValueError("A formula may hold only numbers, variables, + - * / ** and functions.")


def _named(name: str, names: Sequence[str] | None) -> Formula:
    # Printed formulas write `lambda` and `E` as `lambda_` and `E_`.
    for spelling in (name, name.removesuffix("_")):
        if names is not None and spelling in names:
            return variable(names.index(spelling))
    if names is None and re.fullmatch(r"x(0|[1-9][0-9]{0,5})", name):
        return variable(int(name[1:]))
    if name in _CONSTANTS:
        return constant(_CONSTANTS[name], free=False)
    known = "x0, x1, ..." if names is None else ", ".join(names)
    raise ValueError(f"Unknown name {name!r} in the formula: the variables are {known}")


def _exact(formula: Formula) -> float | None:
    root = formula.nodes[0]
    return float(root["value"]) if formula.op == Op.CONSTANT and not root["free"] else None


def _negate(operand: Formula) -> Formula:
    if operand.op != Op.CONSTANT:
        return apply(Op.NEG, operand)
    return constant(-operand.nodes["value"][0], free=operand.nodes["free"][0])


def _combine(op: Op, left: Formula, right: Formula) -> Formula:
    numerator, number = _exact(left), _exact(right)
    if op == Op.POW and number is not None:
        return power(left, number)
    if op == Op.DIV and numerator is not None and number and math.isfinite(numerator / number):
        return constant(numerator / number, free=False)
    return apply(op, left, right)
