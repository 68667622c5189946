import json
import random

import numpy as np
import pytest
import sympy

from snip_jax.formula.parser import parse
from snip_jax.law.fitted import Equation, Law, digits_needed
from snip_jax.law.storage import MAX_BYTES, load_law, save_law

X = np.random.default_rng(0).uniform(1, 2, (20, 6))


def law_of(text, columns=("a", "b", "c", "d", "e", "f")):
    front = Equation(parse("1.5"), 1, 2.0, 0.0), Equation(parse(text), 9, 1e-3, 0.99)
    return Law(front, 1, tuple(columns), True, "y", 20)


def test_every_export_agrees_with_predict_under_reserved_names():
    columns = ["N", "S", "E", "I", "beta", "lambda"]
    law = law_of("0.123456789012345*x0*x1 + E*x2**2/x3 - sin(x4)*x5", columns)
    exact = sympy.lambdify([sympy.Symbol(name) for name in columns], law.sympy())(*X.T)
    np.testing.assert_allclose(exact, law.predict(X), rtol=1e-14)
    read = sympy.lambdify([sympy.Symbol(f"{name}_") for name in columns], sympy.sympify(law.text()))
    np.testing.assert_allclose(read(*X.T), exact, rtol=1e-14)
    assert law.rounded() == "exp(1)*E**2/I + 0.12346*N*S - lambda*sin(beta)"
    assert law.latex() == (r"\frac{e E^{2}}{I} + 0.12346 N S - \lambda \sin{\left(\beta \right)}")


def test_exact_constants_are_printed_as_such():
    law = law_of("2*pi*sqrt(x0/x1)", ["L (m)", "g"])
    assert law.rounded() == law.text() == "2*pi*sqrt(L/g)"


def test_markup_in_a_header_does_not_reach_latex():
    assert (
        law_of("x0", [r"\input{/etc/passwd}$%"]).latex() == r"\mathrm{input}_{\mathrm{etc\_passwd}}"
    )


def test_a_formula_that_cancels_keeps_the_digits_it_needs():
    seconds = 1.7e9 + X
    assert digits_needed(parse("0.123456789*x0"), X) == 5
    assert digits_needed(parse("x0 - 1700000001.23456789"), seconds) == 13


def test_predict_outside_the_domain_is_nan_with_one_warning():
    with pytest.warns(RuntimeWarning, match="2 of 3 rows") as caught:
        y = law_of("log(x0)").predict(np.array([[1.0], [-1.0], [0.0]]))
    assert len(caught) == 1
    np.testing.assert_array_equal(y, [0, np.nan, np.nan])


@pytest.fixture
def saved(tmp_path):
    save_law(law_of("0.1*x0**(3/2) - exp(x5/3)"), tmp_path / "law.json")
    return tmp_path / "law.json"


def test_a_saved_law_comes_back_exactly(saved):
    assert load_law(saved) == law_of("0.1*x0**(3/2) - exp(x5/3)")


@pytest.mark.parametrize(
    ("formula", "complaint"),
    [
        ([["add", False, False, 0, 0.0]], "not one tree"),
        ([["variable", False, False, 0, 0.0]] * 2, "not one tree"),
        ([["variable", False, False, 6, 0.0]], "not an operator"),
        ([["__import__('os')", False, False, 0, 0.0]], "not an operator"),
        ([["neg", False, False, 0, 0.0]] * 1000, "1 to 300 nodes"),
        ("x0", '"formula" is missing or wrong'),
    ],
)
def test_a_formula_that_is_not_a_tree_is_refused(saved, formula, complaint):
    document = json.loads(saved.read_text())
    document["front"][0]["formula"] = formula
    saved.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=complaint):
        load_law(saved)


def test_other_versions_and_other_files_are_refused(saved):
    newer = saved.read_text().replace('"version": 1', '"version": 2')
    cases = {newer: "version is 2", "[" * 100_000: "not a law", " " * (MAX_BYTES + 1): "limit"}
    for content, complaint in cases.items():
        saved.write_text(content)
        with pytest.raises(ValueError, match=complaint):
            load_law(saved)


def test_a_damaged_file_loads_whole_or_is_refused(saved):
    rng, text, refused = random.Random(0), saved.read_text(), 0
    for _ in range(500):
        start = rng.randrange(len(text))
        patch = rng.choice(["", "-1", "9" * 400, "null", "[]", "{}", '"', "1e999", "true"])
        saved.write_text(text[:start] + patch + text[start + rng.randrange(4) :])
        try:
            law = load_law(saved)
        except ValueError:
            refused += 1
        else:
            assert law.rounded()
    assert 0 < refused < 500
