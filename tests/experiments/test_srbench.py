import functools
import http.server
import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.model_selection import train_test_split

from experiments.batch import results
from experiments.batch.fitting import Fitter, Method
from experiments.benchmark import worker
from experiments.benchmark.expressions import read, rms
from experiments.srbench import datasets, figures, protocol, report, solution
from experiments.srbench.__main__ import main
from experiments.srbench.method import regressor

SHARED = Path(__file__).parents[3] / "shared/srbench"
METHOD = Method("default", None, 1)
needs_data = pytest.mark.skipif(not SHARED.is_dir(), reason="no benchmark data")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the batch binds cores")


@pytest.fixture
def data(tmp_path):
    datasets.make_up(tmp_path / "pmlb")
    return tmp_path / "pmlb"


@pytest.mark.parametrize(
    ("found", "law", "r2", "solved"),
    [
        ("6.28319*x0/x1", "2*pi*x0/x1", 1, True),
        ("5*x0/x1", "2*pi*x0/x1", 0.9, True),
        ("x0*x1 + 0.3", "x0*x1", 0.9, True),
        ("x0*x1 + 0.00009*x1", "x0*x1", 1, True),
        ("x0*x1 + 0.002*x1", "x0*x1", 1, False),
        ("x0*(x1 + 1)", "x0*x1 + x0", 1, True),
        ("x0**1.01*x1", "x0*x1", 1, False),
        ("5*x0*x1", "x0*x1", 0.5, False),
        ("x0*x1", "x0*x1", None, False),
        ("0.00005*x0", "0.00005*x0", 1, False),
    ],
)
def test_srbenchs_rule_for_a_symbolic_solution(found, law, r2, solved):
    assert list(solution.assess(found, law, r2))[-1] == {"solution": solved}


def test_a_formula_that_sympy_cannot_finish_is_no_solution(monkeypatch):
    monkeypatch.setattr(solution, "CPU_SECONDS", 0.01)
    slow = "(sin(x0 + x1) + tan(x0*x1) + 1)**12/(cos(x0) + x1)**9"
    assert solution.assess_in_time(slow, slow, 1) == {"solution": False, "judged": False}


def test_the_split_and_the_noise_follow_the_protocol(data):
    table = datasets.table(data, "strogatz_invented")
    train, test = train_test_split(table, train_size=0.75, test_size=0.25, random_state=860)
    noisy = protocol.problem(data, "strogatz_invented", 860, 0.1)
    np.testing.assert_array_equal(noisy.X, train[["x", "y"]])
    np.testing.assert_array_equal(noisy.y_test, test["target"])
    assert rms(noisy.y - train["target"]) / rms(train["target"]) == pytest.approx(0.1, rel=0.2)


def test_a_missing_feynman_table_is_sampled_and_cut_to_10000_rows(data):
    problem = protocol.problem(data, "feynman_invented", 860, 0)
    assert (len(problem.y), len(problem.y_test)) == (10_000, 25_000)
    assert len(np.unique(problem.y)) < 10_000, "drawn with replacement"
    assert 1 <= problem.X.min() < 1.01 and 4.99 < problem.X.max() <= 5
    np.testing.assert_allclose(problem.y, 2 * np.pi * np.sqrt(problem.X[:, 0] / problem.X[:, 1]))


def test_a_black_box_set_is_standardised_on_its_training_rows(data):
    problem = protocol.problem(data, "invented", 860, 0)
    rows = np.c_[problem.X, problem.y]
    np.testing.assert_allclose([rows.mean(axis=0) + 1, rows.std(axis=0)], 1)
    assert problem.law is None and abs(problem.y_test.mean()) > 1e-3


@pytest.mark.parametrize("text", ["exit(x)", "x.func", "'x'", "x; y", "[x]"])
def test_metadata_is_never_run(data, text):
    (data / "invented/metadata.yaml").write_text(json.dumps({"description": f"z = {text}"}))
    with pytest.raises(ValueError, match="not a column"):
        datasets.law(data, "invented", ["x", "y"])


@needs_data
def test_every_law_in_pmlbs_metadata_reads_as_published():
    assert datasets.in_folder(SHARED / "pmlb") == datasets.in_paper()
    for row in pd.read_csv(SHARED / "ground_truth.csv").itertuples():
        names = row.variables.split(";")
        assert datasets.law(SHARED / "pmlb", row.name, names) == read(row.formula, names), row.name


def test_the_plan_is_complete_and_any_start_of_it_is_a_fair_sample():
    runs = protocol.plan(datasets.in_paper(), protocol.SEEDS, protocol.NOISE_LEVELS, METHOD)
    assert len({run.file for run in runs}) == len(runs) == 10 * (4 * 133 + 55)
    groups = [datasets.group(run.dataset) for run in runs[:188]]
    for name in datasets.GROUPS:
        counts = np.cumsum([group == name for group in groups])
        assert np.abs(counts - np.linspace(0, counts[-1], 189)[1:]).max() < 1.5


def test_downloads_go_through_pmlb_and_are_kept(data, tmp_path, monkeypatch):
    from pmlb import pmlb

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=data)
    copy, names = tmp_path / "copy", ["invented", "strogatz_invented"]
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(pmlb, "GITHUB_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(pmlb, "dataset_names", [])
        try:
            datasets.download(copy, names)
            with pytest.raises(ValueError, match="absent from PMLB.*--data"):
                datasets.download(copy, ["absent"])
        finally:
            server.shutdown()
    datasets.download(copy, names)
    for name in names:
        pd.testing.assert_frame_equal(datasets.table(copy, name), datasets.table(data, name))
    assert protocol.problem(copy, names[1], 0, 0).law == read("x - 2*x*y", ["x", "y"])


def test_smoke_needs_no_other_flag(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["--smoke"])
    runs = results.finished(tmp_path / "results/srbench-smoke").set_index("dataset")
    assert list(runs["solution"].dropna()) == [True, True] and runs["r2"]["invented"] > 0.9
    assert "0 of 3 runs failed" in capsys.readouterr().out
    assert len(list(tmp_path.glob("results/srbench-smoke/figure*.png"))) == 4


def test_a_killed_batch_ends_with_the_same_results_and_runs_nothing_twice(data, tmp_path, capsys):
    flags = f"--data {data} --groups blackbox --model none --max-time 60 --max-evaluations 300"
    flags = [*flags.split(), "--seeds", *map(str, range(8)), "--out"]

    def stamps():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("killed/*/*.json")}

    line = [sys.executable, "-m", "experiments.srbench", *flags, tmp_path / "killed"]
    with subprocess.Popen(line, cwd=worker.ROOT) as batch:
        while len(stamps()) < 3 and batch.poll() is None:
            time.sleep(0.002)
        batch.kill()
    before = stamps()
    assert 3 <= len(before) < 8
    main([*flags, str(tmp_path / "killed")])
    assert before.items() <= stamps().items()
    assert capsys.readouterr().err.count(".json: R²") == 8 - len(before)

    main([*flags, str(tmp_path / "whole")])
    killed, whole = (results.finished(tmp_path / name) for name in ("killed", "whole"))
    pd.testing.assert_frame_equal(killed.drop(columns="seconds"), whole.drop(columns="seconds"))


@pytest.mark.parametrize("failure", ["crash", "hang"])
def test_a_search_that_dies_or_hangs_is_a_failure(data, tmp_path, monkeypatch, failure):
    monkeypatch.setattr(worker.Worker, "run", lambda *_: {"miss": failure, "seconds": 1.0})
    problem = protocol.problem(data, "invented", 0, 0)
    assert Fitter(METHOD, tmp_path).fit(problem, 0) == {"failure": failure, "seconds": 1.0}


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        ("--shard 3/2", "I from 1 to N"),
        ("--max-time 0", "above_0"),
        ("--data nowhere", "holds no"),
        ("--smoke --only (", "regular expression"),
        ("--smoke --only nothing", "No run matches"),
        ("--smoke --method paper --model none", "needs weights"),
        ("--smoke --processes 9999", "a core to itself"),
        ("--report", "no results yet"),
    ],
)
def test_bad_flags_get_one_message(tmp_path, monkeypatch, capsys, flags, cure):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(flags.split())
    assert cure in capsys.readouterr().err


def finished(names, **fields):
    usual = {"label": "ours", "noise": 0.0, "seed": 0, "failure": "", "seconds": 1.0}
    return pd.DataFrame({"dataset": names, "size": 10.0, "binary_size": 12.0} | usual | fields)


def test_the_summary_counts_failures_as_misses_and_leaves_out_unjudged_laws():
    names = ["feynman_a", "feynman_a", "feynman_b", "feynman_I_26_2"]
    runs = finished(names, r2=[1, 0.995, -np.inf, 1], solution=[True, False, None, True])
    row = report.summary(report.by_problem(runs, None)).iloc[0]
    assert list(row[["problems", "accurate", "very_accurate", "solution"]]) == [3, 2 / 3, 0.5, 0.25]


@needs_data
def test_the_published_rows_give_the_papers_figures_and_follow_a_partial_run():
    published = report.read_published(SHARED / "published.csv")
    table = report.summary(report.by_problem(finished(datasets.in_paper(), r2=1.0), published))
    snip = table.xs((0.0, "SNIP"), level=["noise", "algorithm"])
    assert list(snip["size"].round(1)) == [47.5, 31.6, 29.3]
    assert list(snip["accurate"][1:]) == pytest.approx([0.882, 0.928], abs=1e-3)
    assert snip["r2"]["blackbox"] == pytest.approx(0.872, abs=1e-3)
    partial = report.summary(report.by_problem(finished(["strogatz_vdp2"], r2=1.0), published))
    assert set(partial["problems"]) == {1}


def test_pareto_levels():
    points = np.array([[1, 3], [3, 1], [2, 3], [3, 3], [1, 3]])
    assert list(figures.pareto_levels(points)) == [0, 0, 1, 2, 0]


def test_the_method_folder_keeps_srbenchs_contract():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (60, 2)), columns=["I", "x0"])
    est = regressor.Regressor(model=None, max_time=60, random_state=0, n_jobs=1)
    est.fit(X, X["I"] * np.sqrt(X["x0"]))
    symbols = {name: sympy.Symbol(name) for name in X}
    found = sympy.parse_expr(regressor.model(est, X), symbols)
    assert found == symbols["I"] * sympy.sqrt(symbols["x0"]) and regressor.complexity(est) == 5
    with pytest.warns(RuntimeWarning, match="no value"):
        np.testing.assert_array_equal(est.predict(-X), est.mean_)
    population = regressor.get_population(est)
    assert [regressor.complexity(each) for each in population] == list(est.equations_["complexity"])
    regressor.est.set_params(**regressor.eval_kwargs["test_params"])


def test_the_method_answers_after_the_harnesss_alarm():
    X, y = np.split(np.random.default_rng(0).normal(size=(200, 4)), [3], axis=1)
    y = np.sin(40 * X.prod(axis=1) ** 2) + X[:, 0]
    est = regressor.Regressor(model=None, max_evaluations=1, random_state=0, n_jobs=1).fit(X, y)

    def alarm(*_):
        raise TimeoutError

    usual = signal.signal(signal.SIGALRM, alarm)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(TimeoutError):
            est.set_params(max_evaluations=None, max_time=3600).fit(X, y)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
    assert np.isfinite(est.predict(X)).all()
    assert set(map(str, sympy.sympify(regressor.model(est)).free_symbols)) <= {"x0", "x1", "x2"}
