"""Two stricter forms of a term, for a network to read: its shape, and its monic form."""

from __future__ import annotations

import math

import numpy as np

from snip_jax.formula.algebra import (
    Base,
    Term,
    add,
    call,
    lone,
    multiply,
    number,
    raise_to,
    summands,
)
from snip_jax.formula.canonical import Node
from snip_jax.formula.operators import OPERATORS, Op
from snip_jax.formula.tree import NODE, Formula

# What a fitted exponent is in a shape. It is not 1, so that the power stays a power.
FITTED_EXPONENT = 0.77
_COEFFICIENT: list[Node] = [(Op.MUL, False, False, 0, 0.0), (Op.CONSTANT, True, False, 0, 1.0)]
_SUMS = (Op.ADD, Op.SUB)
_PRODUCTS = (Op.MUL, Op.DIV, Op.NEG, Op.INV, Op.POW2, Op.POW3, Op.SQRT)


def shape(term: Term) -> Term:
    """The term with only the sign of each coefficient, as a change of units would leave it.

    Parts that differ only by their coefficients stay apart: `exp(-x) + exp(-2*x)` has two terms.
    """
    factors = [(_base_shape(base), power) for base, power in _joined_exponentials(term).factors]
    return Term(tuple(sorted(factors)), math.copysign(1.0, term.scale))


def _base_shape(base: Base) -> Base:
    op, _, operands = base
    if op == Op.VARIABLE:
        return base
    if op == Op.POW and not operands[1].factors:
        return op, 0, (shape(operands[0]), number(FITTED_EXPONENT))
    shapes = map(shape, operands)
    return op, 0, tuple(sorted(shapes) if op == Op.ADD else shapes)


def _joined_exponentials(term: Term) -> Term:
    """exp(a)**2 / exp(b) as exp(2*a - b), leaving the term's own scale as it is."""
    found = [factor for factor in term.factors if factor[0][0] == Op.EXP]
    if not found or (len(found) == 1 and found[0][1] == 1):
        return term
    argument = add(*[multiply(base[2][0], number(power)) for base, power in found])
    rest = [factor for factor in term.factors if factor[0][0] != Op.EXP]
    joined = lone(Op.EXP, argument).factors if argument.factors else ()
    return term._replace(factors=(*rest, *joined))


def with_coefficients(nodes: list[Node]) -> Formula:
    """The formula of a shape's nodes, with a coefficient of 1 to be fitted wherever one can act."""
    out: list[Node] = []
    # For each operand still to come: whether it needs a coefficient, and whether it is an exponent.
    slots = [(True, False)]
    for node in nodes:
        op, (scaled, exponent) = node[0], slots.pop()
        if op in _SUMS:  # A bracket's first term has the scale of the product around it.
            slots += [(True, False), (scaled, False)]
        elif op == Op.CONSTANT:
            node = (op, True, False, 0, node[4]) if scaled and not exponent else node
        else:
            out += _COEFFICIENT if scaled else []
            if op == Op.POW:
                slots += [(True, True), (False, False)]
            else:
                slots += [(op not in _PRODUCTS, False)] * OPERATORS[op].arity
        out.append(node)
    return Formula(np.array(out, NODE))


def monic(term: Term) -> Term:
    """The same function with its numbers in fixed places, wherever they were written.

    A bracket's last term has a coefficient of 1 or -1, an exponential has no constant term, and
    every other term spells its coefficient, even if that is 1.
    """
    parts = [_monic_product(part) for part in summands(term)]
    if len(parts) == 1:
        parts = list(summands(parts[0]))
    parts = sorted(part._replace(free=True) for part in parts)
    return parts[0] if len(parts) == 1 else _sum(parts)


def _sum(parts: list[Term]) -> Term:
    """A sum that `to_formula` can write: not all of its terms are subtracted."""
    if any(part.scale > 0 for part in parts):
        return lone(Op.ADD, *parts)
    return lone(Op.ADD, *[part._replace(scale=-part.scale) for part in parts])._replace(scale=-1.0)


def _monic_product(term: Term) -> Term:
    factors = [raise_to(_monic_base(base), power) for base, power in term.factors]
    return multiply(number(term.scale), *factors)


def _monic_base(base: Base) -> Term:
    op, _, operands = base
    if op == Op.VARIABLE:
        return Term(((base, 1.0),))
    if op == Op.POW:
        return lone(Op.POW, *map(monic, operands))
    inside = monic(Term(((base, 1.0),)) if op == Op.ADD else operands[0])
    parts = summands(inside)
    if op == Op.EXP and len(parts) > 1 and not parts[0].factors and abs(parts[0].scale) < 700:
        return multiply(number(math.exp(parts[0].scale)), lone(Op.EXP, monic(add(*parts[1:]))))
    if op not in (Op.ADD, Op.MUL, Op.ABS):
        return lone(Op(op), inside)
    size = abs(parts[-1].scale) or 1.0
    parts = [Term(part.factors, part.scale / size, part is not parts[-1]) for part in parts]
    bracket = parts[0] if len(parts) == 1 else _sum(parts)
    return multiply(number(size), call(Op.ABS, bracket) if op == Op.ABS else bracket)
