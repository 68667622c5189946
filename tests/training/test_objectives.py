import math

import numpy as np
import pytest

from snip_jax.training.objectives import contrastive_loss, nearest_rivals, next_tokens, token_losses


def test_contrastive_loss_by_hand():
    numeric, symbolic = np.array([[1.0, 0.0], [1.0, 1.0]]), np.eye(2)
    # At temperature 1/2 the logits are [[2, 0], [2, 2]]: two ties and two leads of 2.
    expected = (math.log(2) + math.log(1 + math.exp(-2))) / 2
    assert contrastive_loss(numeric, symbolic, 0.5) == pytest.approx(expected)
    assert contrastive_loss(np.ones((8, 3)), np.ones((8, 3)), 1.0) == pytest.approx(math.log(8))


def test_a_rival_is_the_nearest_formula_with_other_tokens():
    latents = np.array([[1.0, 0.0], [1.0, 0.0], [0.8, 0.6], [0.0, 1.0]])
    tokens = np.array([[5], [5], [6], [7]])
    np.testing.assert_allclose(nearest_rivals(latents, latents, tokens), latents[[2, 2, 0, 2]])


def test_the_decoder_pays_for_each_token_up_to_eos():
    targets = next_tokens(np.array([[1, 4, 3, 2, 0]]), pad=0)
    assert targets.tolist() == [[4, 3, 2, 0, 0]]
    nats = token_losses(np.zeros((1, 5, 7)), targets, pad=0)
    np.testing.assert_allclose(nats, [[math.log(7)] * 3 + [0, 0]], rtol=1e-6)
