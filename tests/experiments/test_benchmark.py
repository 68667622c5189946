import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments.benchmark import composer, fresh, hard, report, worker
from experiments.benchmark.__main__ import main
from experiments.benchmark.expressions import Adjustable, read, rms, size
from experiments.benchmark.judge import judge
from experiments.benchmark.problems import Problem, Range, Reference, sampled
from experiments.benchmark.suites import SUITES, with_units

DATA = Path(__file__).parents[3] / "shared"
NAMES = ["x0", "x1"]
needs_data = pytest.mark.skipif(not (DATA / "srbench").is_dir(), reason="no benchmark data")


def problem(law, low=1, high=3):
    return sampled("test", "test", read(law, NAMES), [Range(low, high)] * 2, seed=0)


@pytest.mark.parametrize(
    ("law", "found", "miss"),
    [
        ("2*pi*x0/x1", "6.3*x0/x1", ""),
        ("2*pi*x0/x1", "6*x0/x1", "another formula"),
        ("2*pi*x0/x1", "6.3*x0/x1 + 0.02", ""),
        ("2*pi*x0/x1", "6.3*x0/x1 + 0.02*x1", "needless term"),
        ("2*pi*x0/x1", "6.3*x0*exp(0.01*x1)/x1", "needless term"),
        ("2*pi*x0/x1", "6.3*x0/x1 + 1e-6*x1", ""),
        ("x0*x1", "x0**1.003*x1", "another formula"),
        ("x0**(3/2)*x1", "x0**1.499*x1", "another formula"),
        ("x0**(1/3)*x1", "x0**0.3331*x1", ""),
        ("x0*x1", "x0*x1*(sin(x0)**2 + cos(x0)**2 + 1e-30)", "too long"),
        ("x0*x1", "log(x0 - 2)", "undefined on test rows"),
        ("6.674e-11*x0/(1 + 3e-2*x1)", "6.7e-11*x0/(1 + 0.031*x1)", ""),
        ("exp(x0) - x1", "1.01*exp(0.99*x0) - x1", ""),
    ],
)
def test_recovery_rule(law, found, miss):
    assert judge(found, problem(law)).miss == miss


def test_recovery_with_huge_inputs_and_a_tiny_constant():
    planets = problem("6.674e-11*x0/x1**2", 1e20, 1e24)
    assert judge("6.6e-11*x0/x1**2", planets).miss == ""


def test_size_counts_sympy_nodes():
    assert size(read("2*x0**2 - x1", NAMES)) == 9


@pytest.mark.parametrize(
    ("found", "miss"),
    [
        ("3.01*x0", ""),
        ("2.5*x0", "low R²"),
        ("3.0*x0**1.001 + 0.01", "too many decimals"),
        ("3.0*x0 + sin(x0)/1000", "too long"),
        ("3*x0 + 1/7", "large residuals"),
    ],
)
def test_solved_rule(found, miss):
    X = np.linspace(1, 3, 40)[:, None]
    noise = 0.05 * (-1) ** np.arange(40)
    y = 3 * X[:, 0] + noise
    reference = Reference(1 - noise.var() / y.var(), np.sum(noise**2), parameters=1)
    table = Problem("line", "measured", X, y, X, y, read("b1*x0", NAMES), reference)
    assert judge(found, table).miss == miss


def test_shuffling_moves_the_law_with_the_columns():
    original = sampled("p", "p", read("a - b**2/c + d**3", "abcd"), [Range(1, 2)] * 4, 0)
    shuffled = original.shuffled(1)
    assert shuffled.law != original.law
    np.testing.assert_allclose(Adjustable(shuffled.law, 4)(shuffled.X), original.y)


def test_noise_is_a_share_of_the_rms_and_only_for_exact_laws():
    exact = problem("x0 + 5")
    assert rms(exact.target(0.1, 0) - exact.y) == pytest.approx(0.1 * rms(exact.y), rel=0.1)
    assert replace(exact, law=None).target(0.1, 0) is exact.y


@pytest.mark.parametrize(("kind", "recipe"), (fresh.KINDS | hard.KINDS).items())
def test_fresh_laws_are_fair(kind, recipe):
    made = composer.problem(kind, kind, recipe, 3)
    assert made.X.shape[0] == 1000
    assert 1 <= len(made.law.free_symbols) <= made.X.shape[1] <= 8
    assert (len(made.law.free_symbols) < made.X.shape[1]) == (kind == "unused")
    assert judge(str(made.law), made).miss == ""


def test_fresh_laws_follow_the_seed():
    first, again, other = (
        composer.problem("peak", "peak", fresh.peak, seed).law for seed in (0, 0, 1)
    )
    assert first == again != other


@needs_data
@pytest.mark.parametrize(
    ("suite", "count"),
    [("feynman", 119), ("strogatz", 14), ("classic", 87), ("blackbox", 55), ("measured", 16)],
)
def test_public_suites(suite, count):
    makers = SUITES[suite](DATA, 0)
    assert len(makers) == count
    first = next(iter(makers.values()))()
    if suite == "blackbox":
        assert first.y.std() == pytest.approx(1)
        assert len(first.y) == 3 * len(first.y_test)
    elif suite != "measured":
        assert judge(str(first.law), first).r2 == pytest.approx(1)


def test_units_follow_their_columns(tmp_path):
    (tmp_path / "srbench").mkdir()
    (tmp_path / "srbench/ground_truth.csv").write_text("name,variables\nspeed,d;t;n\n")
    (tmp_path / "srbench/feynman_units.csv").write_text(
        "name,variable,role,m,s,kg,T,V\nspeed,v,target,1,-1,0,0,0\nspeed,t,input,0,1,0,0,0\n"
        "speed,n,input,0,0,0,0,0\nspeed,d,input,1,0,0,0,0\n"
    )
    X = np.arange(3.0)[None]
    problem = with_units(Problem("speed", "", X, X[0], X, X[0]), tmp_path).shuffled(1)
    assert problem.units == (*(["m^1", "s^1", ""][int(j)] for j in problem.X[0]), "m^1 s^-1")


def test_a_run_without_a_formula_counts_against_the_method():
    runs = pd.DataFrame(
        {
            "suite": "s",
            "method": "m",
            "problem": ["a", "b", "c"],
            "law": "x0",
            "miss": ["", "crash", "another formula"],
            "r2": [1.0, None, 0.5],
            "size": [1, None, 5],
            "seconds": [0.5, 2, 10],
        }
    )
    row = report.summary(runs).iloc[0]
    assert (row["recovered"], row["median_r2"], row["mean_size"]) == (1, 0.5, 3)


@pytest.fixture
def peers(tmp_path):
    """An environment whose Python answers the warm-up, and then does as its script says."""

    def make(then):
        python = tmp_path / "operon/bin/python"
        python.parent.mkdir(parents=True)
        reply = """read -r line; echo '{"formula": "x0", "seconds": 0.1}'"""
        python.write_text(f"#!/bin/sh\n{reply}\n{then.format(reply=reply)}\n")
        python.chmod(0o755)
        return tmp_path

    return make


linux = pytest.mark.skipif(not Path("/proc").is_dir(), reason="the benchmark pins cores")


@linux
@pytest.mark.parametrize(("script", "miss"), [("exit 1", "crash"), ("exec sleep 60", "hang")])
def test_a_crash_or_a_hang_is_a_miss_and_the_worker_comes_back(peers, monkeypatch, script, miss):
    monkeypatch.setattr(worker, "patience", lambda seconds: 0.2 if miss == "hang" else 60)
    folder = peers(script)
    peer = worker.Worker("operon", folder / "operon", "small", folder / "log")
    for _ in range(2):
        assert peer.run(np.ones((3, 1)), np.ones(3), 1, 0, False)["miss"] == miss


@linux
def test_the_command_reports_and_resumes(peers, capsys):
    folder = peers("{reply}\n{reply}")
    out = folder / "runs.jsonl"
    command = ["--methods", "operon", "--peers", str(folder), "--out", str(out), "--only"]
    main([*command, r"^peak-0\.0"])
    main([*command, r"^peak-0\.[01]"])
    records = [json.loads(line) for line in out.read_text().splitlines()]
    assert [record["problem"] for record in records] == ["peak-0.0", "peak-0.1"]
    assert "operon peak-0.1: another formula" in capsys.readouterr().out
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
