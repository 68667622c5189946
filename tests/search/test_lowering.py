import numpy as np
import pytest

from snip_jax.formula.parser import parse
from snip_jax.search.lifting import lift
from snip_jax.search.lowering import is_quick, lower


@pytest.mark.parametrize(
    ("text", "shortest"),
    [
        ("x1*sin(2*x0)/(1 + cos(2*x0))", "x1*tan(x0)"),
        ("x1*sin(2*x0)/sin(x0)", "2*x1*cos(x0)"),
        ("x1 + sin(2*x0)", "x1 + sin(2*x0)"),
    ],
)
def test_double_angles_go_where_that_is_shorter(text, shortest):
    assert str(lower(parse(text), np.ones(2, bool), np.zeros(2, bool), True)) == shortest


@pytest.mark.parametrize(
    ("text", "quick"),
    [
        ("x0**25*tanh(300*x0**2/x1 + 40)", True),
        ("x0*tanh(x0*x1**25 + 1)", False),
        ("x0*tanh((x0 + x1)**9)", False),
        ("tanh(x0) + tanh((x0 + 1)*(x1 + 2)*(x0 + x1)*sin(x0*x1 + 3))", False),
    ],
)
def test_a_long_or_steep_argument_of_tanh_is_kept_from_sympy(text, quick):
    assert is_quick(lift(parse(text), np.ones(2, bool))) == quick
