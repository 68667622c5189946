import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.search.view import make_view


def test_screening_keeps_trends_bumps_and_multipliers():
    X = np.random.default_rng(0).uniform(-1, 1, (5000, 40))
    X[:, 0] = 5.0
    y = 0.5 * X[:, 31] + X[:, 17] ** 2 + 3 * X[:, 4] * X[:, 22]
    assert make_view(X, y, 4, False).columns.tolist() == [4, 17, 22, 31]


@pytest.mark.parametrize("standardised", [False, True])
@pytest.mark.parametrize("text", ["x1", "0.5 + 2.0*x0", "3.0*sin(1.0 + -2.0*x1)*x0**4 - x0/7"])
def test_a_restored_formula_is_the_same_function(standardised, text):
    X = np.random.default_rng(0).uniform(1, 2, (100, 5)) * [1, 1e3, 1, 1e-200, 1]
    view, formula = make_view(X, X[:, 1] * X[:, 3], 2, standardised), parse(text)
    restored = view.restore(formula)
    assert set(restored.variables) <= {1, 3}
    np.testing.assert_allclose(evaluate(restored, X), evaluate(formula, view.inputs(X)), rtol=1e-9)


def test_standardising_does_not_lengthen_the_papers_formulas():
    X = np.column_stack([np.arange(9.0), np.full(9, 0.1), np.arange(9.0) * 1e200])
    view, formula = make_view(X, X[:, 0], 3, True), parse("1.0 + 2.0*sin(3.0 + 4.0*x0)")
    np.testing.assert_allclose(view.inputs(X).std(axis=0), [1, 0, 1], atol=1e-12)
    assert len(view.restore(formula)) == len(formula)
