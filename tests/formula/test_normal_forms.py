import numpy as np
import pytest

from snip_jax.data.paper_prior import random_function
from snip_jax.formula.canonical import to_formula, to_term
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.normal_forms import monic
from snip_jax.formula.parser import parse
from snip_jax.formula.tokens import Vocabulary


def test_the_monic_form_is_the_same_function(random_formulas, mixed_rows):
    compared = 0
    for formula in random_formulas:
        before = evaluate(formula, mixed_rows)
        after = evaluate(to_formula(monic(to_term(formula))), mixed_rows)
        if (defined := np.abs(before) < 1e6).sum() > 10:
            assert np.isclose(before[defined], after[defined], 1e-6, 1e-9).mean() > 0.9, formula
            compared += 1
    assert compared > 150


def test_a_formula_has_the_same_monic_tokens_after_sympy_has_printed_it():
    rng, encode = np.random.default_rng(0), Vocabulary(1, "monic").encode
    formulas = [random_function(rng, 1) for _ in range(60)]
    same = [np.array_equal(encode(parse(str(each))), encode(each)) for each in formulas]
    assert np.mean(same) > 0.9


@pytest.mark.parametrize(
    ("shape", "constants", "text"),
    [
        ("x0*x1**2", [3], "3*x0*x1**2"),
        ("x0 + sin(x1)", [2, 3, 4], "2*x0 + 3*sin(4*x1)"),
        ("x0/(1 + x1)", [2, 3], "2*x0/(1 + 3*x1)"),
        ("exp(x0 - 1)", [2, 3, 4], "2*exp(3*x0 - 4)"),
        ("x0**1.37", [2, 3], "2*x0**3"),
        ("x0**x1", [2, 3], "2*x0**(3*x1)"),
    ],
)
def test_a_decoded_shape_has_a_coefficient_wherever_one_can_act(shape, constants, text):
    vocabulary, X = Vocabulary(2), np.array([[0.7, 1.3], [1.9, 0.4]])
    decoded = vocabulary.decode(vocabulary.encode(parse(shape))).with_constants(np.array(constants))
    np.testing.assert_allclose(evaluate(decoded, X), evaluate(parse(text), X))
