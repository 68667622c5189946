"""Kinds of table that users bring, from end to end."""

import numpy as np
import pandas as pd
import pytest
import sympy

from snip_jax import SNIPRegressor

x0, x1 = sympy.symbols("x0 x1")


def fit(X, y, **settings):
    budget = {"max_time": None, "max_evaluations": 3000, "model": None, "random_state": 0}
    return SNIPRegressor(**budget | settings).fit(X, y)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_awkward_headers_get_readable_symbols(rng):
    X = pd.DataFrame(rng.uniform(1, 5, (30, 4)), columns=["mass (kg)", "lambda", "Δp", "2nd"])
    estimator = fit(X, X.prod(axis=1), guesses=["lambda*Δp"])
    assert estimator.sympy() == sympy.Mul(*sympy.symbols("mass lambda Δp x_2nd"))
    assert "x_2nd is the column '2nd'" in estimator.summary()


@pytest.mark.parametrize("rows", [2, 3, 4])
def test_a_few_rows_get_no_more_constants_than_they_support(rng, rows):
    x = rng.uniform(1, 5, (rows, 1))
    estimator = fit(x, np.exp(x[:, 0]) * rng.normal(1, 0.1, rows))
    assert len(estimator.constants_) <= max(1, rows - 2)
    assert estimator.verdict_ != "exact"


@pytest.mark.parametrize("value", [0.0, 2.7, -1e200])
def test_a_constant_target(rng, value):
    estimator = fit(rng.random((10, 2)), np.full(10, value))
    assert (float(estimator.sympy()), estimator.verdict_) == (pytest.approx(value), "exact")


def test_constant_and_identical_columns(rng):
    x = rng.uniform(1, 5, 30)
    assert fit(np.column_stack([np.full(30, 7.0), x, x]), x**2).sympy() == x1**2


def test_pure_noise_is_its_mean(rng, capsys):
    y = rng.normal(5, 1, 50)
    estimator = fit(rng.random((50, 3)), y)
    assert float(estimator.sympy()) == pytest.approx(y.mean())
    assert estimator.verdict_ == "nothing found"
    assert "Nothing was found" in capsys.readouterr().err


def test_gravity_in_si_units(rng):
    X = rng.uniform(1, 9, (40, 3)) * [1e24, 1e24, 1e8]
    estimator = fit(X, 6.674e-11 * X[:, 0] * X[:, 1] / X[:, 2] ** 2)
    assert estimator.law_.rounded() == "6.674e-11*x0*x1/x2**2"


def test_zeros_and_negative_values(rng):
    X = rng.uniform(-3, 3, (60, 2)).round(1)
    X[0, 0] = X[1, 1] = 0
    estimator = fit(X, X[:, 0] ** 3 * X[:, 1] - X[:, 1] ** 2, max_evaluations=30_000)
    assert estimator.sympy().expand() == x0**3 * x1 - x1**2


def test_a_noisy_line_has_no_further_term(rng):
    x = rng.uniform(0, 10, (100, 1))
    estimator = fit(x, (3 * x[:, 0] + 2) * rng.normal(1, 0.05, 100))
    assert sympy.Poly(estimator.sympy(), x0).all_coeffs() == pytest.approx([3, 2], rel=0.05)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_errors_scale_with_the_target(rng, scale):
    x = rng.uniform(1, 10, (20, 1))
    y = 3.37 * x[:, 0] + rng.normal(0, 0.3, 20)
    plain, scaled = (fit(x, y * size) for size in (1, scale))
    numbers = ["value", "error", "low", "high"]
    np.testing.assert_allclose(scaled.constants_[numbers] / scale, plain.constants_[numbers], 1e-3)
