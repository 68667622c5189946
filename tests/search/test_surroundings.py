import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.search.problem import Problem


def assert_handicap(text, X, rng, handicap):
    law = parse(text)
    problem = Problem(X, evaluate(law, X) * (1 + 0.01 * rng.normal(size=len(X))), rng)
    formula = problem.lift(law)
    assert problem.assess(formula).loss == pytest.approx(handicap * problem.loss(formula))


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
    assert_handicap(text, X, rng, handicap)


@pytest.mark.parametrize(
    ("text", "handicap"),
    [
        ("x0**3 + exp(x1)", 1),
        ("x0 + 1/x1**3", 2),
        ("x0*exp(5*x1)", 1),
        ("x0 + 1e-3*(x1/{end})**99", 100),
        ("x0 + 1e-7*exp(0.5/x1)", 100),
    ],
)
def test_walls_are_found_in_the_tails_and_gaps_of_signed_columns(text, handicap):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    X[np.abs(X[:, 1]) < 0.05, 1] = 0.05
    assert_handicap(text.format(end=np.abs(X[:, 1]).max()), X, rng, handicap)
