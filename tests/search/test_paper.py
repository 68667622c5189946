"""Another optimiser in the swarm's place."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from snip_jax.data.config import DataConfig
from snip_jax.formula.parser import parse
from snip_jax.search.paper import paper_search
from snip_jax.search.swarm import PAPER


class Threshold:
    """Decodes the right formula only from latents far from the first."""

    config = SimpleNamespace(latent=4, cosine=False)
    data = DataConfig("natural", 2, 200, 200, "tokens", "digits")

    def encode_tables(self, tables):
        return np.zeros((len(tables), 4))

    def decode_latents(self, latents, samples, **options):
        return [[parse("1.0*x1" if z[0] > 15 else "1.0*x0")] * samples for z in latents]


def test_an_optimiser_is_told_each_population_and_moves_it():
    told = []

    def striding(first):
        return SimpleNamespace(tell=told.append, ask=lambda: first + 10 * len(told))

    X = np.random.default_rng(0).normal(size=(50, 2))
    search = Threshold(), X, 3 * X[:, 1], 0, replace(PAPER, iterations=5)
    assert list(paper_search(*search, striding))[-1].variables == (1,)
    assert np.shape(told) == (2, 50) and np.max(told) < 0.5
    assert {formula.variables for formula in paper_search(*search)} == {(0,)}
