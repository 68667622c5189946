import numpy as np
import pytest

from snip_jax.formula.parser import parse
from snip_jax.search.lowering import lower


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
