import math

import numpy as np
import pytest

from snip_jax.training.objectives import contrastive_loss, nearest_rivals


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
