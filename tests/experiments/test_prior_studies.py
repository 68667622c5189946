"""Figure 15 and Table 3, and the functions that they share."""

import sys

import numpy as np
import pandas as pd
import pytest

from experiments import in_domain, optimisers
from experiments.batch import results
from experiments.benchmark.expressions import Adjustable
from experiments.prior_problems import counted_points, prior_problem

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the batch binds cores")


@pytest.mark.parametrize("index", range(8))
def test_a_function_has_its_law_and_the_papers_factors(index):
    problem, factors = prior_problem(index, 0)
    columns = factors["columns"]
    assert problem.X.shape == problem.X_test.shape == (200, columns)
    assert columns - 1 <= factors["binary_operators"] <= columns + 4
    assert 0 <= factors["unary_operators"] <= 4
    values = Adjustable(problem.law, columns)(problem.X_test)
    np.testing.assert_allclose(values, problem.y_test, rtol=1e-4, atol=1e-6 * problem.y.std())
    np.testing.assert_array_equal(problem.y, prior_problem(index, 0)[0].y)


@pytest.mark.parametrize("seed", range(5))
def test_the_count_of_clusters_is_the_priors(seed):
    # In many dimensions, neighbours are further apart across a border than within a cluster.
    X, clusters = counted_points(np.random.default_rng(seed), 600, 400)
    steps = np.square(np.diff(X, axis=0)).mean(axis=1)
    assert 1 + (steps > 1.6 * np.median(steps)).sum() == clusters


def test_figure_15_reports_on_what_is_finished(tmp_path, capsys):
    flags = f"--out {tmp_path} --model none --functions 4 --max-evaluations 20 --shard 1/2"
    in_domain.main(flags.split())
    runs = results.finished(tmp_path)
    assert list(runs["function"]) == [1, 3] and runs["formula"].notna().all()
    assert "default-none-10s-20evaluations" in capsys.readouterr().out
    assert (tmp_path / "figure15.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["NGOpt", "TwoPointsDE"])
def test_nevergrad_climbs_from_the_first_population(name):
    latents = np.random.default_rng(0).normal(50, 0.2, (50, 128)).astype(np.float32)
    optimiser, best = optimisers.Nevergrad(name, 20, 0, latents), []
    for _ in range(20):
        fitness = 1 - np.square(latents - 50.2).mean(axis=1)
        best.append(fitness.mean())
        optimiser.tell([-np.inf, *fitness[1:]])
        latents = optimiser.ask()
    assert latents.shape == (50, 128) and 1 - best[-1] < 0.9 * (1 - best[0])


def test_table_3_runs_every_optimiser_from_one_first_population(tmp_path, capsys):
    flags = f"--out {tmp_path} --model small --functions 1 --iterations 2 --optimisers"
    optimisers.main([*flags.split(), "none", "still", "GWO", "TwoPointsDE"])
    runs = results.finished(tmp_path).set_index("optimiser")
    assert runs["formula"].notna().all() and "0.805" in capsys.readouterr().out


def test_table_3_compares_optimisers_on_the_same_functions():
    runs = pd.DataFrame({"function": [0, 0, 1], "optimiser": ["none", "GWO", "none"]})
    runs = runs.assign(label="a", seed=0, failure="", binary_size=5, r2=[0.5, 1, 1])
    table = optimisers.summary(runs).loc["a"]
    assert table["accurate"].to_dict() == {"GWO": 1, "none": 0}
