"""SNIPRegressor on a problem, in a process of its own, scored on the test rows."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import sympy

from experiments.batch.results import Record
from experiments.benchmark.expressions import read, size
from experiments.benchmark.judge import judge
from experiments.benchmark.problems import Problem
from experiments.benchmark.worker import Worker

# The paper's threshold on the test R².
ACCURATE = 0.99


@dataclass(frozen=True)
class Method:
    """The regressor's settings. Results under different ones are kept apart."""

    method: str
    model: str | None
    max_time: float
    max_evaluations: int | None = None

    @property
    def label(self) -> str:
        """Such as `default-small-10s`."""
        limit = f"-{self.max_evaluations}evaluations" if self.max_evaluations else ""
        return f"{self.method}-{model_label(self.model)}-{self.max_time:g}s{limit}"


def model_label(model: str | None) -> str:
    """A model's name or path, as part of a folder's name."""
    return re.sub(r"\W+", "_", model or "none").strip("_")


class Fitter:
    """Keeps the regressor warm between problems, and replaces it after a crash or a hang."""

    def __init__(self, method: Method, folder: Path):
        self._seconds = method.max_time
        name = "snip-paper" if method.method == "paper" else "snip"
        log = folder / "search.log"
        self._worker = Worker(name, None, method.model, log, max_evaluations=method.max_evaluations)

    def fit(self, problem: Problem, seed: int) -> Record:
        """The formula in x0, x1, ..., with its time and its `score`."""
        reply = self._worker.run(problem.X, problem.y, self._seconds, seed, problem.law is None)
        if "formula" not in reply:
            return {"failure": reply["miss"], "seconds": reply["seconds"]}
        return reply | score(reply["formula"], problem)

    def stop(self) -> None:
        """End the regressor's process."""
        self._worker.stop()


def score(formula: str, problem: Problem) -> Record:
    """The test R² and both sizes. A formula with no value on some test row has failed."""
    verdict = judge(formula, replace(problem, law=None))
    expression = read(formula, [f"x{i}" for i in range(problem.X.shape[1])])
    sizes = {"size": verdict.size, "binary_size": binary_size(expression)}
    return {"formula": formula, "r2": verdict.r2, "failure": verdict.miss} | sizes


def binary_size(expression: sympy.Expr) -> int:
    """The nodes if every sum and product has two operands, as they have in the paper's count."""
    nodes = sympy.preorder_traversal(expression)
    return size(expression) + sum(len(node.args) - 2 for node in nodes if len(node.args) > 2)
