"""The paper's Table 3: its search with no optimiser, with grey wolves, and with Nevergrad's.

    python -m experiments.optimisers                                     # for two cores
    python -m experiments.optimisers --functions 400 --iterations 80     # the paper's size

Runs are counted in iterations, so a machine's speed changes nothing. To use several cores, start
one --shard for each. Linux only.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

import snip_jax
from experiments.batch import command, results
from experiments.batch.fitting import model_label, score
from experiments.prior_problems import prior_problem, scores
from snip_jax.formula.evaluator import evaluate
from snip_jax.model.weights import read_weights
from snip_jax.search.paper import Latents, paper_search
from snip_jax.search.result import errors
from snip_jax.search.swarm import PAPER

# The share with R² > 0.99 and the mean size, in the paper's Table 3.
PUBLISHED = {
    "none": (0.683, 28.43),
    "GWO": (0.820, 29.95),
    "NGOpt": (0.805, 30.21),
    "TwoPointsDE": (0.805, 29.91),
}
# For Slurm's time limit: enough for the small presets on a slow core.
SECONDS_AN_ITERATION = 5
# Nevergrad wants a finite loss, and no formula that is worse than this is of any use.
WORST_R2 = -1.0


class Nevergrad:
    """One of Nevergrad's optimisers, started from the swarm's first population and its spread."""

    def __init__(self, name: str, iterations: int, seed: int, first: Latents):
        import nevergrad

        space = nevergrad.p.Array(init=first.mean(axis=0, dtype=float))
        space.set_mutation(sigma=float(first.std(axis=0).mean()) or 1.0)
        space.random_state = np.random.RandomState(seed)
        self._optimiser = nevergrad.optimizers.registry[name](
            space, budget=iterations * len(first), num_workers=len(first)
        )
        self._agents = [space.spawn_child(new_value=latent.astype(float)) for latent in first]

    def tell(self, fitness: Sequence[float]) -> None:
        """Report each agent's R²."""
        for agent, r2 in zip(self._agents, fitness, strict=True):
            self._optimiser.tell(agent, -max(r2, WORST_R2))

    def ask(self) -> Latents:
        """As many latents as there were at first."""
        self._agents = [self._optimiser.ask() for _ in self._agents]
        return np.array([agent.value for agent in self._agents], np.float32)


class Still:
    """Never moves: as many samples as an optimiser gets, all from the first population."""

    def __init__(self, first: Latents):
        self._first = first

    def tell(self, fitness: Sequence[float]) -> None:
        """The fitness changes nothing."""

    def ask(self) -> Latents:
        """The first population again."""
        return self._first


@dataclass(frozen=True)
class Run:
    """One optimiser on one function."""

    function: int
    seed: int
    optimiser: str
    model: str
    iterations: int

    @property
    def file(self) -> str:
        """Where its result goes."""
        label = f"{model_label(self.model)}-{self.iterations}iterations"
        return f"{label}/{self.optimiser}_{self.seed}_{self.function}.json"


class Solver:
    """Algorithm 1 in this process. The formula with the best training R² is its answer."""

    def __init__(self) -> None:
        self._load = cache(snip_jax.load)

    def solve(self, run: Run) -> results.Record:
        """The score on the test rows."""
        problem, _ = prior_problem(run.function, run.seed)
        settings, optimiser = replace(PAPER, iterations=run.iterations), None
        if run.optimiser == "none":
            # One iteration's worth of samples, all from the table's own latent.
            settings = replace(PAPER, subsampled=0, noisy=0, perturbed=50, radius=0, iterations=1)
        elif run.optimiser == "still":
            optimiser = Still
        elif run.optimiser != "GWO":
            optimiser = partial(Nevergrad, run.optimiser, run.iterations, run.function)
        model, X, y, started = self._load(run.model), problem.X, problem.y, time.monotonic()
        fitted = list(paper_search(model, X, y, [run.seed, run.function], settings, optimiser))
        best = max(fitted, key=lambda formula: errors(y, evaluate(formula, X))[1])
        effort = {"seconds": time.monotonic() - started, "evaluations": len(set(fitted))}
        return effort | score(str(best), problem)

    def stop(self) -> None:
        """It starts no process."""


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each optimiser, on the functions that all of them have finished."""
    entrants = runs.groupby(["label", "seed", "function"])["optimiser"].transform("size")
    runs = runs[entrants == entrants.groupby(runs["label"]).transform("max")]
    paper = pd.DataFrame(PUBLISHED, index=["paper_accurate", "paper_size"]).T
    return scores(runs, ["label", "optimiser"]).join(paper, on="optimiser")


def main(argv: list[str] | None = None) -> None:
    """Run what is missing, then print the table."""
    parser = command.make_parser(__doc__, "optimisers")
    add = parser.add_argument
    add("--functions", type=command.positive(int), default=100)
    add("--iterations", type=command.positive(int), default=20)
    add("--optimisers", nargs="+", default=[*PUBLISHED], help="also still, or any of Nevergrad's")
    add("--model", default="paper_small")
    add("--seed", type=command.whole, default=0, help="another draws other functions")
    arguments = parser.parse_args(argv)
    with command.plain_errors(parser):
        if not arguments.report:
            import nevergrad

            read_weights(arguments.model)
            known = {"none", "still", "GWO", *nevergrad.optimizers.registry}
            if unknown := sorted(set(arguments.optimisers) - known):
                raise ValueError(f"{unknown}: use none, still, GWO, or a name from Nevergrad.")
            runs = [
                Run(function, arguments.seed, name, arguments.model, arguments.iterations)
                for function in range(arguments.functions)
                for name in dict.fromkeys(arguments.optimisers)
            ]
            seconds = SECONDS_AN_ITERATION * arguments.iterations
            if not command.execute(arguments, runs, Solver, seconds):
                return
        table = summary(results.finished(arguments.out))
        print(table.to_string(float_format="{:.4g}".format, na_rep=""))


if __name__ == "__main__":
    main()
