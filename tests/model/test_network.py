import dataclasses

import jax
import numpy as np
import pytest

from snip_jax.data.generator import generate
from snip_jax.model.config import ComputeConfig, ModelConfig
from snip_jax.model.network import Network

encode_points = jax.jit(Network.encode_points, static_argnums=0)
encode_tokens = jax.jit(Network.encode_tokens, static_argnums=0)
logits = jax.jit(Network.logits, static_argnums=0)


def test_the_latent_ignores_the_order_of_points_and_the_padding(network):
    params, points = network.init(0), generate(network.data, (0,), 4)["points"]
    mask = np.tile(np.arange(12) < 7, (4, 1))
    latents = encode_points(network, params, points, mask)
    shuffled = points[:, [3, 0, 6, 1, 5, 2, 4, 0, 0, 0, 0, 0]]
    np.testing.assert_allclose(encode_points(network, params, shuffled, mask), latents, atol=1e-5)
    assert not np.allclose(latents[0], latents[1], atol=1e-3)
    if network.config.cosine:
        np.testing.assert_allclose(np.linalg.norm(latents, axis=1), 1, atol=1e-5)


def test_the_symbolic_latent_follows_the_order_of_tokens_and_not_the_padding(network):
    params = network.init(0)
    tokens = np.array([[1, 5, 6, 7, 2, 0, 0, 0], [1, 5, 7, 6, 2, 0, 0, 0]])
    latents = encode_tokens(network, params, tokens)
    np.testing.assert_allclose(encode_tokens(network, params, tokens[:, :5]), latents, atol=1e-5)
    assert not np.allclose(latents[0], latents[1], atol=1e-3)


def test_the_decoder_pays_for_each_token_up_to_eos(network):
    params = jax.tree.map(np.zeros_like, network.init(0))
    tokens = np.array([[1, 4, 3, 2, 0]])
    assert network.next_tokens(tokens).tolist() == [[4, 3, 2, 0, 0]]
    nats = jax.jit(Network.nats, static_argnums=0)(network, params, np.ones((1, 8)), tokens)
    uniform = np.log(len(network.data.vocabulary))
    np.testing.assert_allclose(nats, [[uniform] * 3 + [0, 0]], rtol=1e-6)


def test_cached_decoding_agrees_with_uncached(network):
    params, decoder = network.init(0), network.decoder
    latents = np.random.default_rng(0).normal(size=(4, 8)).astype(np.float32)
    tokens = generate(network.data, (0,), 4)["tokens"][:, :6]
    expected = logits(network, params, latents, tokens)

    @jax.jit
    def step(caches, token, position):
        variables = {"params": params["decoder"]}
        memories = decoder.apply(variables, latents, method="remember")
        return decoder.apply(variables, memories, caches, token, position, method="step")

    # A lane reuses its cache, so what an earlier formula left there must not count.
    caches = jax.tree.map(lambda x: x + 7, decoder.empty_caches(4))
    for position in range(6):
        actual, caches = step(caches, tokens[:, position], np.full(4, position, np.int32))
        np.testing.assert_allclose(actual, expected[:, position], atol=1e-4)


def test_remat_and_bfloat16_compute_the_same_gradient(default_network):
    params = default_network.init(0)
    tokens = generate(default_network.data, (0,), 4)["tokens"]

    def gradient(**compute):
        network = dataclasses.replace(default_network, compute=ComputeConfig(**compute))

        def loss(params):
            return (network.encode_tokens(params, tokens)[:, 0] ** 2).sum()

        leaves = jax.tree.leaves(jax.jit(jax.grad(loss))(params))
        assert {leaf.dtype.name for leaf in leaves} == {"float32"}
        return np.concatenate([np.ravel(leaf) for leaf in leaves])

    plain = gradient()
    np.testing.assert_allclose(gradient(remat=True), plain, atol=1e-5)
    assert 0 < np.linalg.norm(gradient(dtype="bfloat16") - plain) < 0.1 * np.linalg.norm(plain)


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        (ModelConfig, {"heads": 5}, "multiple of model.heads"),
        (ModelConfig, {"memory": 0}, "model.memory"),
        (ComputeConfig, {"dtype": "float16"}, "float32 or bfloat16"),
        (ComputeConfig, {"fused_attention": True}, "needs compute.dtype"),
    ],
)
def test_unsound_configs_are_refused(kind, fields, cause):
    with pytest.raises(ValueError, match=cause):
        kind(**fields)
