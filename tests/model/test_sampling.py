import jax
import numpy as np

from snip_jax.model.embedding import Ids
from snip_jax.model.network import Network
from snip_jax.model.sampling import allowed_tokens, draw_token, sample_tokens

JOBS = 2000


def sample(network, params, latents, count=JOBS, temperature=1.0, columns=2):
    uniforms = np.random.default_rng(0).random((JOBS, network.data.max_tokens), np.float32)
    uniforms[0], uniforms[1] = 0, np.nextafter(np.float32(1), np.float32(0))
    tokens = sample_tokens(
        network,
        params,
        latents,
        owners=np.arange(JOBS, dtype=np.int32) % len(latents),
        uniforms=uniforms,
        count=np.int32(count),
        temperature=np.float32(temperature),
        columns=np.int32(columns),
    )
    return np.asarray(tokens)[:count]


def random_latents():
    return np.random.default_rng(1).normal(size=(4, 8)).astype(np.float32)


def test_every_sample_is_a_formula_in_the_tables_columns(network):
    vocabulary = network.data.vocabulary
    params = network.init(0)
    if network.config.biases:  # or the 10,000 mantissas would leave the operators no chance
        params["decoder"]["head"]["bias"][:30] = 3
    tokens = sample(network, params, random_latents(), count=100, columns=1)
    assert {v for row in tokens for v in vocabulary.decode(row).variables} == {0}
    assert ((tokens == vocabulary.eos).sum(axis=1) == 1).all()
    assert (tokens[:, -1] == vocabulary.eos).any(), "no sample met the length limit"


def test_a_sample_does_not_depend_on_how_many_are_drawn(default_network):
    arguments = default_network, default_network.init(0), random_latents()
    np.testing.assert_array_equal(sample(*arguments, count=3), sample(*arguments, count=99)[:3])


def test_samples_follow_the_decoders_distribution(default_network):
    network, vocabulary = default_network, default_network.data.vocabulary
    params, latents = network.init(0), random_latents()[[0, 0, 0, 0]]
    first = sample(network, params, latents, temperature=0.7)[:, 1]
    bos = np.array([vocabulary.bos])
    logits = jax.jit(Network.logits, static_argnums=0)(network, params, latents[:1], bos[None])
    allowed = allowed_tokens(vocabulary.grammar, bos, np.array([1]), np.array([9]), 2)
    expected = jax.nn.softmax(logits[0] / 0.7, where=allowed)[0]
    frequencies = np.bincount(first, minlength=len(vocabulary)) / JOBS
    np.testing.assert_allclose(frequencies, expected, atol=0.03)


def test_zero_temperature_takes_the_likeliest_token_of_uncached_decoding(default_network):
    network, vocabulary = default_network, default_network.data.vocabulary
    params, latents = network.init(3), random_latents()
    tokens = sample(network, params, latents, count=80, temperature=0)
    np.testing.assert_array_equal(tokens, np.tile(tokens[:4], (20, 1)))
    logits = jax.jit(Network.logits, static_argnums=0)(network, params, latents, tokens[:4])
    for row, scores in zip(tokens[:4], np.asarray(logits), strict=True):
        owed = 1 + vocabulary.grammar.growth[row].cumsum()
        room = len(row) - 3 - np.arange(len(row))
        allowed = allowed_tokens(vocabulary.grammar, row, owed, room, 2)
        end = list(row).index(vocabulary.eos)
        likeliest = np.where(allowed, scores, -np.inf).argmax(axis=1)
        np.testing.assert_array_equal(row[1:end], likeliest[: end - 1])


def test_drawing_by_digit_gives_the_token_that_drawing_among_all_would():
    ids, rng = Ids(3 + 10_000 + 2, first_mantissa=3), np.random.default_rng(0)
    scores, uniform = rng.normal(size=(200, ids.rows)).astype(np.float32), rng.random(200)
    wants_mantissa = np.arange(200)[:, None] % 2 == 0
    is_mantissa = (np.arange(ids.size) >= 3) & (np.arange(ids.size) < 10_003)
    allowed = is_mantissa == wants_mantissa
    draw = jax.jit(draw_token, static_argnums=0)
    expected = draw(Ids(ids.size), ids.logits(scores), allowed, uniform, 0.7)
    actual = draw(ids, scores, allowed[:, ids.of_rows], uniform, 0.7)
    assert np.mean(actual == expected) > 0.98  # a number on a boundary may round either way
