import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse

EDGES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    5e-324,
    1e-310,
    709.7,
    709.8,
    -745.0,
    -746.0,
    np.inf,
    -np.inf,
    np.nan,
]


@pytest.mark.parametrize(
    ("name", "largest"),
    [("exp", 1e3), ("log", 1e300), ("sin", 1e14), ("cos", 1e14), ("tan", 1e14), ("tanh", 1e3)],
)
def test_agrees_with_the_c_library(name, largest):
    rng = np.random.default_rng(0)
    sizes = np.geomspace(1e-20, largest, 20_000) * rng.choice([-1, 1], 20_000)
    x = np.concatenate([sizes, rng.uniform(-10, 10, 20_000), EDGES])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    actual = evaluate(parse(f"{name}(x0)"), x[:, None])
    np.testing.assert_allclose(actual, expected, rtol=4e-15, atol=1e-323)


def test_powers_follow_the_c_library_for_every_sign():
    X = np.array([(a, b) for a in (-2.5, -1, 0, 0.3, 1, 7) for b in (-3, -2, -0.5, 0, 0.5, 1, 4)])
    with np.errstate(all="ignore"):
        expected = X[:, 0] ** X[:, 1]
    np.testing.assert_allclose(evaluate(parse("x0**x1"), X), expected, rtol=1e-14)
