import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula
from snip_jax.search.constants import fix_scales
from snip_jax.search.lifting import lift
from snip_jax.search.lowering import lower

SIGNED = np.array([False, False, True])


def test_lifting_keeps_the_values(random_formulas, mixed_rows):
    compared = 0
    for formula in random_formulas:
        before, lifted = evaluate(formula, mixed_rows), lift(formula, SIGNED)
        tame = np.abs(before) < 1e4
        if Op.POW in formula.nodes["op"]:  # a negative base has only whole powers
            tame &= np.isfinite(evaluate(lifted, mixed_rows))
        for after in (lifted, lift(lifted, SIGNED)):
            np.testing.assert_allclose(evaluate(after, mixed_rows)[tame], before[tame], 1e-5, 1e-7)
        assert not {Op.VARIABLE, Op.SUB, Op.DIV, Op.NEG, Op.SQRT} & set(lifted.nodes["op"])
        compared += tame.sum()
    assert compared > 5000


def test_fixing_scales_and_lowering_keep_the_values(random_formulas, mixed_rows):
    nested = ["1/((2.0 + x0)/(3.0*x1 - 9.5))", "sqrt(((0.5 - 9.0*x0)*(x2 - 3.0))**3)", "x2**-3"]
    compared = 0
    for formula in [*map(parse, nested), *random_formulas[:120]]:
        nodes = lift(formula, SIGNED).nodes
        before = evaluate(Formula(nodes), mixed_rows)
        tame = np.abs(before) < 1e4
        if tame.sum() < 20 or not np.isfinite(nodes["value"]).all():
            continue
        fix_scales(nodes)
        lowered = lower(Formula(nodes), SIGNED, np.array([False, True, False]))
        after = evaluate(lowered, mixed_rows * [1, -1, 1])
        np.testing.assert_allclose(after[tame], before[tame], 1e-5, 1e-7)
        compared += 1
    assert compared > 60


@pytest.mark.parametrize(
    ("text", "exponents", "coefficient"),
    [
        ("3*x0*x1/x0**3", {0: -2, 1: 1}, 3),
        ("sqrt(4*x0/x1)*sqrt(x1)", {0: 0.5}, 2),
        ("-(2*x2)**3/x2", {2: 2}, -8),
    ],
)
def test_products_become_one_leaf(text, exponents, coefficient):
    *factors, last = lift(parse(text), SIGNED).nodes
    assert {each["variable"]: each["value"] for each in factors} == exponents
    assert last["value"] == coefficient
