"""The paper's Figure 15: accuracy and size on functions from its own prior, by difficulty.

    python -m experiments.in_domain --processes 2
    python -m experiments.in_domain --processes 2 --method paper

The report covers every method whose results are in --out. Linux only.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from experiments.batch import command, results
from experiments.batch.fitting import ACCURATE, Fitter, Method
from experiments.prior_problems import FACTORS, prior_problem, scores


@dataclass(frozen=True)
class Run:
    """One method on one function."""

    function: int
    seed: int
    method: Method

    @property
    def file(self) -> str:
        """Where its result goes."""
        return f"{self.method.label}/{self.seed}_{self.function}.json"


class Solver(Fitter):
    """Draws a run's function, and fits it."""

    def solve(self, run: Run) -> results.Record:
        """The score, with the function and its factors."""
        problem, factors = prior_problem(run.function, run.seed)
        return factors | {"law": str(problem.law)} | self.fit(problem, run.seed)


def draw(runs: pd.DataFrame, path: Path) -> None:
    """Accuracy above and size below, against each factor, with bands of one standard error."""
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    axes = figure.subplots(2, len(FACTORS), sharex="col", sharey="row")
    runs = runs.assign(accurate=runs["r2"] > ACCURATE)
    for row, measure in zip(axes, ("accurate", "binary_size"), strict=True):
        for panel, factor in zip(row, FACTORS, strict=True):
            for label, own in runs.groupby("label"):
                values = own.groupby(factor)[measure]
                mean, error = values.mean(), values.sem().fillna(0)
                panel.plot(mean, marker=".", label=label)
                panel.fill_between(mean.index, mean - error, mean + error, alpha=0.2)
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    for panel, factor in zip(axes[1], FACTORS, strict=True):
        panel.set_xlabel(factor.replace("_", " "))
    axes[0, 0].set(ylabel=f"share with R² > {ACCURATE}", ylim=(-0.03, 1.03))
    axes[1, 0].set(ylabel="mean binary size", ylim=(0, None))
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=90)


def main(argv: list[str] | None = None) -> None:
    """Run what is missing, then report."""
    parser = command.make_parser(__doc__, "in_domain")
    command.add_method_flags(parser)
    parser.add_argument("--functions", type=command.positive(int), default=400)
    parser.add_argument("--seed", type=command.whole, default=0, help="another draws others")
    arguments = parser.parse_args(argv)
    with command.plain_errors(parser):
        if not arguments.report:
            method = command.chosen_method(arguments)
            runs = [Run(index, arguments.seed, method) for index in range(arguments.functions)]
            solver = partial(Solver, method, arguments.out.absolute())
            if not command.execute(arguments, runs, solver, method.max_time):
                return
        finished = results.finished(arguments.out)
        print(scores(finished, ["label"]).to_string(float_format="{:.4g}".format))
        draw(finished, arguments.out / "figure15.png")
        print(f"\nThe figure is {arguments.out / 'figure15.png'}.")


if __name__ == "__main__":
    main()
