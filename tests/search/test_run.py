import math

import numpy as np
import pytest
import sympy

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.symbolic import to_sympy
from snip_jax.search.result import Stop
from snip_jax.search.run import Search, Settings


def table(rows=200, columns=3, low=1.0, high=4.0):
    return np.random.default_rng(0).uniform(low, high, (rows, columns))


def noise(rows):
    return np.random.default_rng(1).normal(size=rows)


def search(X, y, evaluations=300_000, load_model=None, **settings):
    return Search(X, y, Settings(math.inf, evaluations, **settings), load_model).run()


def answer(result):
    return result.front[result.chosen].formula


@pytest.mark.parametrize(
    ("law", "X"),
    [
        ("2*pi*sqrt(x0/x1)", table()),
        ("x0*x1/(x1 + x2)", table()),
        ("x0*(1 - exp(-x1/x2))", table()),
        ("sqrt(x0**2 + (x1 - x2)**2)", table()),
        ("atan(x0*x1/x2)", table()),
        ("x0*cos(7*x1)", table()),
        ("x0**3*x1 - x1**2", table(low=-3, high=3).round()),
        ("x0**5 - 2*x0**2 + x0 + 3", table(columns=1, low=-2, high=2)),
        ("x1*log(-x0)", -table()),
        ("x5*sin(x50) + x70**2", table(500, 100)),
    ],
)
def test_exact_laws_are_recovered(law, X):
    result = search(X, evaluate(parse(law), X))
    assert result.stopped == Stop.EXACT
    assert sympy.expand(to_sympy(answer(result)) - sympy.sympify(law)) == 0


def test_constants_of_any_size_are_kept():
    X = table() * [1e24, 1e22, 1e8]
    formula = answer(search(X, 6.674e-11 * X[:, 0] * X[:, 1] / X[:, 2] ** 2))
    assert str(formula) == str(parse("6.674e-11*x0*x1/x2**2"))


def test_a_peak_far_from_the_origin():
    X = table(columns=1, low=440, high=460)
    y = 3.3 * np.exp(-0.07 * (X[:, 0] - 451.3) ** 2)
    assert sorted(answer(search(X, y)).constants) == pytest.approx([-451.3, -0.07, 3.3])


def test_a_decay_over_timestamps_does_not_overflow():
    X = 1.7e9 + table(columns=1, low=0, high=500)
    y = np.exp(-(X[:, 0] - 1.7e9) / 100)
    formula = answer(search(X, y, 20_000))
    np.testing.assert_allclose(evaluate(formula, X), y, rtol=1e-6)
    np.testing.assert_allclose(sympy.lambdify("x0", to_sympy(formula))(X[:, 0]), y, rtol=1e-6)


def test_a_noisy_line_gets_no_further_term():
    X = table()
    result = search(X, (3 * X[:, 0] + 2) * (1 + 0.05 * noise(200)), 20_000)
    line = sympy.Poly(to_sympy(answer(result)), sympy.Symbol("x0"))
    assert list(map(float, line.all_coeffs())) == pytest.approx([3, 2], abs=0.2)


def test_a_search_stops_when_only_noise_is_left():
    X = table()
    result = search(X, X[:, 0] / X[:, 1] * (1 + 1e-6 * noise(200)))
    assert (result.stopped, str(answer(result))) == (Stop.NOISE, "x0/x1")


@pytest.mark.parametrize("rows", [2, 4, 12, 200])
def test_pure_noise_gives_its_mean(rows):
    y = noise(rows)
    assert answer(search(table(rows), y, 10_000)).constants == pytest.approx([y.mean()])


@pytest.mark.parametrize("value", [0.0, -2.7, 1e200])
def test_a_constant_target(value):
    result = search(table(), np.full(200, value))
    assert evaluate(answer(result), table(1)).tolist() == [value]
    assert [entry.r2 for entry in result.front] == [1]


def test_constant_and_repeated_columns_are_left_out():
    x = table(columns=1)
    assert str(answer(search(np.hstack([0 * x + 2, x, x]), x[:, 0] ** 2))) == "x1**2"
    assert answer(search(0 * x, x[:, 0])).constants == pytest.approx([x.mean()])


def lawless():
    X = table(300, 4, -2, 2)
    return X, np.tanh(X @ noise(24).reshape(4, 6)).sum(axis=1) + 0.1 * noise(300)


def test_the_front_improves_with_size_and_is_what_it_says():
    X, y = lawless()
    result = search(X, y, 15_000)
    assert (result.stopped, result.evaluations <= 15_000) == (Stop.EVALUATIONS, True)
    sizes = [entry.complexity for entry in result.front]
    assert len(sizes) > 4 and sizes == sorted(set(sizes))
    assert result.front[result.chosen].r2 > 0.8
    assert np.abs(evaluate(answer(result), table(20_000, 4, -2, 2))).max() < 3 * np.abs(y).max()
    for entry in result.front:
        assert entry.loss == pytest.approx(np.mean((y - evaluate(entry.formula, X)) ** 2))


def test_threads_do_not_change_the_result():
    assert search(*lawless(), 12_000, threads=1) == search(*lawless(), 12_000, threads=3)


def test_an_easy_law_never_loads_the_model():
    X = table()
    assert str(answer(search(X, X[:, 0] * X[:, 1], load_model=pytest.fail))) == "x0*x1"


def test_an_exception_leaves_the_best_front_so_far():
    def interrupt(progress):
        if progress.r2 > 0.3:
            raise KeyboardInterrupt

    running = Search(*lawless(), Settings(math.inf))
    with pytest.raises(KeyboardInterrupt):
        running.run(interrupt)
    result = running.result()
    assert result.stopped == Stop.INTERRUPTED and result.front[result.chosen].r2 > 0.3


def test_no_time_at_all_still_gives_an_answer():
    result = Search(*lawless(), Settings(0.0)).run()
    assert result.stopped == Stop.TIME and result.front[result.chosen].r2 >= -1e-12


@pytest.mark.parametrize(
    "law",
    [
        "3.3*exp(-0.21*x0) + 1.7*exp(-2.3*(x0 - 3.1)**2) + 2.6*exp(-1.4*(x0 - 7.2)**2)",
        "0.7 + 1.3*cos(1.9*x0 + 0.8) + 0.9*cos(7.3*x0 + 2.1)",
    ],
)
def test_a_noisy_sum_of_like_terms(law):
    X, law = np.linspace(0.1, 10, 150)[:, None], parse(law)
    formula = answer(search(X, evaluate(law, X) + 0.03 * noise(150), 20_000))
    assert len(formula.constants) == len(law.constants)
    np.testing.assert_allclose(evaluate(formula, X), evaluate(law, X), atol=0.04)


def test_ten_rough_rows_of_a_saturation_give_the_quotient():
    x = np.geomspace(2, 150, 10)
    y = 80 * x / (x + 11) + 1.5 * noise(10)
    formula = answer(search(x[:, None], y, 30_000))
    assert to_sympy(formula).is_rational_function()
    assert evaluate(formula, np.array([[11.0], [1e9]])) == pytest.approx([40, 80], rel=0.05)
