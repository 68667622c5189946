import numpy as np
import pytest

from snip_jax.formula.operators import ARITY, Op
from snip_jax.formula.tree import apply, constant, variable

OPS = [op for op in Op if op > Op.FACTOR] + [Op.ADD, Op.SUB, Op.MUL, Op.DIV] * 4


def draw(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        if rng.random() < 0.7:
            return variable(rng.integers(3))
        return constant(rng.uniform(0.3, 2) * rng.choice([-1, 1]))
    op = OPS[rng.integers(len(OPS))]
    if op == Op.POW and rng.random() < 0.7:
        return apply(op, draw(rng, depth - 1), constant(rng.choice([-3, -2, -0.5, 1.5, 4]), False))
    return apply(op, *(draw(rng, depth - 1) for _ in range(ARITY[op])))


@pytest.fixture(scope="session")
def random_formulas():
    """Formulas in three columns, over every operator."""
    rng = np.random.default_rng(0)
    return [draw(rng, 4) for _ in range(300)]


@pytest.fixture(scope="session")
def mixed_rows():
    """Two positive columns and a signed one."""
    return np.random.default_rng(1).uniform([0.2, 0.5, -2], [0.9, 3, 2], (40, 3))
