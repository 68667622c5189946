import json

import numpy as np
import pandas as pd
import pytest
import sympy
from typer.testing import CliRunner

import snip_jax
from snip_jax.cli import app
from snip_jax.matching import entries
from snip_jax.matching.entries import read_entries

LIBRARY = """
# rates
saturating(S, E) = V*E*S/(K + S)
decay: a*exp(-t)
wave (1850) = A*sin(w*t)   # three variables
a*b**2/c
a + b + c + d
log(x0)
"""


@pytest.fixture(scope="module")
def library():
    return snip_jax.Library(LIBRARY)


def table(columns=("c", "noise", "enzyme")):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (200, len(columns))), columns=columns)
    return X, 40 * X["enzyme"] * X["c"] / (2.5 + X["c"])


def test_lines_name_their_variables():
    read = read_entries(LIBRARY.splitlines())
    assert [each.name for each in read] == ["saturating", "decay", "wave (1850)", "", "", ""]
    assert [each.variables for each in read[:3]] == [("E", "S"), ("a", "t"), ("A", "w", "t")]
    assert read_entries(["1e-3*lambda*pi*r²"])[0].variables == ("lambda", "r")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing", "no formulas"),
        ("a*b\n\n2 a", "Line 3"),
        ("2*pi", "no variable"),
        ("__import__('os').system('x')", "Line 1"),
    ],
)
def test_bad_lines_are_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_entries(text.splitlines())


def test_too_many_formulas_are_refused(monkeypatch):
    monkeypatch.setattr(entries, "MAX_FORMULAS", 2)
    with pytest.raises(ValueError, match="split the library"):
        read_entries(["a"] * 3)


@pytest.mark.parametrize(
    "columns", [("c", "noise", "enzyme"), ("enzyme", "c"), (*"pqr", "enzyme", "s", "c")]
)
def test_the_law_is_first_in_any_order_of_the_columns(library, columns):
    X, y = table(columns)
    best = library.match(X, y, top=3).iloc[0]
    assert (best["name"], best["r2"]) == ("saturating", pytest.approx(1))
    value = sympy.sympify(best["fitted"]).subs({"c": 2.5, "enzyme": 1})
    assert float(value) == pytest.approx(20)


def test_formulas_that_cannot_be_ranked_come_last():
    long = "+".join(f"sin(x**{power})" for power in range(1, 20))
    library = snip_jax.Library([long, "a*b*c*d", "a*b"])
    matches = library.match(*table(), top=3)
    assert [each.text for each in library.unread] == [long]
    assert matches.index.tolist() == [2, 0, 1] and matches["similarity"].count() == 1


def test_the_command_prints_a_table_or_json(tmp_path):
    X, y = table()
    X.assign(rate=y).to_csv(tmp_path / "rates.csv", index=False)
    (tmp_path / "laws.txt").write_text(LIBRARY, encoding="utf-16")
    command = ["match", str(tmp_path / "rates.csv"), str(tmp_path / "laws.txt"), "--top", "2"]
    lines = CliRunner().invoke(app, command).stdout.splitlines()
    assert len(lines) == 3 and "saturating = V*E*S/(K + S)" in lines[1] and "1.000000" in lines[1]
    matches = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["matches"]
    assert (len(matches), matches[0]["name"]) == (2, "saturating")
    missing = CliRunner().invoke(app, [*command[:2], "absent.txt"])
    assert missing.exit_code == 2 and "Cannot read absent.txt" in missing.stderr
