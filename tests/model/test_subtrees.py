import jax
import numpy as np

from snip_jax.formula.parser import parse
from snip_jax.formula.tokens import Vocabulary
from snip_jax.model.config import ComputeConfig, ModelConfig
from snip_jax.model.embedding import Ids
from snip_jax.model.subtrees import SubtreeEmbedding

VOCABULARY = Vocabulary(1, "digits")


def subtrees(texts, nodes):
    """Each formula's vectors without their positions, and its count of them."""
    tokens = np.zeros((len(texts), 24), np.int32)
    for row, text in zip(tokens, texts, strict=True):
        ids = [VOCABULARY.bos, *VOCABULARY.encode(parse(text)), VOCABULARY.eos]
        row[: len(ids)] = ids
    config = ModelConfig(width=8, heads=1, symbolic_nodes=nodes)
    ids = Ids(len(VOCABULARY), VOCABULARY.first_mantissa)
    embed = SubtreeEmbedding(config, ComputeConfig(), ids, VOCABULARY.arities)
    run = jax.jit(embed.init_with_output)
    (vectors, counts), variables = run(jax.random.key(0), tokens, (tokens > 0).sum(axis=1))
    return vectors - variables["params"]["positions"]["embedding"], counts.tolist()


def test_a_subtree_has_one_vector_wherever_it_stands():
    texts = ["sin(x0 - 2.5)", "sin(x0 - 2.5)*exp(x0)", "exp(x0)/sin(x0 - 2.5)", "sin(x0 - 2.6)"]
    (alone, first, second, other), counts = subtrees(texts, 12)
    assert counts == [6, 9, 9, 6]
    np.testing.assert_allclose([first[2], second[4]], [alone[1]] * 2, atol=1e-5)
    assert not np.allclose(other[1], alone[1], atol=1e-3)


def test_nodes_past_the_last_place_still_count():
    (one, other), counts = subtrees(["sin(cos(exp(log(x0))))", "sin(cos(exp(tan(x0))))"], 4)
    assert counts == [4, 4]
    assert not np.allclose(one[0], other[0], atol=1e-3)
