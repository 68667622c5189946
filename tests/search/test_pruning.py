import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate, make_tape
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula
from snip_jax.search.buffers import make_buffers
from snip_jax.search.constants import simplify_constants
from snip_jax.search.exponents import describe_inputs
from snip_jax.search.fitting import make_sample
from snip_jax.search.lifting import lift
from snip_jax.search.lowering import lower
from snip_jax.search.noise import normalised
from snip_jax.search.pruning import CUTS, cut, prune

RNG = np.random.default_rng(0)
X = RNG.uniform([1, 1, -2], [3, 3, 2], (200, 3))
NOISE = RNG.normal(size=200)
INPUTS = describe_inputs(X)


def tidied(start, law, noise=0.0):
    y = evaluate(parse(law), X) + noise * NOISE
    sample = make_sample(X, y, normalised(y, np.ones(len(y))))
    formula = prune(lift(parse(start), INPUTS.signed), sample, INPUTS, len(y))[0]
    return lower(simplify_constants(formula, sample), INPUTS.signed, np.zeros(3, bool))


@pytest.mark.parametrize(
    ("start", "law"),
    [
        ("6.0*x0**0.45*x1**-0.55", "2*pi*sqrt(x0/x1)"),
        ("x0**1.1 + 0.1*sin(x1) + 0.2", "x0"),
        ("x0*(3.0 + 2.5*x1/x0)**2*x0", "(x0 + x1)**2"),
        ("-2.0*x0/(2.0 - 2.1*exp(1.1*x1))", "x0/(exp(x1) - 1)"),
        ("x2**3*x0 - x0**2", "x0*(x2**3 - x0)"),
        ("sin(1.01*x2 + 7.8)", "cos(x2)"),
        ("exp(1.1*x1*log(x0))", "x0**x1"),
    ],
)
def test_an_exact_law_reads_as_in_a_textbook(start, law):
    assert str(tidied(start, law)) == str(parse(law))


def test_an_exact_decimal_is_not_mistaken_for_a_fraction():
    assert tidied("1.0*x0", "0.6674*x0").constants.tolist() == [0.6674]


def test_noise_keeps_no_term_and_rounds_only_what_it_allows():
    formula = tidied("2.0*x0**1.4 + 0.1*x1 + 0.1", "2.37*x0**1.5", noise=0.05)
    assert formula.constants == pytest.approx([2.37], rel=0.01)
    assert str(formula.with_constants(np.array([2.5]))) == "2.5*x0**(3/2)"


def test_the_cuts_that_only_rewrite_keep_the_values():
    formula = lift(parse("x0*x2*(x1**0.001 + x0/x2 + x1*sin(x0 + x0*x1))"), INPUTS.signed)
    draft, rewritten = make_buffers(1)[0], 0
    for index in range(len(formula)):
        for way in range(CUTS - 3, CUTS):
            if size := cut(formula.nodes, make_tape(1, 1), index, way, INPUTS, draft):
                after = evaluate(Formula(draft[:size]), X)
                np.testing.assert_allclose(after, evaluate(formula, X), atol=1e-5)
                rewritten += 1
    assert rewritten >= 8
