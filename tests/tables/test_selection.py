import numpy as np
import pandas as pd
import pytest

from snip_jax.tables.reading import Table
from snip_jax.tables.selection import find_column, select

X, RATE = [0.5, 1.5, 2.5, 4.0], [2.0, 3.0, 5.0, 8.0]


def table(**columns):
    return Table(pd.DataFrame({"x": X, **columns, "rate": RATE}, index=range(2, 6)))


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("site", list("abcd"), "holds no numbers (row 2 is 'a')"),
        ("when", pd.date_range("2026-01-01", periods=4), "holds no numbers"),
        ("Date", [45292, 45293, 45294, 45295], "holds dates"),
        ("column 1", [0, 1, 2, 3], "numbers the rows"),
        ("Sample ID", [7, 8, 10, 11], "numbers the rows"),
        ("remark", [None, None, 3, None], "mostly not numbers"),
        *[
            (name, [0.1] * 4, "error bars")
            for name in ["rate_err", "sd", "±", "sigma_rate", "rateErr", "u(rate)", "Δrate"]
        ],
    ],
)
def test_columns_that_are_left_out_and_said_to_be(name, cells, why):
    data = select(table(**{name: cells}), "rate")
    assert data.inputs == ("x",)
    assert repr(name) in data.notes[0]
    assert why in data.notes[0]


@pytest.mark.parametrize("name", ["n", "day", "sigma", "terrain", "refractive index", "error"])
def test_quantities_that_resemble_them_stay(name):
    cells = {"refractive index": [1.3, 1.4, 1.5, 1.6], "error": [-1, 0, 1, 2]}.get(name, range(4))
    data = select(table(**{name: cells}), "rate")
    assert (data.inputs, data.notes) == (("x", name), ())


def test_inputs_and_ignore_choose():
    wide = table(sd=X, z=X)
    assert select(wide, "rate", inputs=["sd,X"]).inputs == ("sd", "x")
    assert select(wide, "rate", ignore=["x"]).inputs == ("z",)


def test_incomplete_rows_are_left_out_and_counted():
    data = select(table(z=["1", "<0.1", "3", "4"], w=[1, 2, np.inf, 4]), "rate")
    np.testing.assert_array_equal(data.X, [[0.5, 1, 1], [4, 4, 4]])
    np.testing.assert_array_equal(data.y, [2, 8])
    assert data.notes == ("Left out 2 of 4 rows that lack a number (in 'z', row 3 is '<0.1').",)


def test_error_bars_and_weights_are_no_inputs():
    data = select(
        table(**{"spread (%)": [10] * 4, "n": [1, 0, 2, 2]}), "rate", (), (), "spread", "n"
    )
    assert (data.inputs, data.notes, list(data.weights)) == (("x",), (), [1, 0, 2, 2])
    np.testing.assert_allclose(data.errors, [0.2, 0.3, 0.5, 0.8])
    with pytest.raises(ValueError, match="above 0, but in 'sd', row 3 is '0'"):
        select(table(sd=[1, 0, 1, 1]), "rate", errors="sd")


def test_error_bars_and_units_in_the_targets_cells():
    data = select(table(g=["9.8 ± 0.1 m/s^2"] * 4), "g")
    assert (list(data.errors), data.units) == ([0.1] * 4, {"g": "m/s^2"})


def test_names_match_exactly_before_loosely():
    columns = ["t (s)", "T (K)", "period", "flow rate"]
    found = [find_column(name, columns, "--target") for name in ("t", "T", "Period", "flow_rate")]
    assert found == columns
    with pytest.raises(ValueError, match="could be any of"):
        find_column("T", ["T (K)", "T (°C)"], "--target")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"target": None}, "columns are 'x', 'site', 'rate'"),
        ({"target": "speed"}, "no column 'speed' .* columns are 'x', 'site', 'rate'"),
        ({"target": "site"}, "'site' holds no numbers"),
        ({"target": "rate", "inputs": ["site"]}, "'site' holds no numbers"),
        ({"target": "rate", "inputs": ["rate"]}, "cannot be an input"),
        ({"target": "rate", "ignore": ["x"]}, "No column is left"),
    ],
)
def test_a_choice_that_cannot_work_says_why(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        select(table(site=list("abcd")), **arguments)
