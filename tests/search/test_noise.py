import numpy as np
import pytest

from snip_jax.search.noise import likeliest_noise, noise_models

LAW = np.geomspace(1, 1000, 300)
DRAWS = np.random.default_rng(0).normal(size=300)


def test_absolute_noise_is_measured_against_the_variance():
    y = LAW + 2 * DRAWS
    noise, loss, exact = likeliest_noise(noise_models(y), y, LAW)
    assert (noise.knee, exact) == (np.inf, False)
    assert loss == pytest.approx(np.mean((2 * DRAWS) ** 2) / y.var())


def test_relative_noise_is_recognised():
    y = LAW * (1 + 0.03 * DRAWS)
    assert likeliest_noise(noise_models(y), y, LAW)[0].knee < 3


def test_a_fit_is_exact_only_if_the_small_rows_are():
    y = np.geomspace(1, 1e15, 300)
    assert likeliest_noise(noise_models(y), y, y * (1 + 1e-15))[2]
    assert not likeliest_noise(noise_models(y), y, y + 1)[2]
