import math

import numpy as np
import pytest
import sympy

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.symbolic import to_sympy
from snip_jax.knowledge import read_knowledge
from snip_jax.search.result import Stop
from snip_jax.search.run import Search, Settings

R = 8.314


def table(rows=100, columns=2, low=1.0, high=4.0):
    return np.random.default_rng(0).uniform(low, high, (rows, columns))


def noise(rows):
    return np.random.default_rng(1).normal(size=rows)


def search(X, y, evaluations=30_000, threads=1, **known):
    knowledge = read_knowledge([f"x{j}" for j in range(X.shape[1])], **known)
    return Search(X, y, Settings(math.inf, evaluations, threads=threads), None, knowledge).run()


def answer(result):
    return result.front[result.chosen].formula


def is_law(result, law):
    return sympy.simplify(to_sympy(answer(result)) - sympy.sympify(law)) == 0


def named(result):
    return {name: each.value for name, each in result.named.items()}


def test_a_front_of_sums_and_products_is_polynomial():
    X = table()
    result = search(X, np.sin(X[:, 0]) / X[:, 1], 8000, operators="+ - *")
    assert all(to_sympy(entry.formula).is_polynomial() for entry in result.front)
    assert result.front[result.chosen].r2 > 0.95


def test_an_allowed_function_stands_in_for_another():
    X = table(columns=1)
    result = search(X, np.cos(2 * X[:, 0]), 8000, operators=["sin"])
    functions = {type(f) for e in result.front for f in to_sympy(e.formula).atoms(sympy.Function)}
    assert functions == {sympy.sin} and result.stopped == Stop.EXACT


@pytest.mark.parametrize("limit", [1, 5, 9])
def test_max_complexity_bounds_the_front(limit):
    X = table()
    y = X[:, 0] ** 2 * np.exp(-X[:, 1]) + 0.3 * X[:, 1]
    result = search(X, y, 6000, max_complexity=limit)
    assert 0.6 * limit <= result.front[-1].complexity <= limit


def test_a_law_of_exactly_max_complexity_is_found():
    X = table()
    assert is_law(search(X, X[:, 0] / (1 + X[:, 1]), max_complexity=7), "x0/(1 + x1)")


HARD = "2.5*exp(-0.4*x0)*sin(3.1*x1 + 0.7*x0**2) + 0.8*log(x0 + 1.5*x1)"


def test_a_guess_with_rough_constants_is_fitted():
    X = -table() * [-1, 1]
    y = evaluate(parse(HARD), np.abs(X))
    guess = "2*exp(-x0/3)*sin(-3*x1 + 2*x0**2/3) + log(x0 - x1)"
    np.testing.assert_allclose(evaluate(answer(search(X, y, 1500, guesses=guess)), X), y, 1e-9)


def test_a_warm_start_keeps_the_earlier_answer():
    X = table()
    result = search(X, evaluate(parse(HARD), X), 3, warm=[parse("x0"), parse(HARD)])
    assert result.front[result.chosen].loss < 1e-20


def test_a_guess_must_keep_the_rules():
    with pytest.raises(ValueError, match="Guess 2 needs more"):
        search(table(), noise(100), guesses=["x0", "exp(x0)"], operators="sin")


def kinetics(rows=60):
    X = table(rows) * [25, 1]
    return X, 4e6 * np.exp(-45_000 / (R * (X[:, 0] + 273.15)))


def test_a_template_takes_absolute_temperatures_and_fills_its_part():
    X, rate = kinetics()
    result = search(
        X,
        rate * X[:, 1] ** 2 / (1 + 0.7 * X[:, 1]),
        template="A*exp(-E/(R*x0))*f(x1)",
        constants={"R": R},
        x_units=["°C", None],
    )
    assert result.stopped == Stop.EXACT
    assert named(result) == pytest.approx({"A": 4e6 / 0.7, "E": 45_000, "R": R})
    assert answer(result).constants[result.named["E"].index] == result.named["E"].value
    assert result.named["R"].index is None


def test_a_name_in_two_places_has_one_value():
    X = table(40, 1, 430, 470)
    y = 1.5 / 4 * np.exp(-0.5 * ((X[:, 0] - 451) / 4) ** 2) + 0.002 * noise(40)
    result = search(X, y, template="a/s*exp(-((x0 - m)/s)**2/2)")
    assert named(result) == pytest.approx({"a": 1.5, "s": 4, "m": 451}, rel=0.01)
    assert (answer(result).constants == result.named["s"].value).sum() == 2
    assert (result.stopped, result.named["s"].index) == (Stop.FINISHED, None)


@pytest.mark.parametrize(
    ("template", "law"),
    [
        ("f(x0) + g(x1)", "sin(2*x0) + 3/x1"),
        ("f(x0)*g(x1)", "exp(-x0)*(x1 + 2)"),
        ("x1/(1 + exp(f(x0/x1)))", "x1/(1 + exp(x0**2/x1**2 - 2))"),
    ],
)
def test_free_parts_are_found(template, law):
    X = table()
    assert is_law(search(X, evaluate(parse(law), X), template=template), law)


def test_names_take_a_parts_scale_and_offset():
    X = table()
    result = search(
        X, (3 * X[:, 0] ** 2 + 7) * (1 + 1e-3 * noise(100)), 5000, template="a*f(x0) + b"
    )
    assert named(result) == pytest.approx({"a": 3, "b": 7}, rel=0.01)


@pytest.mark.parametrize(
    ("template", "rows", "message"),
    [
        ("a*log(x0 - 9)", 20, "undefined on some rows"),
        ("f(log(x0 - 9))", 20, "argument of the template"),
        ("a + b*x0 + c*x1", 3, "too many unknowns"),
    ],
)
def test_a_template_that_cannot_fit_says_why(template, rows, message):
    with pytest.raises(ValueError, match=message):
        search(table(rows), noise(rows), template=template)


def test_error_bars_give_the_weighted_fit():
    X, errors = table(60, 1), np.geomspace(0.01, 3, 60)
    y = 3.3 * X[:, 0] + 2.3 + errors * noise(60)
    result = search(X, y, 5000, y_err=errors)
    line = sympy.Poly(to_sympy(answer(result)), sympy.Symbol("x0")).all_coeffs()
    assert list(map(float, line)) == pytest.approx(np.polyfit(X[:, 0], y, 1, w=1 / errors), 2e-3)
    np.testing.assert_allclose(result.weights, 1 / errors)


def test_rows_of_no_weight_have_no_say():
    X, weights = table(), np.arange(100) % 3
    y = np.where(weights, X[:, 0] / X[:, 1], 1e6 * noise(100))
    result = search(X, y, sample_weight=weights)
    assert is_law(result, "x0/x1") and result.front[result.chosen].r2 == pytest.approx(1)
    mean = answer(search(X, noise(100), 3000, sample_weight=weights)).constants
    assert mean == pytest.approx([np.average(noise(100), weights=weights)])


@pytest.mark.parametrize(("every", "wildness"), [(50, 1e15), (50, 3.0), (7, 30.0)])
def test_a_robust_loss_finds_the_law_of_the_rest(every, wildness):
    X = table(200)
    y = X[:, 0] * np.exp(-X[:, 1] / 2)
    y[::every] += wildness * noise(200)[::every]
    result = search(X, y, loss="robust")
    assert is_law(result, "x0*exp(-x1/2)") and result.stopped == Stop.EXACT
    assert np.flatnonzero(result.weights == 0).tolist() == list(range(0, 200, every))


def test_a_robust_loss_on_noisy_rows():
    X = table(200)
    y = 2.7 * X[:, 0] ** 2 / X[:, 1] + 0.1 * noise(200)
    y[::50] *= -40
    result = search(X, y, 8000, loss="robust")
    assert answer(result).constants == pytest.approx([2.7], rel=0.01)
    assert (result.weights == 0).sum() == 4 and result.front[result.chosen].r2 > 0.999


def test_arrhenius_from_celsius():
    X, rate = kinetics(25)
    result = search(X[:, :1], rate * (1 + 0.03 * noise(25)), x_units=["degC"], y_units="1/s")
    assert min(answer(result).constants) == pytest.approx(-45_000 / R, rel=0.05)
    assert 273.15 in answer(result).nodes["value"][~answer(result).nodes["free"]]


def test_a_law_in_celsius_itself_stays_plain():
    X = table()
    for law in ("x0*x1", "x0*x1 + sin(x1)", "x0**2/(1 + x1)"):
        assert is_law(search(X, evaluate(parse(law), X), x_units=["°C", "m"]), law)


def test_groups_find_a_law_of_many_columns():
    X = table(200, 6)
    units = ["m", "kg", "s", "K/s^2*m", "s", "K"]
    law = "x0*x1/x2*tanh(x3*x4**2/(x0*x5))*(1 + x4/x2)"
    y = evaluate(parse(law), X)
    assert search(X, y, 12_000, x_units=units, y_units="kg m/s").front[-1].loss < 1e-20


def test_a_constant_with_units_is_reached_and_stays_in_sight():
    X = table()
    result = search(X, X[:, 0] + X[:, 1], x_units=["m", "s"], y_units="m")
    assert answer(result).constants == pytest.approx([1.0])


def test_threads_do_not_change_an_informed_search():
    X = table(60, 3)
    y = np.tanh(X[:, 0] / X[:, 1]) * X[:, 2] + 0.05 * noise(60)
    for known in (
        {"x_units": ["m", "km", "°C"], "y_units": "K", "loss": "robust"},
        {"template": "a*f(x0, x1)*g(x2)"},
    ):
        assert search(X, y, 9000, **known) == search(X, y, 9000, threads=3, **known)


def test_the_papers_method_refuses_what_it_would_ignore():
    knowledge = read_knowledge(["x0", "x1"], loss="robust")
    with pytest.raises(ValueError, match="paper's method takes no"):
        Search(table(), noise(100), Settings(method="paper"), pytest.fail, knowledge)
