import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import MAX_DEPTH, MAX_LENGTH, parse


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x0**2 + x1", -1.0),
        ("2^x1^2", 512.0),
        ("x1**(3/2)/sqrt(x1)", 3.0),
        ("Abs(x0 - x1) + abs(-1.5)", 2.5),
        ("atan(1)*4 - pi + log(E)", 1.0),
        ("x0² × ln(x1) − log10(1000)·π", 4 * math.log(3) - 3 * math.pi),
        ("arcsin(1/x0) + acos(1)", math.pi / 6),
    ],
)
def test_known_values(text, value):
    assert evaluate(parse(text), np.array([[2.0, 3.0]]))[0] == pytest.approx(value)


def test_only_decimals_are_fitted():
    assert parse("2*x0**(3/2) - 0.5*pi + 1e3").constants.tolist() == [0.5, 1000.0]


def test_given_names_come_before_constants():
    assert parse("E*m", ["m", "E"]) == parse("x1*x0")


def test_reserved_words_are_names_like_any_other():
    assert parse("lambda*in/E_", ["lambda", "in", "E"]) == parse("x0*x1/x2")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Cannot read"),
        ("x0 +", "Cannot read"),
        ("y + 1", "Unknown name 'y'"),
        ("gamma(x0)", "the functions of one operand are"),
        ("x0.real", "may hold only"),
        ("True", "Unknown name"),
        ("1e999", "too large"),
        ("x0+" * MAX_LENGTH + "1", "the limit is"),
        ("-" * (MAX_DEPTH + 1) + "x0", "nested more than"),
        ("-" * 19_000 + "x0", "nested more than"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)


def test_code_is_not_run(tmp_path):
    with pytest.raises(ValueError, match="Cannot read"):
        parse(f"open({str(tmp_path / 'made')!r}, 'w')")
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("x01.e+-*/^() sin,'\\\0é[]", max_size=14))
def test_any_text_is_a_formula_or_a_value_error(text):
    with contextlib.suppress(ValueError):
        assert len(parse(text)) >= 1


def test_what_is_printed_reads_back_with_the_same_values(random_formulas, mixed_rows):
    compared = 0
    for formula in random_formulas[:100]:
        values = evaluate(formula, mixed_rows)
        if np.isfinite(values).all() and np.abs(values).max() < 1e6:
            again = evaluate(parse(str(formula)), mixed_rows)
            np.testing.assert_allclose(again, values, rtol=1e-6, atol=1e-9)
            compared += 1
    assert compared > 30
