import numpy as np
import pytest

import snip_jax
from snip_jax.formula.parser import parse
from snip_jax.training.export import export_weights


@pytest.fixture(scope="module")
def model(default_network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    export_weights(folder / "weights.safetensors", default_network, default_network.init(0), 0)
    return snip_jax.load(folder)


def table(rows, columns=2, scale=1.0):
    X = np.random.default_rng(rows).uniform(1, 2, (rows, columns)) * scale
    return X, X[:, 0] ** 2


def test_a_batch_gives_the_latents_of_its_members(model):
    tables = [table(rows) for rows in (1, 2, 3, 5, 8, 13, 100, 200, 5000)] + [table(9, 3, 1e100)]
    latents = model.encode_tables(tables)
    assert latents.shape == (10, 8)
    np.testing.assert_allclose(np.linalg.norm(latents, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(latents, [model.encode_data(*t) for t in tables], atol=1e-5)
    assert model.encode_tables([]).shape == (0, 8)


def test_a_formula_is_read_from_text_or_a_tree(model):
    text, tree, other = model.encode_formulas(["sin(x0) + 2*x1", parse("2*x1 + sin(x0)"), "x0"])
    np.testing.assert_allclose(text, tree, atol=1e-6)
    np.testing.assert_allclose(text, model.encode_formula("sin(x0) + 2*x1"), atol=1e-6)
    assert not np.allclose(text, other, atol=1e-3)


def test_decoding_is_seeded(model):
    z = model.encode_formula("x0")
    formulas = model.decode(z, samples=1100)
    assert len(formulas) == 1100
    assert formulas[:8] == model.decode(z, samples=8) != model.decode(z, samples=8, seed=1)


def test_each_latent_of_many_gets_its_own_formulas(model):
    latents = np.random.default_rng(0).normal(size=(70, 8))
    together = model.decode_latents(latents, 20, temperature=0)
    assert together == [model.decode(z, temperature=0) * 20 for z in latents]
    assert len({formulas[0] for formulas in together}) > 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.decode(np.ones(7)), "8 finite numbers"),
        (lambda model: model.decode(np.full(8, np.nan)), "8 finite numbers"),
        (lambda model: model.decode(np.ones(8), columns=4), "use 1 to 3"),
        (lambda model: model.decode(np.ones(8), temperature=-1), "0 or more"),
        (lambda model: model.encode_formula("x7"), "x7"),
        (lambda model: model.encode_formula("sin(" * 11 + "x0" + ")" * 11), "at most 10"),
        (lambda model: model.encode_data(*table(9, 4)), "at most 3"),
    ],
)
def test_bad_input_is_explained(model, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(model)
