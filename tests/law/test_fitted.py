import numpy as np
import pytest
import sympy

from snip_jax.formula.parser import parse
from snip_jax.law.appraisal import digits_needed


def test_every_export_agrees_with_predict_under_reserved_names(law_of, rows):
    columns = ["N", "S", "E", "I", "beta", "lambda"]
    law = law_of("0.123456789012345*x0*x1 + E*x2**2/x3 - sin(x4)*x5", columns)
    exact = sympy.lambdify([sympy.Symbol(name) for name in columns], law.sympy())(*rows.T)
    np.testing.assert_allclose(exact, law.predict(rows), rtol=1e-14)
    read = sympy.lambdify([sympy.Symbol(f"{name}_") for name in columns], sympy.sympify(law.text()))
    np.testing.assert_allclose(read(*rows.T), exact, rtol=1e-14)
    assert law.rounded() == "exp(1)*E**2/I + 0.12346*N*S - lambda*sin(beta)"
    assert law.latex() == (r"\frac{e E^{2}}{I} + 0.12346 N S - \lambda \sin{\left(\beta \right)}")


def test_exact_constants_are_printed_as_such(law_of):
    law = law_of("2*pi*sqrt(x0/x1)", ["L (m)", "g"])
    assert law.rounded() == law.text() == "2*pi*sqrt(L/g)"


def test_long_fractions_and_large_numbers_are_printed_as_decimals(law_of):
    assert law_of("393361234.5/(x0 + 5463/20)**(3/2)").rounded() == "3.9336e+08/(a + 273.15)**(3/2)"


def test_words_are_spaced_in_latex(law_of):
    assert law_of("x0*x1", ["depth", "width"]).latex() == r"\mathrm{depth}\,\mathrm{width}"


def test_latex_claims_no_digit_that_was_rounded_away(law_of):
    assert law_of("61773.2*x0").latex() == "61773 a"


def test_markup_in_a_header_does_not_reach_latex(law_of):
    assert law_of("x0", [r"\input{/etc/passwd}$%"]).latex() == r"\mathrm{input\ etc\ passwd}"


def test_a_formula_that_cancels_keeps_the_digits_it_needs(rows):
    seconds = 1.7e9 + rows
    assert digits_needed(parse("0.123456789*x0"), rows) == 5
    assert digits_needed(parse("x0 - 1700000001.23456789"), seconds) == 13


def test_predict_outside_the_domain_is_nan_with_one_warning(law_of):
    with pytest.warns(RuntimeWarning, match="2 of 3 rows") as caught:
        y = law_of("log(x0)").predict(np.array([[1.0], [-1.0], [0.0]]))
    assert len(caught) == 1
    np.testing.assert_array_equal(y, [0, np.nan, np.nan])
