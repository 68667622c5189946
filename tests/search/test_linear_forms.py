import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.search.fitting import fit_sample, make_sample
from snip_jax.search.linear_forms import build_products
from snip_jax.search.noise import noise_models
from snip_jax.search.run import Search, Settings

X = np.random.default_rng(0).normal(size=(200, 6))


@pytest.mark.parametrize(
    "law", ["(x0 - 2*x1 + 1)*(x2 + 0.1)*(x4 - x3)", "(x1 - 0.3)*(x2 + 5)*exp(20*x0)"]
)
def test_some_start_fits_the_product_exactly(law):
    y, rng = evaluate(parse(law), X), np.random.default_rng(0)
    sample = make_sample(X, y, noise_models(y)[1].weights(y))
    starts = (start for _ in range(3) for start in build_products(sample, np.arange(6), rng))
    assert any(fit_sample(start, sample)[1] < 1e-15 for start in starts)


@pytest.mark.parametrize("y", [np.zeros(200), 1e300 * X[:, 0], 1e-300 * X[:, 0]])
def test_extreme_targets_give_finite_starts_or_none(y):
    starts = build_products(make_sample(X, y), np.arange(6), np.random.default_rng(0))
    assert all(np.isfinite(start.nodes["value"]).all() for start in starts)


def test_the_search_finds_a_product_of_forms_that_change_sign():
    y = evaluate(parse("(x0 + x1 - x5)*(x2 - x3 + 0.2)*(x4 - 2*x0)*(x1 + x3)"), X)
    result = Search(X, y, Settings(max_time=1e3, max_evaluations=50_000)).run()
    assert result.front[result.chosen].r2 > 1 - 1e-9
