import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.tokens import Vocabulary
from snip_jax.search.fitting import make_sample
from snip_jax.search.length import EXACT
from snip_jax.search.shapes import fit_shapes

X = np.random.default_rng(0).uniform([1e-6, 200, 1], [5e-6, 900, 4], (32, 3))


def fitted(shape, law):
    y = evaluate(parse(law), X)
    sample = make_sample(X, y, np.full(len(y), 1 / y.std()))
    return fit_shapes({shape: 8}, sample, np.zeros(3, bool), np.random.default_rng(0))[0]


@pytest.mark.parametrize(
    "law",
    [
        "3e9*x0*exp(-1200/x1)",
        "x2/(1 + exp((x1 - 540)/60))",
        "x1*sin(7e5*x0*x2) + 2e8*x0",
        "x2/sqrt(1 - 1e10*x0**2)",
    ],
)
def test_a_shape_finds_coefficients_far_from_one(law):
    vocabulary = Vocabulary(3)
    formula, loss = fitted(vocabulary.decode(vocabulary.encode(parse(law))), law)
    assert loss <= EXACT
    np.testing.assert_allclose(evaluate(formula, 1.01 * X), evaluate(parse(law), 1.01 * X))


@pytest.mark.parametrize("shape", ["log(-x0)", "+".join(f"sin({k}*x2)" for k in range(30))])
def test_an_undefined_or_overlong_shape_has_no_fit(shape):
    assert fitted(parse(shape), "x0")[1] == np.inf
