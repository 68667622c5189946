import json

import numpy as np
import pytest
import typer
from flax.traverse_util import flatten_dict

from experiments import latent_space, properties
from snip_jax.data.config import DataConfig
from snip_jax.formula.parser import parse
from snip_jax.model.config import ModelConfig
from snip_jax.model.network import Network
from snip_jax.model.weights import Weights, write_weights


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    layers = {"symbolic_layers": 1, "numeric_layers": 1, "decoder_layers": 1}
    config = ModelConfig(
        width=8, heads=2, embedder_width=8, latent=8, cosine=True, memory=2, **layers
    )
    data = DataConfig("paper", 1, 12, 40, scale_target=True)
    path = tmp_path_factory.mktemp("weights") / "tiny.safetensors"
    arrays = flatten_dict(Network(config, data).init(0), sep="/")
    write_weights(path, Weights(config, data, arrays))
    return str(path)


def test_scores_are_the_papers():
    truth = np.array([0.0, 10.0, 20.0, 10.0])
    assert properties.scores(truth, truth.mean()) == {"nmse": 1, "accuracy": 0.5}
    assert properties.scores(truth, truth + [2, -2, 3, 0]) == {"nmse": 0.085, "accuracy": 0.75}


def test_the_floor_is_what_the_points_decide():
    formulas = [parse(text) for text in ("x0**2", "-x0**2", "50*x0", "-50*x0")]
    floors = properties.floors(formulas, 100, np.random.default_rng(0))
    assert floors["non_convexity"] < 1e-3 and floors["mean_of_y"] > 0.01


def test_a_run_resumes_and_draws(weights, tmp_path):
    properties.main(tmp_path, "smoke", model=weights)
    path = tmp_path / "results.json"
    results = json.loads(path.read_text())
    assert len(results["fits"]) == 24
    lost = results["fits"].pop()
    path.write_text(json.dumps(results))
    properties.main(tmp_path, "smoke", figures=tmp_path, model=weights)
    *kept, again = json.loads(path.read_text())["fits"]
    assert kept == results["fits"] and again["nmse"] == lost["nmse"]
    assert len(list(tmp_path.glob("*.png"))) == 3
    with pytest.raises(typer.BadParameter, match="other settings"):
        properties.main(tmp_path, "smoke", model=weights, seed=1)


@pytest.mark.parametrize(
    ("text", "name"),
    [("sin(exp(x0))", "exp"), ("cos(x0**2)", "sin"), ("2*x0", "polynomial"), ("log(x0)", "other")],
)
def test_operator_classes(text, name):
    assert latent_space.operator_class(parse(text)) == name


def test_the_latent_space_is_drawn(weights, tmp_path):
    models = {"model": weights, "wide_model": weights}
    latent_space.main(tmp_path, "smoke", **models)
    assert len(list(tmp_path.glob("*.png"))) == 4
    with pytest.raises(typer.BadParameter, match="finite"):
        latent_space.main(tmp_path, between=("log(x0)", "x0"), **models)
