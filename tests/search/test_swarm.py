"""The swarm and Algorithm 1, on a model whose answers are known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from snip_jax.data.config import DataConfig
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.search import swarm
from snip_jax.search.paper import paper_search
from snip_jax.search.swarm import PAPER, State, Swarm, hunt


class Scripted:
    """Encodes a table as its moments, and deals out formulas in turn."""

    config = SimpleNamespace(latent=4, cosine=False)

    def __init__(self, *texts, prior="natural"):
        self.data = DataConfig(prior, 2, 200, 200, "tokens", "digits")
        self.formulas, self.tables, self.decoded = [parse(text) for text in texts], [], []

    def encode_tables(self, tables):
        self.tables.append(tables)
        return np.array([[X.mean(), X.std(), y.mean(), y.std()] for X, y in tables])

    def decode_latents(self, latents, samples, **options):
        self.decoded.append(latents)
        count = len(self.formulas)
        return [[self.formulas[agent % count]] * samples for agent in range(len(latents))]


def table(rows, columns=2):
    X = np.random.default_rng(0).uniform(10, 20, (rows, columns))
    return X, 3 * X[:, -1] ** 2 + 5


@pytest.mark.parametrize(("rows", "subset"), [(1000, 200), (300, 150), (5, 2)])
def test_the_first_population_is_that_of_appendix_e2(rows, subset):
    model = Scripted()
    latents, _ = swarm.init(model, *table(rows), np.random.default_rng(0), PAPER)
    (_, y), *others = model.tables[0]
    assert latents.shape == (50, 4)
    assert [len(y) for _, y in others] == [subset] * 15 + [min(rows, 200)] * 10
    assert np.allclose(latents[0], model.encode_tables(model.tables[0])[0])
    assert 1.5 < np.linalg.norm(latents[:25] - latents[0], axis=1).max() <= 2
    if rows > 5:
        noise = [np.std(noisy - y) / y.std() for _, noisy in others[15:]]
        np.testing.assert_allclose(noise, np.linspace(0.010, 0.028, 10), rtol=0.2)


def test_one_move_by_hand():
    latents, uniforms = np.array([[-4.0], [1.0], [3.0]]), np.full((3, 2, 1, 1), 0.75)
    # A = 1 * (2 * 0.75 - 1) and C = 2 * 0.75, so a wolf at x goes to 1 - 0.5 * |1.5 - x|.
    moved = hunt(latents, latents[1:2], 1.0, uniforms)
    np.testing.assert_allclose(moved[:, 0], [-1.75, 0.75, 0.25])
    np.testing.assert_allclose(hunt(latents + 100, latents[1:2] + 100, 1.0, uniforms), moved + 100)


def test_the_wolves_close_in_on_the_best_place_and_stay_in_bounds():
    rng = np.random.default_rng(0)
    state, best = State(rng.normal(50, 1, (50, 4)).astype(np.float32), 0), 50.5
    for _ in range(PAPER.iterations):
        fitness, before = -np.square(state.latents - best).sum(axis=1), state.latents
        fitness[0] = np.nan
        state = swarm.tell(state, fitness, rng, PAPER)
        assert before.min() <= state.latents.min() and state.latents.max() <= before.max()
    np.testing.assert_allclose(state.latents, best, atol=0.05)


def test_a_swarm_sees_the_relevant_columns_of_a_wide_table():
    X, y = table(200, 30)
    model = Scripted("x1")
    pack = Swarm(model, X, y, 0)
    assert pack.view.restore(pack.sample()[0][0]) == parse("x29")
    with pytest.raises(ValueError, match="give one each"):
        pack.tell([1.0])


def test_a_seed_gives_one_swarm():
    def moved(seed):
        pack = Swarm(Scripted("x0"), *table(50), seed)
        pack.tell(np.arange(len(pack.sample())))
        return pack.state.latents.tolist()

    assert moved(1) == moved(1) != moved(2)


def test_algorithm_1_stops_at_a_good_fit_and_answers_in_the_users_terms():
    X, y = table(200, 12)
    model = Scripted("log(x0)", "1.0 + 1.0*(3.0 + 1.0*x1)**2", prior="paper")
    _, good = paper_search(model, X, y, 0)
    assert len(model.decoded) == 1
    np.testing.assert_allclose(model.tables[0][0][0].std(axis=0), 1)
    np.testing.assert_allclose(evaluate(good, X), y, rtol=1e-5)


def test_algorithm_1_remembers_the_scores_of_skeletons(monkeypatch):
    told = []
    monkeypatch.setattr(Swarm, "tell", lambda _, fitness: told.append(fitness))
    X, y = table(200)
    model = Scripted("1.0*x1", "2.0*x1", "sqrt(-x0)")
    fitted = list(paper_search(model, X, y, 0, replace(PAPER, iterations=3)))
    assert len(set(fitted)) == 2 and len(fitted) == 4
    assert told[0] == told[1] == told[2]
    assert 0.5 < told[0][0] == told[0][1] < 0.99 and told[0][2] == -np.inf
