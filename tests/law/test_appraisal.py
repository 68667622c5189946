import numpy as np
import pytest
from scipy import optimize, stats

from snip_jax.formula.parser import parse
from snip_jax.law.appraisal import Appraisal
from snip_jax.law.equation import Verdict
from snip_jax.law.residuals import Neighbours
from snip_jax.search.fitting import fit_constants

X = np.linspace(1, 5, 40)[:, None]
x = X[:, 0]
NOISE = np.random.default_rng(0).normal(size=40)


def test_a_lines_errors_and_intervals_are_the_textbooks(appraised):
    y = 3.3 * x[::5] + 2.2 + 0.3 * NOISE[::5]
    slope, intercept = appraised(["1.0*x0 + 1.0"], X[::5], y).equation.constants
    expected, t = stats.linregress(x[::5], y), stats.t.ppf(0.975, 6)
    assert slope.error == pytest.approx(expected.stderr)
    assert intercept.error == pytest.approx(expected.intercept_stderr)
    assert slope.low == pytest.approx(expected.slope - t * expected.stderr)
    assert slope.high == pytest.approx(expected.slope + t * expected.stderr)


def test_a_prefactors_interval_follows_its_curved_valley(appraised):
    kelvin = np.linspace(290, 310, 10)
    y = 1e7 * np.exp(-6000 / kelvin) * (1 + 0.08 * NOISE[:10])
    prefactor, _ = appraised(["1e7*exp(-6000.0/x0)"], kelvin[:, None], y).equation.constants
    assert 0 < prefactor.low < prefactor.value < 2 * prefactor.error

    def least_misfit(value):
        def misfit(energy):
            return np.sum((y - value * np.exp(-energy / kelvin)) ** 2)

        return optimize.minimize_scalar(misfit, bounds=(3000, 9000)).fun

    for end in (prefactor.low, prefactor.high):
        rise = 8 * (least_misfit(end) / least_misfit(prefactor.value) - 1)
        assert rise == pytest.approx(stats.f.ppf(0.95, 1, 8), rel=0.03)


def test_constants_that_stand_in_for_each_other_are_undetermined(appraised):
    law = appraised(["1.0*x0 + 2.0*x0 + 1.0"], X, 3 * x + 1 + 0.1 * NOISE)
    assert [np.isinf(each.error) for each in law.equation.constants] == [True, True, False]


def test_error_bars_set_the_errors_unless_chi_squared_rejects_them(appraised):
    y = 3.3 * x + 0.1 * NOISE
    right, small = (appraised(["1.0*x0"], X, y, np.full(40, bar)).equation for bar in (0.1, 0.02))
    assert right.verdict is Verdict.NOISE
    assert right.constants[0].error == pytest.approx(0.1 / np.linalg.norm(x))
    assert (small.verdict, small.chi_squared) == (
        Verdict.APPROXIMATION,
        pytest.approx(25 * right.chi_squared),
    )
    scatter = appraised(["1.0*x0"], X, y).equation.constants[0].error
    assert small.constants[0].error == pytest.approx(scatter)


@pytest.mark.parametrize(
    ("text", "y", "verdict"),
    [
        ("1.0*exp(x0)", 2.7 * np.exp(x), Verdict.EXACT),
        ("1.0*exp(x0)", (2.7 * np.exp(x)).round(3), Verdict.EXACT),
        ("1.0*exp(x0)", (2.7 * np.exp(x)).astype(np.float32).astype(float), Verdict.EXACT),
        ("1.0", np.full(40, 2.5), Verdict.EXACT),
        ("1.0*exp(x0)", (2.7 * np.exp(x) + 0.01 * NOISE).round(3), Verdict.NOISE),
        ("1.0*x0", (2.7 * x).round(), Verdict.NOISE),
        ("1.0*x0", 2.7 * x + 1e-7 * x**2, Verdict.APPROXIMATION),
        ("1.0*x0 + 1.0", np.sqrt(x) + 0.01 * NOISE, Verdict.APPROXIMATION),
        ("1.0", 5 + NOISE, Verdict.NOTHING),
    ],
)
def test_verdicts(appraised, text, y, verdict):
    assert appraised([text], X, y).equation.verdict is verdict


@pytest.mark.parametrize("text", ["3.0*x0", "3.0*x0 + 50.0*exp(-900.0*(x0 - 1)**2)"])
def test_an_outlier_is_pointed_out_whether_it_is_missed_or_met(appraised, text):
    row = appraised([text], X, 3 * x + 0.1 * NOISE + 50 * (x == 1)).equation
    assert row.verdict is Verdict.APPROXIMATION
    assert "robust loss" in row.reason


@pytest.mark.parametrize(("slope", "is_fluke"), [(0.0, True), (0.2, False)])
def test_a_spike_through_one_row_of_noise_is_a_fluke(slope, is_fluke):
    y = 5 + slope * x + 0.1 * NOISE + 50 * (x == 1)
    formula = parse("5.0 + 0.1*x0 + 50.0*exp(-900*(x0 - 1)**2)")
    appraisal = Appraisal(X, y, np.ones(40), False, fit_constants(formula, X, y)[0])
    assert appraisal.is_fluke() is is_fluke


def test_noise_is_seldom_taken_for_a_pattern_even_among_sorted_replicates():
    rng, alarms = np.random.default_rng(0), 0
    inputs = np.repeat(rng.random((10, 2)), 4, axis=0)
    neighbours = Neighbours(inputs, [0])
    for _ in range(500):
        alarms += neighbours.alike(np.sort(rng.normal(size=(10, 4))).ravel())
    assert alarms <= 12


def test_rivals_are_what_the_rows_cannot_rule_out(appraised):
    texts = ["1.0", "1.0*sqrt(x0) + 1.0", "1.0*log(x0) + 1.0*x0 + 1.0", "1.0*log(x0) + 1.0"]
    assert appraised(texts, X, 2 * np.log(x) + 0.5 * NOISE).rivals == (1,)
    assert appraised(texts, X, 2 * np.log(x) + 0.01 * NOISE).rivals == ()
