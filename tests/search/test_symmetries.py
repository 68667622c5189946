import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import constant, factor
from snip_jax.search.episodes import Outcome
from snip_jax.search.problem import Problem
from snip_jax.search.substitution import substitute_in_factors
from snip_jax.search.symmetries import Reduction, find_reduction
from snip_jax.search.tracks import ReducedTrack

X = np.random.default_rng(0).uniform(1, 3, (300, 4))


def problem_of(law):
    return Problem(X, evaluate(parse(law), X), np.random.default_rng(0))


def reduction_of(law, approximation=None):
    problem = problem_of(law)
    return find_reduction(problem, problem.assess(problem.lift(parse(approximation or law))))


@pytest.mark.parametrize(
    ("law", "scale", "columns"),
    [
        ("x3**2*sin(x0 - x1)*tanh(x2)", "x3**2", ["x0 - x1", "x2"]),
        ("cos(x0 + x1 + x2)/sqrt(x3)", "1/sqrt(x3)", ["x0 + x1 + x2"]),
        ("exp(-x0*x1**2*x2**3/20)", "1", ["x0*x1**2*x2**3"]),
        ("1/sqrt((x0 - x1)**2 + (x2 - x3)**2)", "1", ["x0 - x1", "x2 - x3"]),
    ],
)
def test_a_laws_symmetries(law, scale, columns):
    found = reduction_of(law)
    np.testing.assert_allclose(evaluate(found.scale, X), evaluate(parse(scale), X))
    assert [str(each) for each in found.columns] == columns


def test_an_approximation_shows_them_too():
    found = reduction_of("x2*tanh(x0*x1/9)", "x2*x0**1.001*x1/9/(1 + (x0*x1/9)**2/3.2)")
    assert (str(found.scale), *map(str, found.columns)) == ("x2", "x0*x1")


@pytest.mark.parametrize("law", ["sin(x0)*x1 + exp(x1*x2/3)*cos(x3)*(1 + x2)", "x0*x1/x2", "2"])
def test_no_symmetry_or_nothing_left_to_search(law):
    assert reduction_of(law) is None


@pytest.mark.parametrize("odd", [False, True])
@pytest.mark.parametrize("exponent", [1.0, 2.0, -1.0, 0.5])
def test_a_factor_keeps_its_sign_rule_over_a_difference(exponent, odd):
    formula = factor(constant(3.0), 0, exponent, odd=odd)
    whole = substitute_in_factors(formula, [parse("x0 - x1")], np.array([True]))
    np.testing.assert_allclose(evaluate(whole, X), evaluate(formula, X[:, :1] - X[:, 1:2]))


def test_an_exact_formula_of_the_narrow_table_is_one_of_the_whole():
    whole = problem_of("x3*exp(x0 - 4*x1)*sin(x1 - x2)")
    reduction = Reduction(parse("x3"), (parse("x0 - 4*x1"), parse("x1 - x2")))
    track = ReducedTrack(whole, reduction, np.random.default_rng(0))
    assert track.problem.negated.tolist() == [True, False]
    inner = track.problem.assess(track.problem.lift(parse("exp(x0)*sin(x1)")))
    (candidate,) = track.outward(Outcome([inner], 1), track.front).candidates
    assert candidate.exact
