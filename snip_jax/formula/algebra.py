"""Arithmetic on formulas that keeps them in one spelling, whatever their order, grouping and signs.

A term is a number times a sorted product of powers, whose bases are variables, sums and functions.
These are plain tuples, so that Python's own comparison is the canonical order: variables by
column, then sums, then functions.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import apply, constant

# A base is (op, column, operands). The operands of ADD are its terms. MUL wraps one term under
# a root, which cannot be spread over factors that may be negative.
type Base = tuple[int, int, tuple[Term, ...]]
type Factors = tuple[tuple[Base, float], ...]


class Term(NamedTuple):
    """`scale` times a product of powers. A scale that is not `free` is 1 or -1."""

    factors: Factors
    scale: float = 1.0
    free: bool = False


ONE = Term(())

_ODD = {Op.SIN, Op.TAN, Op.ARCTAN, Op.TANH, Op.ARCSIN}
_EVEN = {Op.COS, Op.ABS}


def number(value: float) -> Term:
    """A constant that fitting may move."""
    return Term((), value, True)


@functools.cache
def column(index: int) -> Term:
    """The variable of one column."""
    return Term((((Op.VARIABLE, index, ()), 1.0),))


def lone(op: Op, *operands: Term, exponent: float = 1.0) -> Term:
    """One factor, just as it is given."""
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
    return Term(lone(Op.MUL, inside, exponent=exponent).factors, size, term.free)


def _is_sum(term: Term) -> bool:
    return len(term.factors) == 1 and term.factors[0][0][0] == Op.ADD and term.factors[0][1] == 1


def add(*terms: Term) -> Term:
    """The sum, with like terms joined, common factors outside, and its first term positive."""
    joined: dict[Factors, Term] = {}
    for term in terms:
        for part in summands(term):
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
        return lone(Op.ADD, *parts)
    return negate(lone(Op.ADD, *map(negate, parts)))


def summands(term: Term) -> Sequence[Term]:
    """The terms of a sum, with its scale spread over them; any other term alone."""
    if not _is_sum(term):
        return (term,)
    return [
        Term(part.factors, part.scale * term.scale, part.free or term.free)
        for part in term.factors[0][0][2]
    ]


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
        value = evaluate(apply(op, constant(argument.scale)), np.empty((1, 0)))
        return number(float(value[0]))
    if argument.scale < 0 and op in _EVEN:
        return lone(op, negate(argument))
    if argument.scale < 0 and op in _ODD:
        return negate(lone(op, negate(argument)))
    return lone(op, argument)


def raise_to_term(base: Term, exponent: Term) -> Term:
    """`base` to a power that is free, or that holds variables."""
    if exponent.factors:
        return lone(Op.POW, base, exponent)
    if not base.factors:
        return raise_to(base, exponent.scale)
    sign = math.copysign(1.0, exponent.scale)
    return lone(Op.POW, base, number(abs(exponent.scale)), exponent=sign)
