import numpy as np
import pytest

import snip_jax
from snip_jax.data.generator import draw_pair
from snip_jax.model.weights import SHIPPED, read_weights
from snip_jax.search.fitting import fit_constants
from snip_jax.training.presets import get_config
from snip_jax.training.settings import network_of


@pytest.fixture(scope="module")
def model():
    return snip_jax.load()


@pytest.mark.parametrize(("name", "limit"), [("small", 16e6), ("1d", 6e6), ("paper_small", 6e6)])
def test_they_are_the_end_of_their_recipe(name, limit):
    config, weights = get_config(name), read_weights(name)
    network = network_of(config)
    assert (weights.model, weights.data) == (network.config, network.data)
    assert weights.step == config.steps
    assert (SHIPPED / f"{name}.safetensors").stat().st_size <= limit


def test_a_table_retrieves_its_formula(model):
    rng = np.random.default_rng(1)
    pairs = [draw_pair(model.data, rng) for _ in range(64)]
    tables = model.encode_tables((pair.X, pair.y) for pair in pairs)
    formulas = model.encode_formulas(pair.formula for pair in pairs)
    assert np.mean((tables @ formulas.T).argmax(axis=1) == np.arange(64)) > 0.75


def test_a_formula_comes_back_from_its_own_latent(model):
    decoded = model.decode(model.encode_formula("x1*sin(x0)"), samples=64)
    assert any(np.array_equal(model.tokens(each), model.tokens("x1*sin(x0)")) for each in decoded)


def test_the_decoder_proposes_the_law_of_a_table(model):
    X = np.random.default_rng(0).uniform(1, 4, (500, 3))
    y = 2.5 * X[:, 2] ** 2 / (1 + X[:, 0])
    decoded = model.decode(model.encode_data(X, y), samples=64, columns=3)
    assert np.nanmin([fit_constants(formula, X, y)[1] for formula in decoded]) < 1e-20
