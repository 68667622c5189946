import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from snip_jax.tables.naming import latex_name, parsable, symbol_names


def test_headers_become_readable_symbols():
    headers = ["mass (kg)", "T [°C]", "Δp", "2nd", "flow rate", "log(x)", "pi", "E", "%"]
    expected = ("mass", "T", "Δp", "x_2nd", "flow_rate", "log_x", "pi_", "E", "x")
    assert symbol_names(headers) == expected


def test_a_unit_needs_no_bracket():
    headers = ["t / min", "flow, m3/s", "T/°C", "x/L", "length, total"]
    assert symbol_names(headers) == ("t", "flow", "T", "x_L", "length_total")


def test_units_tell_columns_apart_where_they_must():
    assert symbol_names(["T (K)", "T (°C)", "a b", "a-b"]) == ("T_K", "T_C", "a_b", "a_b_2")


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.text(max_size=6) | st.sampled_from(["E", "E_", "lambda", "x_2"]), max_size=5))
def test_any_headers_give_distinct_symbols_that_sympy_reads_back(headers):
    names = [parsable(name) for name in symbol_names(headers)]
    assert len(set(names)) == len(headers)
    assert [sympy.sympify(name) for name in names] == [sympy.Symbol(name) for name in names]


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("E", "E"),
        ("m1", "m_{1}"),
        ("lambda", r"\lambda"),
        ("beta_max", r"\beta_{\mathrm{max}}"),
        ("Δp", r"\Delta p"),
        ("mbar", r"\mathrm{mbar}"),
        ("a_b_c", r"a_{b\_c}"),
        ("Body_mass_2", r"\mathrm{Body\ mass\ 2}"),
        ("Re_c", r"\mathrm{Re}_{c}"),
        ("pi_", r"\pi"),
    ],
)
def test_latex_names(name, latex):
    assert latex_name(name) == latex
