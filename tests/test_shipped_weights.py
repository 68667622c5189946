import numpy as np
import pytest

import snip_jax
from snip_jax.data.generator import draw_pair
from snip_jax.formula.parser import parse
from snip_jax.model.weights import read_weights
from snip_jax.search.fitting import fit_constants
from snip_jax.search.swarm import Swarm
from snip_jax.training.presets import get_config
from snip_jax.training.settings import network_of


@pytest.fixture(scope="module")
def model():
    return snip_jax.load()


def test_they_have_the_shape_of_their_recipe(model):
    config = get_config("small")
    network = network_of(config)
    assert (model.config, model.data) == (network.config, network.data)
    assert 0 < read_weights().step <= config.steps


def test_a_table_retrieves_its_formula(model):
    rng = np.random.default_rng(1)
    pairs = [draw_pair(model.data, rng) for _ in range(64)]
    tables = model.encode_tables((pair.X, pair.y) for pair in pairs)
    formulas = model.encode_formulas(pair.formula for pair in pairs)
    assert np.mean((tables @ formulas.T).argmax(axis=1) == np.arange(64)) > 0.75


def test_a_formula_comes_back_from_its_own_latent(model):
    decoded = model.decode(model.encode_formula("x1*sin(x0)"), samples=64)
    assert parse("x1*sin(x0)") in decoded


def test_the_swarm_proposes_the_law_of_a_table(model):
    X = np.random.default_rng(0).uniform(1, 4, (500, 3))
    y = 2.5 * X[:, 2] ** 2 / (1 + X[:, 0])
    swarm, losses = Swarm(model, X, y, 0), []
    for _ in range(4):
        best = [min(fit_constants(formula, X, y)[1] for formula in agent) for agent in swarm.ask()]
        swarm.tell(np.negative(best))
        losses += best
    assert np.nanmin(losses) < 1e-20
