import math

import numpy as np
import pytest
import sympy

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.symbolic import complexity, exact_number, from_sympy, to_sympy


@pytest.mark.parametrize(
    "text", ["2*pi*sqrt(x0/x1)", "x0**(3/2)/4", "1/(exp(x0) - 1)", "sqrt(2)*asin(x0)/(2*sqrt(pi))"]
)
def test_exact_formulas_go_there_and_back(text):
    expression = sympy.sympify(text)
    assert to_sympy(parse(text)) == to_sympy(from_sympy(expression)) == expression


def test_decimals_keep_every_bit():
    value = math.nextafter(0.1, 1)
    assert parse(str(parse(f"{value!r}*x0"))).constants.tolist() == [value]


def test_a_number_is_not_spread_over_a_sum():
    x0, x1 = sympy.symbols("x0 x1")
    expression = sympy.Mul(sympy.Float(2.5, 17), x0 + 1, 1 / x1)
    assert to_sympy(from_sympy(expression)) == expression


def test_a_cotangent_is_read():
    formula = from_sympy(sympy.tan(sympy.Symbol("x0") + sympy.pi / 2))
    assert evaluate(formula, np.ones((1, 1)))[0] == pytest.approx(-1 / math.tan(1))


@pytest.mark.parametrize("text", ["I*x0", "zoo*x0", "gamma(x0)"])
def test_what_no_formula_can_hold_is_refused(text):
    with pytest.raises(ValueError, match=r"not a real number|cannot hold"):
        from_sympy(sympy.sympify(text))


def test_exact_numbers():
    assert exact_number(4 * math.pi**2) == 4 * sympy.pi**2
    assert exact_number(-1 / 3) == sympy.Rational(-1, 3)
    assert exact_number(0.123456789).is_Float


def test_complexity_counts_nodes():
    assert complexity(sympy.sympify("x0*x1 + sin(x0)")) == 6


@pytest.mark.parametrize(
    "text",
    [
        "9**9**9**9",
        "x0 + 99999999**1000",
        "x0*asin(2)",
        "0.0/0.0",
        "(9*x0/x0)**(99999999*x0/x0)",
        "sin(exp(exp(exp(9))))",
        "exp(99999999*log(3))",
    ],
)
def test_numbers_that_no_double_holds_are_not_worked_out(text):
    assert to_sympy(parse(text)) is sympy.nan


def test_constants_can_be_named():
    x0, a, b = sympy.symbols("x0 a b")
    assert to_sympy(parse("2.5*x0**2 - 1.5"), constants=[a, b]) == a * x0**2 - b


def test_a_huge_whole_power_becomes_a_decimal():
    assert to_sympy(parse("(x0**(1000**1) + 7.5)**2")).atoms(sympy.Integer) == {2}
