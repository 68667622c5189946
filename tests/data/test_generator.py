import numpy as np
import pytest

from snip_jax.data.features import encode_table, point_width
from snip_jax.data.generator import DataConfig, draw_block, draw_pair, generate
from snip_jax.data.near_misses import near_miss
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse

PAPER = DataConfig("paper", 10, 200, 200, "tokens", "digits")


@pytest.mark.parametrize("prior", ["paper", "natural"])
@pytest.mark.parametrize("features", ["tokens", "continuous"])
@pytest.mark.parametrize("constants", ["digits", "monic", "placeholder"])
def test_every_config_gives_whole_pairs(prior, features, constants):
    config = DataConfig(prior, 3, 16, 64, features, constants)
    batch, vocabulary = generate(config, (0,), 30), config.vocabulary
    assert batch["points"].shape == (30, 16, point_width(config))
    assert np.isfinite(batch["points"]).all()
    assert (batch["points"].any(axis=2) == batch["point_mask"]).all()
    for tokens in batch["tokens"].tolist():
        assert set(vocabulary.decode(tokens).variables) <= {0, 1, 2}
        end = tokens.index(vocabulary.eos)
        assert tokens[0] == vocabulary.bos and set(tokens[end + 1 :]) <= {vocabulary.pad}


def test_near_misses_share_their_inputs_and_not_their_formula():
    config, twins = DataConfig(near_misses=1.0), 0
    for seed in range(50):
        first, second = draw_block(config, np.random.default_rng(seed), 2)
        if np.array_equal(first.X, second.X):
            assert first.tokens.tolist() != second.tokens.tolist()
            np.testing.assert_array_equal(evaluate(second.formula, second.X), second.y)
            twins += 1
    assert twins > 35


def test_a_near_miss_changes_one_node():
    formula, rng = parse("2.5*x0*sin(x1)"), np.random.default_rng(0)
    misses = [near_miss(formula, 3, rng) for _ in range(100)]
    assert {(each.nodes != formula.nodes).sum() for each in misses} == {1}
    assert {parse("2.5*x0*cos(x1)"), parse("2.5*x2*sin(x1)"), parse("2.5*x0 + sin(x1)")} < {*misses}


def test_the_papers_tokens_describe_its_tables():
    rng = np.random.default_rng(0)
    for _ in range(100):
        formula, tokens, X, y = draw_pair(PAPER, rng)
        assert len(y) == 200 and np.abs(y).max() <= 1e100
        np.testing.assert_array_equal(evaluate(formula, X), y)
        np.testing.assert_allclose(PAPER.vocabulary.decode(tokens).constants, formula.constants)


def test_the_seed_decides_the_pairs():
    def tokens(*seed):
        return generate(DataConfig(), seed, 8)["tokens"].tolist()

    assert tokens(1, 2) == tokens(1, 2)
    assert tokens(1, 2) != tokens(2, 1)
    assert tokens(1) != tokens(1, 0)


@pytest.mark.parametrize("features", ["tokens", "continuous"])
def test_training_sees_a_table_as_fitting_does(features):
    X = np.random.default_rng(0).uniform(1, 2, (20, 2))
    config = DataConfig(lambda *_: ("x0/x1", X), features=features)
    batch, (points, mask) = generate(config, (0,), 1), encode_table(X, X[:, 0] / X[:, 1], config)
    np.testing.assert_array_equal(batch["points"][0], points)
    np.testing.assert_array_equal(batch["point_mask"][0], mask)


def test_a_prior_from_a_file_may_add_noise(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("def line(rng, _, rows):\n    return '3*x0', rng.random((rows, 1)), 0.1\n")
    _, _, X, y = draw_pair(DataConfig(f"{path}:line"), np.random.default_rng(0))
    assert np.std(y - 3 * X[:, 0]) / np.std(y) == pytest.approx(0.1, rel=0.2)
    with pytest.raises(ValueError, match="no function 'curve'"):
        generate(DataConfig(f"{path}:curve"), (0,), 1)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("physics", "use paper, natural"),
        ("absent.py:prior", "no file absent.py"),
        (lambda rng, *_: "x0", r"return \(formula, X\)"),
        (lambda rng, *_: (None, rng.random((9, 1))), r"return \(formula, X\)"),
        (lambda rng, *_: ("x0", rng.random(9)), "shape"),
        (lambda rng, *_: ("x0", rng.random((9, 11))), "10 columns"),
        (lambda rng, *_: ("x2", rng.random((9, 2))), "more than its 2 columns"),
        (lambda rng, *_: ("log(-x0)", rng.random((9, 1))), "must be finite"),
        (lambda rng, *_: ("x0/x0", rng.random((9, 1))), "not constant"),
    ],
)
def test_faulty_priors_are_explained(prior, message):
    with pytest.raises(ValueError, match=message):
        generate(DataConfig(prior), (0,), 1)
