import numpy as np
import optax
import pytest

from snip_jax.model.embedding import Ids

IDS = Ids(size=3 + 10_000 + 2, first_mantissa=3)


def test_a_mantissa_is_made_of_its_digits():
    weights = np.asarray(IDS.weights(np.array([2, 3 + 5432, 10_004])))
    assert [np.flatnonzero(row).tolist() for row in weights] == [[2], [8, 17, 26, 35], [44]]


def test_a_mantissas_logit_is_the_sum_of_its_digits():
    scores = np.random.default_rng(0).normal(size=IDS.rows).astype(np.float32)
    spelled = np.asarray(IDS.weights(np.arange(IDS.size))) > 0
    np.testing.assert_allclose(IDS.logits(scores), spelled @ scores, atol=1e-5)


@pytest.mark.parametrize("ids", [IDS, Ids(IDS.size)])
def test_nats_are_the_cross_entropy_of_the_logits(ids):
    targets = np.array([0, 2, 3, 3 + 5432, 3 + 9999, 10_004])
    scores = np.random.default_rng(0).normal(size=(len(targets), ids.rows)).astype(np.float32)
    expected = optax.softmax_cross_entropy_with_integer_labels(ids.logits(scores), targets)
    np.testing.assert_allclose(ids.nats(scores, targets), expected, rtol=1e-5)
