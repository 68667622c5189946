import numpy as np
import pytest
import sympy

from snip_jax.formula.evaluator import BLOCK_ROWS, evaluate
from snip_jax.formula.operators import OPERATORS, Op
from snip_jax.formula.parser import parse
from snip_jax.formula.symbolic import to_sympy
from snip_jax.formula.tree import apply, constant, factor, variable


def test_each_operator_is_in_its_own_row():
    assert [row.op for row in OPERATORS] == list(Op)


def test_agrees_with_sympy(random_formulas, mixed_rows):
    compared = 0
    for formula in random_formulas[:100]:
        values = evaluate(formula, mixed_rows)
        rows = np.flatnonzero(np.abs(values) < 1e6)[:1]
        for row in rows:
            point = [sympy.Float(each, 30) for each in mixed_rows[row]]
            if (expected := to_sympy(formula, point)).is_finite:  # SymPy has no signed 1/0
                assert complex(expected) == pytest.approx(values[row], 1e-7, 1e-9)
                compared += 1
    assert compared > 60


def test_a_product_of_powers_keeps_signs_and_zeros():
    X = np.array([[-2.0, 4.0], [0.0, 9.0], [3.0, -1.0]])
    product = factor(factor(constant(5.0), 0, 3.0, odd=True), 1, 0.5)
    np.testing.assert_allclose(evaluate(product, X), [-80, 0, 135])


def test_outside_the_domain_is_nan_and_a_pole_is_infinite():
    values = evaluate(parse("sqrt(x0) + 1/x1"), np.array([[-1.0, 1.0], [1.0, 0.0], [4.0, 2.0]]))
    np.testing.assert_array_equal(values, [np.nan, np.inf, 2.5])


def test_long_tables_and_unused_columns():
    X = np.random.default_rng(0).normal(size=(2 * BLOCK_ROWS + 7, 5))
    np.testing.assert_array_equal(evaluate(parse("x4 - x1"), X), X[:, 4] - X[:, 1])
    np.testing.assert_array_equal(evaluate(constant(2.0), X), np.full(len(X), 2.0))


def test_a_missing_column_and_a_wrong_arity_are_refused():
    with pytest.raises(ValueError, match="reads x2, but there are 2 columns"):
        evaluate(variable(2), np.ones((3, 2)))
    with pytest.raises(ValueError, match="add cannot be applied to 1"):
        apply(Op.ADD, variable(0))
