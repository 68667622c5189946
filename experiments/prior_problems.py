"""The validation functions of the paper's appendix E.5, with the factors that make them hard."""

from copy import deepcopy

import numpy as np
import pandas as pd

from experiments.batch.fitting import ACCURATE
from experiments.benchmark.expressions import read
from experiments.benchmark.problems import Problem, generator
from snip_jax.data.config import DataConfig
from snip_jax.data.generator import draw_pair
from snip_jax.data.paper_prior import MAX_CLUSTERS, clustered_points, random_function
from snip_jax.formula.operators import ARITY, Op
from snip_jax.formula.tree import Formula

ROWS = 200  # for training, and as many again for testing
MAX_COLUMNS = 10
MAX_TOKENS = 200
FACTORS = ("binary_operators", "unary_operators", "columns", "clusters")


def counted_points(rng: np.random.Generator, columns: int, rows: int) -> tuple[np.ndarray, int]:
    """The prior's input points, and how many clusters they have, which is its first draw."""
    clusters = 1 + int(deepcopy(rng).random() * MAX_CLUSTERS)
    return clustered_points(rng, columns, rows), clusters


def prior_problem(index: int, seed: int) -> tuple[Problem, dict[str, int]]:
    """A function and its `FACTORS`. The draws are independent, so any are a fair sample."""
    name = f"function_{index}"
    rng = generator(name, seed, "function")
    # Drawn once, so that the widths stay uniform though more of the wide functions are discarded.
    columns = int(rng.integers(1, MAX_COLUMNS, endpoint=True))
    clusters = 0

    def prior(rng: np.random.Generator, _: int, rows: int) -> tuple[Formula, np.ndarray]:
        nonlocal clusters
        X, clusters = counted_points(rng, columns, rows)
        return random_function(rng, columns), X

    config = DataConfig(prior, MAX_COLUMNS, 2 * ROWS, MAX_TOKENS, "tokens", "digits")
    formula, _, X, y = draw_pair(config, rng)
    train, test = np.split(rng.permutation(len(y)), 2)
    law = read(str(formula), [f"x{i}" for i in range(columns)])
    ops = formula.nodes["op"].tolist()
    # The affine maps around variables and functions do not count as operators.
    factors = ops.count(Op.VARIABLE) - 1, sum(ARITY[op] == 1 for op in ops), columns, clusters
    problem = Problem(name, "prior", X[train], y[train], X[test], y[test], law)
    return problem, dict(zip(FACTORS, map(int, factors), strict=True))


def scores(runs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The share with a test R² above 0.99, the size and the effort, for each value of `by`."""
    runs = runs.reindex(columns=runs.columns.union(["evaluations", "seconds"]))
    return (
        runs.assign(accurate=runs["r2"] > ACCURATE, failed=runs["failure"] != "")
        .groupby(by)
        .agg(
            functions=("function", "size"),
            accurate=("accurate", "mean"),
            standard_error=("accurate", "sem"),
            median_r2=("r2", "median"),
            binary_size=("binary_size", "mean"),
            evaluations=("evaluations", "mean"),
            median_seconds=("seconds", "median"),
            failed=("failed", "sum"),
        )
    )
