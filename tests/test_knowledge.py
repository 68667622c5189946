import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.parser import parse
from snip_jax.knowledge import read_knowledge


def read(**known):
    return read_knowledge(["T", "c"], **known)


def test_arithmetic_is_implied_unless_some_is_named():
    assert read(operators=["sin"]).operators == {Op.SIN, Op.ADD, Op.SUB, Op.MUL, Op.DIV}
    assert read(operators="+, *, ^ arctan").operators == {Op.ADD, Op.MUL, Op.POW, Op.ARCTAN}


def test_weights_and_error_bars_multiply():
    assert read(sample_weight=[4, 0], y_err=0.5).row_weights(2).tolist() == [4, 0]
    with pytest.raises(ValueError, match="2 weights or error bars for 3 rows"):
        read(y_err=[1, 2]).row_weights(3)


def test_a_template_is_its_text_once_it_is_filled():
    text = "A*exp(-E/(R*T))*f(c, T/2) + lambda*A + g (c)*1e-3*pi"
    template = read(template=text, constants={"R": 8.0}).template
    assert template.names == ("A", "E", "lambda")
    assert [[str(each) for each in part] for part in template.arguments] == [["x1", "x0/2"], ["x1"]]
    filled = template.filled([2.0, 3.0, 5.0], [parse("x1**2"), parse("sin(x1)")])
    expected = 2 * np.exp(-3 / 56) * 121 + 10 + np.sin(11) * 1e-3 * np.pi
    assert evaluate(filled, np.array([[7.0, 11.0]])) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("text", "names"),
    [("A*e^(-2*T/k)", "Ak"), ("A*e**-T", "A"), ("T*e**2", "e"), ("T*e^(1/2)", "e"), ("e*T", "e")],
)
def test_e_to_a_variable_power_is_an_exponential(text, names):
    assert read(template=text).template.names == tuple(names)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"operators": ["erf"]}, "Unknown operator 'erf'. Choose from"),
        ({"operators": 3}, "must be text"),
        ({"max_complexity": 0}, "count above 0"),
        ({"loss": "huber"}, "'squared' or 'robust'"),
        ({"guesses": "T + z"}, "Unknown name 'z'"),
        ({"guesses": ["T"] * 101}, "limit is 100"),
        ({"guesses": "T", "template": "a*T"}, "one or the other"),
        ({"constants": {"R": 1}}, "Give a template"),
        ({"template": "a*T", "constants": {"R": 1}}, "no constant of the template"),
        ({"template": "a*T", "constants": {"a": np.nan}}, "finite number"),
        ({"template": "a*T", "constants": {"a": "8 parsnips"}}, "Cannot read the unit"),
        ({"template": "log(y) = a*T"}, "right-hand side"),
        ({"template": "a*t + b"}, "reads no column. Their symbols are T, c"),
        ({"template": "a*erf(T)"}, "Cannot read erf"),
        ({"template": "f(T"}, "never closes"),
        ({"template": "f(T) - f(c)"}, "repeats or nests"),
        ({"template": "f(g(T))"}, "repeats or nests"),
        ({"template": "f(a*T)"}, "takes columns"),
        ({"template": "f()"}, "takes columns"),
        ({"template": "__import__('os').system('true')"}, "only numbers"),
        ({"template": "+".join(f"a{i}" for i in range(31))}, "30 constants"),
        ({"sample_weight": [1, -1]}, "-1.0 in row 1"),
        ({"sample_weight": [0, 0]}, "zero for all rows"),
        ({"y_err": [1, 0]}, "above 0"),
        ({"y_err": [[1, 2], [3, 4]]}, "shape"),
        ({"x_units": ["m"]}, "each of the 2 columns"),
        ({"y_units": "parsnips"}, "Cannot read the unit 'parsnips'"),
    ],
)
def test_bad_values_name_their_cause(known, message):
    with pytest.raises(ValueError, match=message):
        read(**known)


def test_scrambled_templates_are_read_or_refused():
    rng = np.random.default_rng(0)
    pieces = [*"Tcab()(),+-*/^ .2", "f(", "g(", "exp(", "1e3", "lambda", "**", "_f_", "é", "\n"]
    accepted = 0
    for _ in range(3000):
        try:
            template = read(template="".join(rng.choice(pieces, rng.integers(1, 9)))).template
        except ValueError:
            continue
        filled = template.filled(np.ones(30), [parse("x0")] * len(template.arguments))
        accepted += evaluate(filled, np.ones((1, 2))).shape == (1,)
        holes = template.skeleton.nodes["variable"]
        assert sorted(-1 - holes[holes < 0]) == list(range(len(template.arguments)))
    assert accepted > 100
