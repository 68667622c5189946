import io
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy
from typer.testing import CliRunner

from snip_jax.cli import app
from snip_jax.search.run import Search

QUICK = ["--model", "none", "--max-evaluations", "500", "--max-time", "inf"]
FIT = ["fit", "table.csv", "--target", "Period", *QUICK]


def snip(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    length, gravity = np.random.default_rng(0).uniform(1, 10, (2, 30))
    period = 2 * np.pi * np.sqrt(length / gravity)
    frame = pd.DataFrame({"site": "=1+1", "L [m]": length, "N": gravity, "period": period})
    frame.to_csv("table.csv", index=False)
    return frame


def test_fit_prints_the_front_and_the_law():
    result = snip(*FIT)
    assert result.exit_code == 0
    assert "formula" in result.stdout
    assert "\nperiod = 2*pi*sqrt(L" in result.stdout
    assert "L is the column 'L [m]'" in result.stdout
    assert "Left out the column 'site'" in result.stderr


def test_json_is_all_that_is_printed_and_gives_the_values(table):
    report = json.loads(snip(*FIT, "--json").stdout)
    assert {"formula", "latex", "r2", "complexity", "seconds", "front"} <= set(report)
    assert (report["variables"], report["rows"]) == ({"L": "L [m]", "N_": "N"}, 30)
    function = sympy.lambdify(list(report["variables"]), sympy.sympify(report["formula"]))
    values = function(*(table[column] for column in report["variables"].values()))
    np.testing.assert_allclose(values, table["period"], rtol=1e-12)


def test_predict_matches_columns_by_name_and_writes_inert_cells(table, tmp_path):
    snip(*FIT, "--out", "law.json", "--plot", "fit.png")
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    table.loc[0, "N"] = -1
    table[["N", "site", "L [m]"]].to_csv("new.csv", index=False, sep=";", decimal=",")
    result = snip("predict", "law.json", "new.csv")
    rows = pd.read_csv(io.StringIO(result.stdout))
    np.testing.assert_allclose(rows["predicted period"], [np.nan, *table["period"][1:]])
    assert (rows["site"][0], rows["N"][0]) == ("'=1+1", -1)
    assert result.stderr == "The formula has no value on 1 of 30 rows.\n"

    (tmp_path / "new.csv").write_text("N,L [m]\n5,5\n5,500\n")
    assert "1 of 2 rows are outside the range" in snip("predict", "law.json", "new.csv").stderr
    (tmp_path / "new.csv").write_text("N,L [m]\n5,5 cm\n5,500 cm\n")
    assert "in m, not in cm" in snip("predict", "law.json", "new.csv").stderr

    table[["N"]].to_csv("new.csv", index=False)
    result = snip("predict", "law.json", "new.csv")
    assert result.exit_code == 2
    assert "needs a column named 'L [m]'" in result.stderr


def test_noise_is_said_to_hold_nothing(table):
    table.assign(period=np.random.default_rng(1).normal(5, 1, 30)).to_csv("table.csv")
    assert "Nothing was found" in snip(*FIT).stdout
    result = snip(*FIT, "--json")
    assert "Nothing was found" in result.stderr
    assert json.loads(result.stdout)["verdict"] == "nothing found"


@pytest.fixture
def line(tmp_path):
    rng = np.random.default_rng(0)
    time, bars = np.linspace(1, 10, 30), rng.uniform(0.1, 0.3, 30)
    period = 3.37 * time + 12.6 + rng.normal(0, bars)
    frame = pd.DataFrame({"t [s]": time, "period [m]": period, "sd [cm]": 100 * bars})
    frame.to_csv("table.csv", index=False)
    return time, period, bars


def test_error_bars_give_chi_squared_and_constants_have_units(line):
    time, period, bars = line
    assert "--errors COLUMN" in snip(*FIT).stderr
    report = json.loads(snip(*FIT, "--errors", "sd", "--json").stdout)
    fitted, covariance = np.polyfit(time, period, 1, w=1 / bars, cov="unscaled")
    by_unit = {each["unit"]: each for each in report["constants"]}
    for unit, value, variance in zip(["m/s", "m"], fitted, np.diag(covariance), strict=True):
        assert by_unit[unit]["value"] == pytest.approx(value, abs=0.05 * variance**0.5)
        assert by_unit[unit]["error"] == pytest.approx(variance**0.5, rel=1e-5)
    misses = (period - np.polyval(fitted, time)) / bars
    assert report["chi_squared"] == pytest.approx(misses @ misses, rel=1e-3)
    assert (report["verdict"], report["ranges"]) == ("fits to the noise", {"t [s]": [1, 10]})


def test_a_unit_option_overrides_the_header(line):
    report = json.loads(snip(*FIT, "--unit", "t=h", "--unit", "period=none", "--json").stdout)
    assert report["units"] == {"t [s]": "h"}


def test_show_and_predict_take_another_row(line):
    first = snip(*FIT, "--errors", "sd", "--out", "law.json", "--plot", "fit.svg").stdout
    assert snip("show", "law.json").stdout == re.sub(r", in [\d.]+ s", "", first)
    mean = json.loads(snip("show", "law.json", "--row", "0", "--json").stdout)
    assert (mean["complexity"], mean["verdict"]) == (1, "approximation")
    rows = pd.read_csv(io.StringIO(snip("predict", "law.json", "table.csv", "--row", "0").stdout))
    np.testing.assert_allclose(rows["predicted period [m]"], float(mean["formula"]))


def test_ctrl_c_prints_and_saves_the_best_so_far(table, monkeypatch, tmp_path):
    def interrupt(progress):
        raise KeyboardInterrupt

    table.assign(period=np.sin(table["N"] ** 3) + table["N"]).to_csv("table.csv")
    run = Search.run
    monkeypatch.setattr("snip_jax.search.run._PROGRESS_SECONDS", 0)
    monkeypatch.setattr(Search, "run", lambda search, _: run(search, interrupt))
    result = snip(*FIT, "--out", "law.json")
    assert result.exit_code == 130
    assert "\nperiod = " in result.stdout
    assert json.loads((tmp_path / "law.json").read_text())["laws"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["fit", "missing.csv", "--target", "y"], "Cannot read missing.csv: No such file"),
        (["fit", "table.csv", "--target", "y"], "The columns are 'site', 'L [m]', 'N', 'period'"),
        (["fit", "words.csv", "--target", "b"], "holds no numbers"),
        ([*FIT, "--ignore", "site", "--model", "words.csv"], "words.csv is damaged"),
        ([*FIT, "--max-time", "-1"], "above 0"),
        ([*FIT, "--out", "table.csv"], "would overwrite"),
        ([*FIT, "--out", "nowhere/law.json"], "a folder that exists"),
        ([*FIT, "--plot", "fit.doc"], ".png or .pdf or .svg"),
        ([*FIT, "--unit", "m"], "a name, = and a value"),
        ([*FIT, "--ignore", "site", "--unit", "N=wombat"], "Cannot read the unit 'wombat'"),
        ([*FIT, "--ignore", "site", "--constant", "R=big"], "a finite number"),
        ([*FIT, "--errors", "period"], "no other use"),
        ([*FIT, "--ignore", "site", "--guess", "L*mass"], "Unknown name 'mass'"),
        ([*FIT, "--ignore", "site", "--operators", "erf"], "Unknown operator 'erf'"),
        (["predict", "words.csv", "table.csv"], "not a law"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(arguments, complaint, tmp_path):
    (tmp_path / "words.csv").write_text("a,b\nred,green\n")
    result = snip(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert complaint in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_the_whole_process_imports_nothing_heavy(pytestconfig, monkeypatch):
    snip(*FIT)  # Compiles here, once, for the process below as well.
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    command = [sys.executable, "-X", "importtime", "-m", "snip_jax", *FIT, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["r2"] == pytest.approx(1)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"jax", "sklearn", "matplotlib", "tensorflow"}


def test_importing_the_package_imports_no_library(pytestconfig):
    code = "import sys, snip_jax; print(*{'jax', 'numpy', 'pandas', 'sklearn'} & set(sys.modules))"
    command = [sys.executable, "-c", code]
    assert subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True) == "\n"
