"""SRBench's protocol of 2021: which runs there are, and what each one does."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from experiments.batch.fitting import Fitter, Method
from experiments.batch.results import Record
from experiments.benchmark.expressions import rms
from experiments.benchmark.problems import Problem, generator
from experiments.srbench import datasets, solution

SEEDS = (23654, 15795, 860, 5390, 16850, 29910, 4426, 21962, 14423, 28020)
NOISE_LEVELS = (0.0, 0.001, 0.01, 0.1)
TRAINING_SHARE = 0.75
MAX_ROWS = 10_000


@dataclass(frozen=True)
class Run:
    """One method on one data set."""

    dataset: str
    seed: int
    noise: float
    method: Method

    @property
    def file(self) -> str:
        """Where its result goes."""
        return f"{self.method.label}/{self.dataset}_{self.seed}_{self.noise:g}.json"


def fair_order(names: Sequence[str]) -> list[str]:
    """Each group shuffled and spread evenly, so that any start of the list is a fair sample."""
    places = {}
    for group in datasets.GROUPS:
        own = [name for name in names if datasets.group(name) == group]
        own.sort(key=lambda name: generator(name, 0, "order").random())
        places |= {name: (rank + 0.5) / len(own) for rank, name in enumerate(own)}
    return sorted(places, key=places.__getitem__)


def plan(
    names: Sequence[str], seeds: Sequence[int], levels: Sequence[float], method: Method
) -> list[Run]:
    """Every run, a seed at a time. Black-box sets get no added noise."""
    order = fair_order(names)
    return [
        Run(name, seed, noise, method)
        for seed in dict.fromkeys(seeds)
        for noise in dict.fromkeys(levels)
        for name in order
        if noise == 0 or datasets.group(name) != "blackbox"
    ]


def problem(data: Path, name: str, seed: int, noise: float) -> Problem:
    """The rows that a method gets, and those that it is scored on."""
    table = datasets.table(data, name)
    target = table.pop("target").to_numpy()
    X, X_test, y, y_test = train_test_split(
        table.to_numpy(), target, train_size=TRAINING_SHARE, random_state=seed
    )
    # SRBench draws from NumPy's legacy generator, in this order.
    rng = np.random.RandomState(seed)
    if len(table) > MAX_ROWS:
        rows = rng.choice(len(y), MAX_ROWS)
        X, y = X[rows], y[rows]
    if (group := datasets.group(name)) != "blackbox":
        y = y + rng.normal(0, noise * rms(y), len(y))
        return Problem(name, group, X, y, X_test, y_test, datasets.law(data, name, list(table)))
    # R² is the same whether the predictions are scaled back or the test rows scaled forward.
    scale = StandardScaler().fit(np.c_[X, y]).transform
    train, test = scale(np.c_[X, y]), scale(np.c_[X_test, y_test])
    return Problem(name, group, train[:, :-1], train[:, -1], test[:, :-1], test[:, -1])


class Solver(Fitter):
    """Does runs on the data sets in one folder."""

    def __init__(self, method: Method, folder: Path, data: Path):
        super().__init__(method, folder)
        self._data = data

    def solve(self, run: Run) -> Record:
        """The score, the table's shape and, where the law is known, the symbolic verdict."""
        rows = problem(self._data, run.dataset, run.seed, run.noise)
        # The training rows may be a sample, but the test rows are a whole quarter.
        shape = {"rows": round(len(rows.y_test) / (1 - TRAINING_SHARE)), "columns": rows.X.shape[1]}
        record = shape | self.fit(rows, run.seed)
        if rows.law is not None and "formula" in record:
            record["law"] = str(rows.law)
            record |= solution.assess_in_time(record["formula"], record["law"], record["r2"])
        return record
