import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula, constant, factor
from snip_jax.search.fitting import fit, fit_constants, linearise, make_sample, make_workspace
from snip_jax.search.lifting import lift
from snip_jax.search.polish import polish

X = np.random.default_rng(0).uniform(1, 3, (100, 2))


def test_the_jacobian_matches_finite_differences(random_formulas, mixed_rows):
    compared = 0
    for plain in random_formulas:
        nodes = lift(plain, np.array([False, False, True])).nodes
        nodes["free"] |= nodes["op"] == factor(plain, 0, 1.0).op
        for formula in (plain, Formula(nodes)):
            rows = mixed_rows[np.abs(evaluate(formula, mixed_rows)) < 100][:3]
            if not len(rows):
                continue
            sample = make_sample(rows, np.zeros(len(rows)))
            work = make_workspace(len(formula), len(formula), len(rows))
            fit(formula.nodes, sample, work, 0, 0.0)
            count = linearise(formula.nodes, sample, work, False)
            for slope, step in zip(work.jacobian, 1e-7 * np.eye(count), strict=False):
                low, high = (formula.with_constants(formula.constants + s) for s in (-step, step))
                expected = (evaluate(high, rows) - evaluate(low, rows)) / 2e-7
                smooth = np.abs(expected) < 100
                np.testing.assert_allclose(slope[smooth], expected[smooth], rtol=1e-3, atol=1e-5)
                compared += smooth.sum()
    assert compared > 2000


@pytest.mark.parametrize("refine", [lambda *table: fit_constants(*table)[0], polish])
def test_known_constants_are_found(refine):
    y = 2 * X[:, 0] * np.exp(-0.7 * X[:, 1]) + 3
    fitted = refine(parse("1.0*x0*exp(-1.0*x1) + 1.0"), X, y)
    np.testing.assert_allclose(fitted.constants, [2, -0.7, 3], rtol=1e-4)


def test_a_weighted_line_is_weighted_least_squares():
    y, weights = X[:, 1], 1 / X[:, 0] ** 2
    fitted, loss = fit_constants(parse("1.0*x0 + 1.0"), X, y, weights)
    np.testing.assert_allclose(fitted.constants, np.polyfit(X[:, 0], y, 1, w=weights), rtol=1e-3)
    assert loss == pytest.approx(np.mean((weights * (y - evaluate(fitted, X))) ** 2))


def test_exponents_are_found_on_astronomical_columns():
    table = X * [1e24, 1e8]
    y = 6.674e-11 * table[:, 0] / table[:, 1] ** 2
    start = factor(factor(constant(1e-12), 0, 0.5, free=True), 1, -1.0, free=True)
    fitted = fit_constants(start, table, y, 1 / y)[0]
    np.testing.assert_allclose(fitted.constants, [-2, 1, 6.674e-11], rtol=1e-9)


def test_an_undefined_formula_is_left_alone():
    formula = parse("log(-1.0*x0)")
    assert fit_constants(formula, X, X[:, 0]) == (formula, np.inf)
    assert polish(formula, X, X[:, 0]) == formula
