"""One spelling for formulas that differ only by order, grouping and signs.

A formula becomes a number times a sorted product of powers, whose bases are variables, sums and
functions. These are plain tuples, so that Python's own comparison is the canonical order:
variables by column, then sums, then functions.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import NODE, Formula

# A base is (op, column, operands). The operands of ADD are its terms. MUL wraps one term under
# a root, which cannot be spread over factors that may be negative.
type Base = tuple[int, int, tuple[Term, ...]]
type Factors = tuple[tuple[Base, float], ...]
type Node = tuple[int, bool, bool, int, float]


class Term(NamedTuple):
    """`scale` times a product of powers. A scale that is not `free` is 1 or -1."""

    factors: Factors
    scale: float = 1.0
    free: bool = False


ONE = Term(())
MINUS_ONE = Term((), -1.0)

_ODD = {Op.SIN, Op.TAN, Op.ARCTAN, Op.TANH, Op.ARCSIN}
_EVEN = {Op.COS, Op.ABS}
_EXPONENTS = {Op.INV: -1.0, Op.POW2: 2.0, Op.POW3: 3.0, Op.SQRT: 0.5}
_NODES: dict[int, Node] = {op: (int(op), False, False, 0, 0.0) for op in Op}
_POWER_NODES = {exponent: _NODES[op] for op, exponent in _EXPONENTS.items()}


def number(value: float) -> Term:
    """A constant that fitting may move."""
    return Term((), value, True)


@functools.cache
def column(index: int) -> Term:
    """The variable of one column."""
    return Term((((Op.VARIABLE, index, ()), 1.0),))


def _lone(op: Op, *operands: Term, exponent: float = 1.0) -> Term:
    return Term((((op, 0, operands), exponent),))


def negate(term: Term) -> Term:
    """`-term`."""
    return Term(term.factors, -term.scale, term.free)


def multiply(*terms: Term) -> Term:
    """The product, with the exponents of equal bases added."""
    exponents: dict[Base, float] = {}
    scale, free = 1.0, False
    for term in terms:
        scale *= term.scale
        free |= term.free
        for base, exponent in term.factors:
            exponents[base] = exponents.get(base, 0.0) + exponent
    return Term(tuple(sorted([item for item in exponents.items() if item[1]])), scale, free)


def raise_to(term: Term, exponent: float) -> Term:
    """`term` to an exact power."""
    if exponent == 1:
        return term
    try:
        size = abs(term.scale) ** exponent
    except (OverflowError, ZeroDivisionError):
        size = math.inf
    if exponent % 1 == 0:
        factors = tuple([(base, own * exponent) for base, own in term.factors if exponent])
        return Term(factors, math.copysign(size, term.scale) if exponent % 2 else size, term.free)
    if term.scale > 0 and not term.factors:
        return Term((), size, term.free)
    if term.scale > 0 and len(term.factors) == 1 and term.factors[0][1] % 2 != 0:
        base, own = term.factors[0]
        return Term(((base, own * exponent),), size, term.free)
    inside = Term(term.factors, math.copysign(1.0, term.scale))
    if exponent < 0 and term.factors and not _is_sum(term):
        inside, exponent = raise_to(inside, -1), -exponent
    return Term(_lone(Op.MUL, inside, exponent=exponent).factors, size, term.free)


def _is_sum(term: Term) -> bool:
    return len(term.factors) == 1 and term.factors[0][0][0] == Op.ADD and term.factors[0][1] == 1


def add(*terms: Term) -> Term:
    """The sum, with like terms joined, common factors outside, and its first term positive."""
    joined: dict[Factors, Term] = {}
    for term in terms:
        for part in _summands(term):
            like = joined.get(part.factors)
            total = part if like is None else Term(part.factors, like.scale + part.scale, True)
            joined[part.factors] = total
    parts = [part for part in joined.values() if part.scale != 0]
    if len(parts) < 2:
        return parts[0] if parts else number(0.0)
    common = _common_factors(parts)
    if common.factors:
        inverse = raise_to(common, -1)
        return multiply(common, add(*[multiply(part, inverse) for part in parts]))
    parts.sort()
    if parts[0].scale > 0:
        return _lone(Op.ADD, *parts)
    return negate(_lone(Op.ADD, *map(negate, parts)))


def _summands(term: Term) -> Sequence[Term]:
    if term.free or not _is_sum(term):
        return (term,)
    parts = term.factors[0][0][2]
    return parts if term.scale > 0 else [negate(part) for part in parts]


def _common_factors(terms: Sequence[Term]) -> Term:
    common = terms[0].factors
    for term in terms[1:]:
        if not common:
            break
        own = dict(term.factors)
        common = tuple(
            (base, min(exponent, own[base], key=abs))
            for base, exponent in common
            if exponent * own.get(base, 0.0) > 0
        )
    return Term(common)


def call(op: Op, argument: Term) -> Term:
    """A function of one operand. A sign that can leave the argument does."""
    if not argument.factors:
        value = evaluate(to_formula(_lone(op, argument)), np.empty((1, 0)))
        return number(float(value[0]))
    if argument.scale < 0 and op in _EVEN:
        return _lone(op, negate(argument))
    if argument.scale < 0 and op in _ODD:
        return negate(_lone(op, negate(argument)))
    return _lone(op, argument)


def raise_to_term(base: Term, exponent: Term) -> Term:
    """`base` to a power that is free, or that holds variables."""
    if exponent.factors:
        return _lone(Op.POW, base, exponent)
    if not base.factors:
        return raise_to(base, exponent.scale)
    sign = math.copysign(1.0, exponent.scale)
    return _lone(Op.POW, base, number(abs(exponent.scale)), exponent=sign)


def to_formula(term: Term) -> Formula:
    """Write a term as nodes, with every constant positive."""
    nodes: list[Node] = []
    _write(term, nodes)
    return Formula(np.array(nodes, NODE))


def _constant(value: float, free: bool) -> Node:
    return (0, free, False, 0, value)


def _write(term: Term, nodes: list[Node]) -> None:
    factors, scale, free = term
    above = [factor for factor in factors if factor[1] > 0]
    below = [(base, -exponent) for base, exponent in factors if exponent < 0]
    # A minus sign turns a difference round where it can: b - a, and never -(a - b).
    turned = next(filter(_can_turn, factors), (None,))[0] if scale < 0 else None
    if scale < 0 and turned is None:
        nodes.append(_NODES[Op.NEG])
    if free and factors:
        nodes += (_NODES[Op.MUL if above else Op.DIV], _constant(abs(scale), True))
    elif not factors:
        nodes.append(_constant(abs(scale), free))
    elif not above:
        nodes.append(_NODES[Op.INV])
    if above and below:
        nodes.append(_NODES[Op.DIV])
    for side in (above, below):
        for place, (base, exponent) in enumerate(side, 1):
            if place < len(side):
                nodes.append(_NODES[Op.MUL])
            _write_power(base, exponent, base is turned, nodes)


def _can_turn(factor: tuple[Base, float]) -> bool:
    (op, _, terms), exponent = factor
    return op == Op.ADD and exponent % 2 == 1 and any(term.scale < 0 for term in terms)


def _write_power(base: Base, exponent: float, turned: bool, nodes: list[Node]) -> None:
    op, index, operands = base
    if exponent != 1:
        nodes.append(_POWER_NODES.get(exponent, _NODES[Op.POW]))
    if op == Op.VARIABLE:
        nodes.append((op, False, False, index, 0.0))
    elif op == Op.ADD:
        _write_sum(map(negate, operands) if turned else operands, nodes)
    else:
        if op != Op.MUL:
            nodes.append(_NODES[op])
        for operand in operands:
            _write(operand, nodes)
    if exponent != 1 and exponent not in _POWER_NODES:
        nodes.append(_constant(exponent, False))


def _write_sum(terms: Iterable[Term], nodes: list[Node]) -> None:
    added, subtracted = [], []
    for term in terms:
        if term.scale < 0:
            subtracted.append(negate(term))
        else:
            added.append(term)
    if subtracted:
        nodes.append(_NODES[Op.SUB])
    for side in (added, subtracted):
        for place, term in enumerate(side, 1):
            if place < len(side):
                nodes.append(_NODES[Op.ADD])
            _write(term, nodes)


def _read(node: Any, operands: list[list[Term]]) -> list[Term]:
    """A node as the terms of a sum, which stay apart until all are there to be factorised."""
    if node["op"] == Op.ADD:
        return operands[0] + operands[1]
    if node["op"] == Op.SUB:
        return [*operands[0], *map(negate, operands[1])]
    return [_roots_upright(_apply(node, [_total(terms) for terms in operands]))]


def _total(terms: list[Term]) -> Term:
    """The sum. A constant that SymPy has spread over its terms goes back outside."""
    if len(terms) == 1:
        return terms[0]
    size = abs(terms[0].scale)
    if size in (0, 1) or any(abs(term.scale) != size for term in terms):
        return add(*terms)
    signed = [Term(term.factors, math.copysign(1.0, term.scale)) for term in terms]
    return multiply(number(size), add(*signed))


def _roots_upright(term: Term) -> Term:
    """1 / sqrt(a / b) as sqrt(b / a)."""
    parts = [
        raise_to(base[2][0], power) if base[0] == Op.MUL and power < 0 else Term(((base, power),))
        for base, power in term.factors
    ]
    return multiply(term._replace(factors=()), *parts)


def _apply(node: Any, operands: list[Term]) -> Term:
    match Op(node["op"]), operands:
        case Op.CONSTANT, _:
            value = float(node["value"])
            return Term((), value, bool(node["free"]) or abs(value) != 1)
        case Op.VARIABLE, _:
            return column(int(node["variable"]))
        case Op.MUL, _:
            return multiply(*operands)
        case Op.DIV, [left, right]:
            return multiply(left, raise_to(right, -1))
        case Op.POW, [base, Term((), exponent, free)] if _is_exact(exponent, free):
            return raise_to(base, exponent)
        case Op.POW, [base, exponent]:
            return raise_to_term(base, exponent)
        case Op.NEG, [operand]:
            return negate(operand)
        case op, [operand] if op in _EXPONENTS:
            return raise_to(operand, _EXPONENTS[op])
        case op, [operand] if op != Op.FACTOR:
            return call(op, operand)
    raise ValueError("A formula with lifted factors has no canonical form: lower it first.")


def _is_exact(exponent: float, free: bool) -> bool:
    """Twelfths hold all the usual fractions. A free 1 is a placeholder that awaits its fit."""
    return not free or (abs(exponent) != 1 and (12 * exponent) % 1 == 0)


def canonical(formula: Formula) -> Formula:
    """The same function in canonical form. Every constant but 1 and the exponents becomes free."""
    return to_formula(_total(formula.fold(_read)))
