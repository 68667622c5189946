import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from matplotlib import pyplot
from scipy.optimize import curve_fit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from snip_jax import SNIPRegressor
from snip_jax.search.run import Search

X = np.random.default_rng(0).integers(1, 30, (40, 2))
FRAME = pd.DataFrame(X, columns=["mass (kg)", "E"])
Y = 2.75 * X[:, 0] * X[:, 1] ** 2


def quick(**settings):
    defaults = {"max_time": None, "max_evaluations": 500, "model": None, "random_state": 0}
    return SNIPRegressor(**defaults | settings)


@pytest.fixture(scope="module")
def fitted():
    return quick().fit(FRAME, pd.Series(Y, name="work"))


def test_the_law_is_in_the_users_names(fitted):
    mass, energy = sympy.symbols("mass E")
    assert float(fitted.sympy() / (mass * energy**2)) == pytest.approx(2.75, rel=1e-9)
    assert r"E^{2}\,\mathrm{mass}" in fitted.latex()
    np.testing.assert_allclose(fitted.predict(FRAME), Y, rtol=1e-9)


def test_a_law_with_no_constant_has_an_empty_table_of_numbers():
    x = np.linspace(1, 2, 9)
    values = quick().fit(x[:, None], x**2).constants_["value"]
    assert (len(values), values.dtype) == (0, float)


def test_the_front_holds_what_its_formulas_give():
    noisy = Y * np.random.default_rng(1).normal(1, 0.05, len(Y))
    estimator = quick().fit(X, noisy)
    front = estimator.equations_
    assert list(front.columns) == ["formula", "complexity", "loss", "r2", "chosen"]
    assert front["chosen"].sum() == 1
    assert front["complexity"].is_monotonic_increasing
    for row in front.itertuples():
        values = sympy.lambdify(["x0", "x1"], sympy.sympify(row.formula))(*X.T * 1.0)
        assert row.loss == pytest.approx(np.mean((values - noisy) ** 2), rel=1e-6)
        assert row.r2 == pytest.approx(1 - row.loss / noisy.var(), abs=1e-6)


def test_any_container_gives_the_same_formula():
    frozen = X.astype(float)
    frozen.flags.writeable = False
    expected = quick().fit(X.astype(float), Y).sympy()
    for inputs, target in [
        (X, list(Y)),
        (X.astype(np.float32), pd.Series(Y)),
        (frozen, pd.DataFrame({"y": Y})),
        (np.asfortranarray(frozen), Y),
    ]:
        assert quick().fit(inputs, target).sympy() == expected


def test_a_seed_gives_one_front_on_any_number_of_threads():
    y = np.sin(X[:, 0]) * np.sqrt(X[:, 1] + X[:, 0] ** 1.3)
    one, two = (quick(n_jobs=jobs).fit(X, y).equations_ for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_save_load_and_pickle_keep_everything(fitted, tmp_path):
    fitted.save(tmp_path / "law.json")
    for copy in SNIPRegressor.load(tmp_path / "law.json"), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(copy.predict(FRAME), fitted.predict(FRAME))
        pd.testing.assert_frame_equal(copy.equations_, fitted.equations_)
        with pytest.raises(ValueError, match="same order"):
            copy.predict(FRAME[["E", "mass (kg)"]])


def test_pipelines_and_grid_search():
    pipeline = make_pipeline(FunctionTransformer(), clone(quick()))
    search = GridSearchCV(pipeline, {"snipregressor__random_state": [1, 2]}, cv=2).fit(X, Y)
    assert search.best_score_ == pytest.approx(1)


def test_scikit_learns_own_checks():
    results = check_estimator(quick(max_evaluations=2000), on_skip=None, on_fail=None)
    assert results
    assert not [each for each in results if each["status"] == "failed"]


def test_several_targets(tmp_path):
    targets = pd.DataFrame({"work": Y, "ratio": X[:, 0] / X[:, 1]})
    quick().fit(FRAME, targets).save(tmp_path / "law.json")
    estimator = SNIPRegressor.load(tmp_path / "law.json")
    np.testing.assert_allclose(estimator.predict(FRAME), targets, rtol=1e-9)
    assert estimator.sympy()[1] == sympy.Symbol("mass") / sympy.Symbol("E")
    assert np.ptp(estimator.predict(FRAME, index=[None, 0]), axis=0).tolist()[1] == 0


def test_choosing_a_row_changes_every_export(fitted):
    estimator = pickle.loads(pickle.dumps(fitted)).choose(0)
    assert estimator.equations_["chosen"][0]
    assert estimator.sympy() == fitted.sympy(0)
    assert (estimator.verdict_, fitted.verdict_) == ("approximation", "exact")
    np.testing.assert_allclose(estimator.predict(FRAME), Y.mean())
    with pytest.raises(ValueError, match="has rows 0 to"):
        estimator.choose(99)


def test_weights_are_copies_and_the_order_of_rows_is_nothing():
    rng = np.random.default_rng(2)
    noisy, counts = Y * rng.normal(1, 0.05, len(Y)), rng.integers(0, 4, len(Y))
    weighted = quick().fit(X[::-1], noisy[::-1], sample_weight=counts[::-1])
    copied = quick().fit(X.repeat(counts, axis=0), noisy.repeat(counts))
    np.testing.assert_allclose(weighted.predict(X), copied.predict(X), rtol=1e-6)
    misses = (copied.predict(X) - noisy).repeat(counts)
    assert copied.law_.equation.loss == pytest.approx(np.mean(misses**2))


def test_a_column_of_error_bars_is_no_input(capsys):
    work = pd.Series(Y * np.random.default_rng(3).normal(1, 0.05, len(Y)), name="work")
    estimator = quick().fit(FRAME.assign(work_err=0.05 * work), work)
    assert "work_err" not in str(estimator.equations_["formula"].tolist())
    assert "Left out the column 'work_err'" in capsys.readouterr().err


def test_units_come_from_arguments_or_headers():
    for units in (["kg", "m"], {"E": "m"}):
        estimator = quick().fit(FRAME, Y * 1.01234, X_units=units, y_units="J")
        assert estimator.constants_["unit"].tolist() == ["J/kg/m^2"]


def test_a_target_does_not_take_the_name_or_the_unit_of_an_input():
    X = pd.DataFrame({"t (s)": np.arange(1.0, 9), "y": np.arange(8.0) % 3})
    law = quick().fit(X, 2.37 * X["t (s)"], y_units="m").law_
    assert (law.target, law.units) == ("y_fit", {"t (s)": "s", "y_fit": "m"})
    assert law.equation.constants[0].unit == "m/s"


def test_a_name_in_two_places_of_a_template_is_one_constant():
    def logistic(t, K, start, r):
        return K / (1 + (K / start - 1) * np.exp(-r * t))

    t = np.linspace(0, 10, 25)
    y = logistic(t, 80, 3, 0.9) + np.random.default_rng(0).normal(size=25)
    estimator = quick(template="K/(1 + (K/start - 1)*exp(-r*x0))").fit(t[:, None], y, y_err=1.0)
    values, covariance = curve_fit(logistic, t, y, [80, 3, 1], np.ones(25), absolute_sigma=True)
    constants = estimator.constants_.loc[["K", "start", "r"]]
    np.testing.assert_allclose(constants["value"], values, rtol=1e-4)
    np.testing.assert_allclose(constants["error"], np.sqrt(np.diag(covariance)), rtol=1e-3)
    np.testing.assert_allclose(
        constants["high"] - constants["low"], 3.92 * constants["error"], rtol=0.03
    )
    np.testing.assert_allclose(estimator.numpy()(t[:, None], [50, 2, 1]), logistic(t, 50, 2, 1))


def test_a_templates_given_constants_keep_their_names():
    T = np.linspace(280, 360, 12)
    estimator = quick(template="A*exp(-E/(R*x0))", constants={"R": 8.314})
    estimator.fit(T[:, None], 4e8 * np.exp(-62000 / (8.314 * T)), X_units="K", y_units="1/s")
    assert [each.unit for each in estimator.law_.equation.constants] == ["1/s", None]
    shown = sympy.lambdify("x0", sympy.sympify(estimator.law_.rounded()))(T)
    np.testing.assert_allclose(shown, estimator.predict(T[:, None]), rtol=1e-4)
    assert estimator.latex(free=True) == r"A \exp\left(- \frac{E}{R x_{0}}\right)"
    assert estimator.constants_["value"].to_dict() == pytest.approx({"A": 4e8, "E": 62000})

    estimator.set_params(constants={"R": "8.314 J/(mol K)"})
    estimator.fit(T[:, None], 4e8 * np.exp(-62000 / (8.314 * T)), X_units="K", y_units="1/s")
    assert estimator.constants_["unit"].to_dict() == {"A": "1/s", "E": "J/mol"}
    assert "R = 8.314 J/(mol K), as given" in estimator.summary()


def test_a_robust_loss_judges_the_rest():
    noisy = Y * np.random.default_rng(4).normal(1, 0.01, len(Y)) + 1e5 * (np.arange(len(Y)) == 7)
    estimator = quick(loss="robust").fit(X, noisy)
    assert (estimator.verdict_, estimator.law_.outliers) == ("fits to the noise", 1)
    assert estimator.constants_["value"].tolist() == [pytest.approx(2.75, rel=0.01)]


def test_a_warm_start_keeps_what_was_found():
    y = np.sin(X[:, 0] / 7) * X[:, 1]
    estimator = quick(guesses=["sin(0.14*x0)*x1"], warm_start=True).fit(X, y)
    estimator.set_params(guesses=None, max_evaluations=10).fit(X, y)
    assert estimator.verdict_ == "exact"
    assert clone(estimator).fit(X, y).verdict_ != "exact"
    with pytest.raises(ValueError, match="expecting 2 features"):
        estimator.fit(X[:, :1], y)
    assert estimator.verdict_ == "exact"


def test_few_noisy_rows_have_rivals_and_precise_ones_have_none():
    x = np.linspace(1, 6, 7)[:, None]
    y, noise = 5.3 * x[:, 0] / (x[:, 0] + 2.7), np.random.default_rng(0).normal(size=7)
    estimator = quick(guesses=["5.0*x0/(x0 + 3.0)"]).fit(x, y + 0.06 * noise)
    # Whichever is chosen, the true form is among those that are left open.
    left_open = [estimator.law_.text(), *estimator.rivals_["formula"]]
    assert len(left_open) >= 2 and any("x0/(x0 + 2.7" in each for each in left_open)
    for rival in estimator.rivals_.itertuples():
        values = sympy.lambdify("x0", sympy.sympify(rival.formula))(x[:, 0])
        assert np.abs(values - y).max() < 0.2
    assert estimator.fit(x, y + 1e-4 * noise).rivals_.empty


def test_a_curve_that_fits_far_better_is_a_rival_though_it_has_two_more_constants():
    x = np.linspace(1, 9, 9)
    y = 20 / (1 + 12 * np.exp(-0.55 * x)) + np.random.default_rng(1).normal(0, 0.25, 9)
    estimator = quick().fit(x[:, None], y)
    assert max([estimator.score(x[:, None], y), *estimator.rivals_["r2"]]) > 0.998


def test_the_plot_shows_the_rows_and_the_formula(fitted):
    figure = fitted.plot(FRAME, Y, y_err=0.1)
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), Y)
    np.testing.assert_allclose(figure.axes[1].lines[0].get_ydata(), 0, atol=1e-6)
    pyplot.close(figure)


def test_a_notebook_shows_the_law_once_there_is_one(fitted):
    assert "Exact: it matches" in fitted._repr_mimebundle_()["text/html"]
    assert "SNIPRegressor" in quick()._repr_html_()


def test_values_that_are_not_finite_are_named():
    holed = FRAME.astype(float)
    holed.loc[7, "E"] = np.nan
    with pytest.raises(ValueError, match="Column 'E' holds NaN in row 7"):
        quick().fit(holed, Y)
    with pytest.raises(ValueError, match="Column 'y' holds infinity in row 3"):
        quick().fit(X, np.where(np.arange(len(Y)) == 3, np.inf, Y))


@pytest.mark.parametrize("column", ["text", pd.Timestamp("2026-01-01")])
def test_a_column_that_is_not_numbers_is_named(column):
    with pytest.raises(ValueError, match="Column 'site' is not all numbers"):
        quick().fit(FRAME.assign(site=column), Y)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"max_time": 0}, "max_time must be"),
        ({"max_time": float("nan")}, "max_time must be"),
        ({"max_evaluations": 1.5}, "max_evaluations must be"),
        ({"max_evaluations": None}, "given when max_evaluations is not"),
        ({"method": "best"}, "'default' or 'paper'"),
        ({"method": "paper"}, "model must be given"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": -1}, "0 or more"),
        ({"model": "no/such/run"}, "no weights at"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing_fitted(fitted, settings, complaint):
    estimator = pickle.loads(pickle.dumps(fitted)).set_params(**settings)
    with pytest.raises(ValueError, match=complaint):
        estimator.fit(X, Y)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
def test_an_interrupted_fit_leaves_its_best_formula(monkeypatch, error):
    def interrupt(progress):
        if progress.r2 > 0.9:
            raise error

    run = Search.run
    monkeypatch.setattr("snip_jax.search.run._PROGRESS_SECONDS", 0)
    monkeypatch.setattr(Search, "run", lambda search, _: run(search, interrupt))
    y = Y * (1 + 0.1 * np.sin(X[:, 0] * X[:, 1]))
    estimator = quick(max_evaluations=100_000)
    with pytest.raises(error):
        estimator.fit(X, y)
    assert estimator.score(X, y) > 0.9
