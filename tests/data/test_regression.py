import numba
import numpy as np

from snip_jax.data.regression import factorise, regress


@numba.njit
def fit(design, ridges, lower, target, weights, rest):
    factorise(design, ridges, lower)
    return regress(design, lower, target, weights, rest)


def test_regression_agrees_with_numpy():
    rng = np.random.default_rng(0)
    design, target = rng.normal(size=(6, 40)), rng.normal(size=40)
    weights, rest = np.empty(6), np.empty(40)
    error = fit(design, np.zeros(6), np.empty((6, 6)), target, weights, rest)
    expected, squares, *_ = np.linalg.lstsq(design.T, target)
    np.testing.assert_allclose(weights, expected)
    np.testing.assert_allclose(rest, target - expected @ design)
    np.testing.assert_allclose(error**2 * 40, squares[0])
