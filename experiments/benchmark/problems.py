"""One problem, and the protocol by which its rows reach a method."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import sympy

from experiments.benchmark.expressions import Adjustable, Column, Table, rms, symbol

TRAINING_ROWS = 1000
TEST_ROWS = 1000


@dataclass(frozen=True)
class Range:
    """Where a column's values come from: "uniform", "log" (log-uniform) or "int"."""

    low: float
    high: float
    sampling: str = "uniform"

    def sample(self, rng: np.random.Generator, rows: int) -> Column:
        """Draw `rows` values."""
        if self.sampling == "int":
            return rng.integers(int(self.low), int(self.high), rows, endpoint=True).astype(float)
        if self.sampling == "log":
            return np.exp(rng.uniform(np.log(self.low), np.log(self.high), rows))
        return rng.uniform(self.low, self.high, rows)


@dataclass(frozen=True)
class Reference:
    """How well a measured table's accepted formula fits it, and with how many parameters."""

    r2: float
    rss: float
    parameters: int


@dataclass(frozen=True)
class Problem:
    """Training and test rows, without added noise, and the law behind them if it is known.

    `units` are those of the columns and then of the target, if the method is to be told them.
    """

    name: str
    kind: str
    X: Table
    y: Column
    X_test: Table
    y_test: Column
    law: sympy.Expr | None = None
    reference: Reference | None = None
    units: tuple[str, ...] = ()

    def shuffled(self, seed: int) -> "Problem":
        """The same problem with its columns in a random order."""
        order = generator(self.name, seed, "columns").permutation(self.X.shape[1])
        renamed = {symbol(old): symbol(new) for new, old in enumerate(order)}
        law = None if self.law is None else self.law.xreplace(renamed)
        units = self.units and tuple(self.units[index] for index in (*order, -1))
        return replace(self, X=self.X[:, order], X_test=self.X_test[:, order], law=law, units=units)

    def target(self, noise: float, seed: int) -> Column:
        """The training target, with Gaussian noise of `noise` times its RMS if it is exact."""
        if self.law is None or self.reference is not None:
            return self.y
        draws = generator(self.name, seed, "noise").standard_normal(len(self.y))
        return self.y + noise * rms(self.y) * draws


def generator(name: str, seed: int, purpose: str) -> np.random.Generator:
    """A stream that does not depend on which other problems are in the run."""
    return np.random.default_rng([seed, zlib.crc32(f"{name} {purpose}".encode())])


def sampled(name: str, kind: str, law: sympy.Expr, ranges: list[Range], seed: int) -> Problem:
    """Draw a problem's rows from its law, leaving out those where the law is undefined."""
    rng = generator(name, seed, "rows")
    X = np.column_stack([each.sample(rng, 2 * (TRAINING_ROWS + TEST_ROWS)) for each in ranges])
    y = Adjustable(law, len(ranges))(X)
    train, test, _ = np.split(
        np.flatnonzero(np.isfinite(y)), [TRAINING_ROWS, TRAINING_ROWS + TEST_ROWS]
    )
    return Problem(name, kind, X[train], y[train], X[test], y[test], law)
