import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.search.problem import Problem


@pytest.mark.parametrize(
    ("text", "handicap"),
    [
        ("x0**2 + x1", 1),
        ("exp(8*x0)/x1**12", 1),
        ("x0 + 1/(x1 - 2.0001)", 2),
        ("x0 + 5*(x1/3)**150", 100),
        ("x0 + 5*exp(60*(1 - x1))", 100),
    ],
)
def test_poles_and_walls_count_against_a_formula(text, handicap):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (200, 2))
    y = evaluate(parse(text), X) * (1 + 0.01 * rng.normal(size=200))
    problem = Problem(X, y, rng)
    formula = problem.lift(parse(text))
    assert problem.assess(formula).loss == pytest.approx(handicap * problem.loss(formula))
