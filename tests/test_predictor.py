import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from snip_jax import PropertyPredictor
from snip_jax.data.config import DataConfig
from snip_jax.formula.parser import parse
from snip_jax.model.config import ModelConfig
from snip_jax.model.network import Network
from snip_jax.model.pretrained import Model

# The property is which function a formula has, in the user's own units.
WORTH = {"sin": 1000.0, "exp": 2000.0, "log": 4000.0}
TEXTS = [f"{name}({a}*x0 + {b})" for a in range(2, 9) for b in range(1, 5) for name in WORTH]
VALUES = np.array([WORTH[text[:3]] for text in TEXTS])


@pytest.fixture(scope="module")
def model():
    layers = {"symbolic_layers": 1, "numeric_layers": 1, "decoder_layers": 1}
    config = ModelConfig(
        width=16, heads=2, pre_norm=True, embedder_width=8, latent=8, memory=2, **layers
    )
    network = Network(config, DataConfig(max_variables=1, max_tokens=12))
    return Model(network, network.init(0))


def predictor(model, encoder="frozen", **settings):
    settings = {"learning_rates": [3e-3], "max_steps": 60, "batch_size": 16} | settings
    return PropertyPredictor(model, encoder, **settings)


@pytest.mark.parametrize("encoder", ["frozen", "finetuned", "scratch"])
def test_it_learns_and_trains_the_encoder_only_if_asked(model, encoder):
    before = jax.tree.map(np.copy, model.params)
    fitted = predictor(model, encoder).fit(TEXTS[:66], VALUES[:66])
    assert fitted.score(TEXTS[66:], VALUES[66:]) > (0.5 if encoder == "frozen" else 0.9)
    same = np.allclose(fitted.encode(TEXTS[:3]), model.encode_formulas(TEXTS[:3]), atol=1e-4)
    assert same == (encoder == "frozen")
    assert jax.tree.all(jax.tree.map(np.array_equal, before, model.params))


def test_scratch_owes_nothing_to_the_weights(model):
    other = Model(model.network, model.network.init(1))
    first, second = (predictor(each, "scratch").fit(TEXTS, VALUES) for each in (model, other))
    assert np.array_equal(first.predict(TEXTS), second.predict(TEXTS))


def test_a_rate_that_diverges_is_passed_over(model):
    assert predictor(model, learning_rates=[1e30, 3e-3]).fit(TEXTS, VALUES).learning_rate_ == 3e-3
    lost = predictor(model, learning_rates=[1e30]).fit(TEXTS, VALUES)
    assert lost.steps_ == 0 and lost.predict(["x0"]) == pytest.approx(VALUES.mean())


def test_every_form_of_a_formula_gets_one_answer(model):
    fitted = pickle.loads(pickle.dumps(predictor(model).fit(TEXTS, VALUES)))
    expected = fitted.predict(TEXTS)
    for formulas in (map(parse, TEXTS), pd.Series(TEXTS), np.stack([*map(model.tokens, TEXTS)])):
        assert np.array_equal(fitted.predict(formulas), expected)


@pytest.mark.parametrize(
    ("settings", "formulas", "values", "message"),
    [
        ({"encoder": "warm"}, TEXTS, VALUES, "frozen, finetuned, scratch"),
        ({"max_steps": 0}, TEXTS, VALUES, "max_steps"),
        ({"learning_rates": 0.1}, TEXTS, VALUES, "learning_rates"),
        ({}, TEXTS, VALUES[1:], "one for each"),
        ({}, TEXTS, VALUES * np.nan, "NaN"),
        ({}, TEXTS[:4], VALUES[:4], "at least 5"),
        ({}, [], [], "no formulas"),
        ({}, "x0", [1], "as a list"),
        ({}, ["x0", "x1"], [1, 2], "At index 1"),
        ({}, np.full((6, 12), 10**6), VALUES[:6], "not tokens"),
    ],
)
def test_bad_input_is_refused(model, settings, formulas, values, message):
    with pytest.raises(ValueError, match=message):
        predictor(model, **settings).fit(formulas, values)


def test_it_must_be_fitted_first(model):
    with pytest.raises(NotFittedError):
        predictor(model).predict(TEXTS)
