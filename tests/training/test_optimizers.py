import jax
import numpy as np
import optax
import pytest

from snip_jax.training.optimizers import learning_rate, optimizer
from snip_jax.training.stages import plan_stages


def test_the_linear_schedule_rises_holds_and_falls(short_config):
    config = short_config(steps=100)
    config.optimizer.update(schedule="linear", cooldown=0.5, first_learning_rate=0.0)
    config.joint.update(learning_rate=1.0, warmup=10)
    rate = learning_rate(config.optimizer, *plan_stages(config))
    rates = [float(rate(step)) for step in (0, 5, 10, 50, 75, 99)]
    assert rates == pytest.approx([0, 0.5, 1, 1, 0.5, 0.02])


def test_muon_takes_the_blocks_matrices_and_adam_the_rest(short_config):
    config = short_config()
    config.optimizer.update(name="muon", first_learning_rate=1.0, muon_ratio=2.0)
    gradient = np.random.default_rng(0).normal(size=(8, 32)).astype(np.float32)
    tree = {"transformer": {"kernel": gradient}, "embed": {"embedding": gradient}}
    update = optimizer(config.optimizer, *plan_stages(config))
    steps, _ = jax.jit(update.update)(tree, update.init(tree), tree)
    np.testing.assert_allclose(steps["embed"]["embedding"], -np.sign(gradient), atol=1e-3)
    # An orthogonal matrix, times the ratio and the root of the aspect.
    singular_values = np.linalg.svd(steps["transformer"]["kernel"], compute_uv=False)
    np.testing.assert_allclose(singular_values, 2 * 2, rtol=0.35)


def test_stacking_the_matrices_leaves_muon_as_it_is(short_config):
    config = short_config()
    config.optimizer.update(name="muon", first_learning_rate=1.0, muon_ratio=1.0, clip=0.0)
    rng = np.random.default_rng(0)
    shapes = {"a": (8, 4), "b": (4, 8), "c": (8, 4)}
    tree = {"transformer": {k: rng.normal(size=v).astype(np.float32) for k, v in shapes.items()}}
    ours, plain = optimizer(config.optimizer, *plan_stages(config)), optax.contrib.muon(1.0)
    steps = [jax.jit(each.update)(tree, each.init(tree), tree)[0] for each in (ours, plain)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), *steps)
