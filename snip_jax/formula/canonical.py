"""Formulas to the terms of `algebra`, and back to nodes in one canonical spelling."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from snip_jax.formula.algebra import (
    Base,
    Term,
    add,
    call,
    column,
    multiply,
    negate,
    raise_to,
    raise_to_term,
)
from snip_jax.formula.operators import NAMED_POWERS, OPERATORS, Op
from snip_jax.formula.tree import NODE, Formula

type Node = tuple[int, bool, bool, int, float]

_EXPONENTS = {op: exponent for exponent, op in NAMED_POWERS.items()}
_NODES: dict[int, Node] = {op: (int(op), False, False, 0, 0.0) for op in Op}
_POWER_NODES = {exponent: _NODES[op] for exponent, op in NAMED_POWERS.items()}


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


def to_term(formula: Formula) -> Term:
    """The same function as a term. Every constant but 1 and the exponents becomes free."""
    # The terms of a sum stay apart until all are there to be factorised.
    stack: list[list[Term]] = []
    for node in reversed(formula.nodes.tolist()):
        op = node[0]
        if op == Op.ADD:
            stack.append(stack.pop() + stack.pop())
        elif op == Op.SUB:
            stack.append([*stack.pop(), *map(negate, stack.pop())])
        else:
            operands = [_total(stack.pop()) for _ in range(OPERATORS[op].arity)]
            stack.append([_roots_upright(_apply(node, operands))])
    return _total(stack[0])


def _total(terms: list[Term]) -> Term:
    return terms[0] if len(terms) == 1 else add(*terms)


def _roots_upright(term: Term) -> Term:
    """1 / sqrt(a / b) as sqrt(b / a)."""
    if not any(base[0] == Op.MUL and power < 0 for base, power in term.factors):
        return term
    parts = [
        raise_to(base[2][0], power) if base[0] == Op.MUL and power < 0 else Term(((base, power),))
        for base, power in term.factors
    ]
    return multiply(term._replace(factors=()), *parts)


def _apply(node: Node, operands: list[Term]) -> Term:
    op, free, _, index, value = node
    match op, operands:
        case Op.CONSTANT, _:
            return Term((), value, free or abs(value) != 1)
        case Op.VARIABLE, _:
            return column(index)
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
        case _, [operand] if op in _EXPONENTS:
            return raise_to(operand, _EXPONENTS[Op(op)])
        case _, [operand] if op != Op.FACTOR:
            return call(Op(op), operand)
    raise ValueError("A formula with lifted factors has no canonical form: lower it first.")


def _is_exact(exponent: float, free: bool) -> bool:
    """Twelfths hold all the usual fractions. A free 1 is a placeholder that awaits its fit."""
    return not free or (abs(exponent) != 1 and math.isfinite(exponent) and 12 * exponent % 1 == 0)


def canonical(formula: Formula) -> Formula:
    """The same function in canonical form."""
    return to_formula(to_term(formula))
