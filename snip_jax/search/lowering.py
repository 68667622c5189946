"""From the lifted form to a formula as a textbook would print it."""

from __future__ import annotations

import numpy as np
import sympy
from jaxtyping import Bool

from snip_jax.formula.operators import Op
from snip_jax.formula.symbolic import complexity, from_sympy, to_sympy
from snip_jax.formula.tree import Formula, subtree_size

# Multiplying out can take time exponential in the size.
_LARGEST_REWRITTEN = 40
# To learn whether a tanh is real, SymPy multiplies its argument out over the complex numbers. That
# can overflow the stack. These bound the argument's nodes, and its exponents.
_LARGEST_IN_TANH, _STEEPEST_IN_TANH = 20, 6


def is_quick(lifted: Formula) -> bool:
    """Whether a lifted formula has no tanh of the kind on which SymPy stalls."""
    nodes = lifted.nodes
    for start in np.flatnonzero(nodes["op"] == Op.TANH) + 1:
        inside = nodes[start : start + subtree_size(nodes[start:])]
        bases = np.flatnonzero(inside["op"] == Op.POW) + 1
        places = [base + subtree_size(inside[base:]) for base in bases]
        exponents = np.r_[inside["value"][places], inside["value"][inside["op"] == Op.FACTOR]]
        if len(inside) > _LARGEST_IN_TANH or (np.abs(exponents) > _STEEPEST_IN_TANH).any():
            return False
    return True


def lower(
    formula: Formula,
    signed: Bool[np.ndarray, " columns"],
    negated: Bool[np.ndarray, " columns"],
    any_wave: bool = False,
) -> Formula:
    """A formula without factors, in the user's columns, of which the search had `negated` some.

    With `any_wave`, sines, cosines and tangents may replace each other.
    """
    # Knowing the columns' signs, SymPy drops each absolute value that is not needed.
    known = {
        j: sympy.Symbol(f"x{j}", **{"real" if signed[j] else "positive": True})
        for j in formula.variables
    }
    expression = to_sympy(formula, known).replace(_is_exp_of_log, _as_power)
    plain = {x: (-1 if negated[j] else 1) * sympy.Symbol(x.name) for j, x in known.items()}
    expression = expression.xreplace(plain).replace(lambda part: part.is_Mul, _under_one_root)
    forms = [expression]
    is_short = complexity(expression) <= _LARGEST_REWRITTEN
    is_plain = is_short and not expression.has(sympy.Float)
    if is_short and expression.has(sympy.Add):
        forms += [sympy.expand_mul(expression), sympy.together(expression, deep=True)]
        if is_plain:
            forms += [sympy.factor_terms(form) for form in forms]
    if any_wave and is_plain and _has_double_angle(expression):
        forms.append(sympy.trigsimp(sympy.expand_trig(expression)))
    expression = min(forms, key=complexity)
    return from_sympy(expression.replace(lambda part: part.is_Mul, _without_minus))


def _has_double_angle(expression: sympy.Expr) -> bool:
    """Whether two waves are of an angle or its double, and none is slow to expand."""
    angles = [each.args[0].as_coeff_Mul() for each in expression.atoms(sympy.sin, sympy.cos)]
    if any(multiple not in (1, 2) or angle.is_Add for multiple, angle in angles):
        return False
    return any(m == 2 and sum(angle == other for _, other in angles) > 1 for m, angle in angles)


def _is_exp_of_log(part: sympy.Expr) -> bool:
    return part.func is sympy.exp and any(
        each.func is sympy.log for each in sympy.Mul.make_args(part.args[0])
    )


def _as_power(part: sympy.Expr) -> sympy.Expr:
    logarithm = next(each for each in sympy.Mul.make_args(part.args[0]) if each.func is sympy.log)
    return logarithm.args[0] ** (part.args[0] / logarithm)


def _without_minus(product: sympy.Expr) -> sympy.Expr:
    """Write -x/(1 - exp(u)) as x/(exp(u) - 1)."""
    number, factors = product.as_coeff_mul(rational=False)
    for index, each in enumerate(factors if number < 0 else ()):
        base, exponent = each.as_base_exp()
        negative = base.is_Add and any(term.could_extract_minus_sign() for term in base.args)
        if negative and exponent.is_odd:
            return sympy.Mul(-number, (-base) ** exponent, *factors[:index], *factors[index + 1 :])
    return product


def _under_one_root(product: sympy.Expr) -> sympy.Expr:
    """Write sqrt(L)/sqrt(g) as sqrt(L/g)."""
    roots = [
        each
        for each in product.args
        if each.is_Pow and each.base.is_Symbol and each.exp.is_Rational and abs(2 * each.exp) == 1
    ]
    if len(roots) < 2:
        return product
    radicand = sympy.Mul(*(each.base ** (2 * each.exp) for each in roots))
    return sympy.Mul(*(each for each in product.args if each not in roots), sympy.sqrt(radicand))
