"""The suites of problems. Public data is read in place, from the folder given as --data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.benchmark import composer, fresh, hard
from experiments.benchmark.expressions import Column, Table, read
from experiments.benchmark.problems import Problem, Range, Reference, generator, sampled

# A suite maps each problem's name to its maker, so that a run builds only those that it uses.
type Suite = dict[str, Callable[[], Problem]]

TRAINING_SHARE = 0.75
MAX_BLACKBOX_ROWS = 10_000
# The unit that each column of feynman_units.csv holds the exponents of.
BASE_UNITS = {"m": "m", "s": "s", "kg": "kg", "T": "K", "V": "V"}


def _rows(path: Path) -> list[Any]:
    return list(pd.read_csv(path).itertuples())


def _from_ranges(row: Any, seed: int) -> Problem:
    names = row.variables.split(";")
    samplings = row.sampling.split(";") if hasattr(row, "sampling") else ["uniform"] * len(names)
    limits = zip(row.low.split(";"), row.high.split(";"), samplings, strict=True)
    ranges = [Range(float(low), float(high), sampling) for low, high, sampling in limits]
    return sampled(row.name, row.group, read(row.formula, names), ranges, seed)


def _split(data: Path, name: str, seed: int) -> tuple[list[str], Table, Column, Table, Column]:
    table = pd.read_csv(data / "srbench/pmlb" / name / f"{name}.tsv.gz", sep="\t").astype(float)
    y, X = table.pop("target").to_numpy(), table.to_numpy()
    order = generator(name, seed, "split").permutation(len(y))
    train, test = np.split(order, [int(TRAINING_SHARE * len(y))])
    train = train[:MAX_BLACKBOX_ROWS]
    return list(table.columns), X[train], y[train], X[test], y[test]


def _strogatz(data: Path, row: Any, seed: int) -> Problem:
    names, *rows = _split(data, row.name, seed)
    return Problem(row.name, row.group, *rows, law=read(row.formula, names))


def _blackbox(data: Path, name: str, seed: int) -> Problem:
    _, X, y, X_test, y_test = _split(data, name, seed)

    def standardised(values: np.ndarray, train: np.ndarray) -> np.ndarray:
        spread = train.std(axis=0)
        return (values - train.mean(axis=0)) / np.where(spread > 0, spread, 1)

    pairs = (X, X), (y, y), (X_test, X), (y_test, y)
    return Problem(name, "blackbox", *(standardised(*pair) for pair in pairs))


def _measured(data: Path, row: Any) -> Problem:
    table = pd.read_csv(data / "measured" / f"{row.name}.csv")
    names = row.variables.split(";")
    X, y = table[names].to_numpy(float), table[row.target].to_numpy(float)
    reference = Reference(row.reference_r2, row.reference_rss, row.parameters.count("="))
    return Problem(row.name, row.kind, X, y, X, y, read(row.formula, names), reference)


def feynman(data: Path, seed: int) -> Suite:
    """The 119 Feynman laws, sampled from their ranges."""
    rows = _rows(data / "srbench/ground_truth.csv")
    return {row.name: partial(_from_ranges, row, seed) for row in rows if row.group == "feynman"}


def with_units(problem: Problem, data: Path) -> Problem:
    """A Feynman problem, before it is shuffled, with its units."""
    laws = pd.read_csv(data / "srbench/ground_truth.csv", index_col="name")
    table = pd.read_csv(data / "srbench/feynman_units.csv").query("name == @problem.name")
    inputs = table[table.role == "input"].set_index("variable")
    rows = pd.concat(
        [inputs.loc[laws.variables[problem.name].split(";")], table[table.role == "target"]]
    )
    powers = rows[list(BASE_UNITS)].rename(columns=BASE_UNITS).to_dict("records")
    units = (
        " ".join(f"{base}^{power}" for base, power in each.items() if power) for each in powers
    )
    return replace(problem, units=tuple(units))


def strogatz(data: Path, seed: int) -> Suite:
    """The 14 Strogatz tables, split 75/25."""
    rows = [row for row in _rows(data / "srbench/ground_truth.csv") if row.group == "strogatz"]
    return {row.name: partial(_strogatz, data, row, seed) for row in rows}


def classic(data: Path, seed: int) -> Suite:
    """The Nguyen, Keijzer, Korns, Livermore and related problems."""
    rows = _rows(data / "srbench/classic.csv")
    return {row.name: partial(_from_ranges, row, seed) for row in rows}


def blackbox(data: Path, seed: int) -> Suite:
    """SRBench's tables with no known law, split 75/25 and standardised."""
    folders = sorted((data / "srbench/pmlb").iterdir())
    names = [each.name for each in folders if not each.name.startswith(("feynman", "strogatz"))]
    return {name: partial(_blackbox, data, name, seed) for name in names}


def measured(data: Path, seed: int) -> Suite:
    """Small real tables with an accepted formula, fitted and scored on all their rows."""
    return {row.name: partial(_measured, data, row) for row in _rows(data / "measured/index.csv")}


def generated(data: Path, seed: int) -> Suite:
    """Laws made up from the seed, to tune on."""
    return composer.suite(fresh.KINDS, seed)


def generated_hard(data: Path, seed: int) -> Suite:
    """Harder laws made up from the seed, for the network's ablation."""
    return composer.suite(hard.KINDS, seed)


SUITES = {
    "feynman": feynman,
    "strogatz": strogatz,
    "classic": classic,
    "fresh": generated,
    "hard": generated_hard,
    "blackbox": blackbox,
    "measured": measured,
}
