"""What the network finds with no search: decoder samples with only their constants fitted.

python -m experiments.decoder_alone --data ../shared [--suite feynman] [--model DIR]

Each problem gets samples from its own table's latent and, as a control, from the latent of another
table with as many columns. Nothing is edited and no exponent is freed.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from experiments.benchmark.expressions import relative_weights, rms
from experiments.benchmark.judge import MATCH, judge
from experiments.benchmark.problems import Problem
from experiments.benchmark.suites import SUITES
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.tree import Formula
from snip_jax.model.pretrained import load
from snip_jax.search.fitting import fit_constants

FITTED_ROWS = 200


def outcome(samples: Iterable[Formula], problem: Problem) -> tuple[bool, bool]:
    """Whether any sample matches the test rows once fitted, and whether any recovers the law."""
    X, y = problem.X[:FITTED_ROWS], problem.y[:FITTED_ROWS]
    weights, test_weights = relative_weights(y), relative_weights(problem.y_test)
    matched = False
    for sample in sorted(dict.fromkeys(samples), key=len):
        formula, loss = fit_constants(sample, X, y, weights)
        if not loss <= MATCH**2:
            continue
        if rms((evaluate(formula, problem.X_test) - problem.y_test) * test_weights) <= MATCH:
            matched = True
            if not judge(str(formula), problem).miss:
                return True, True
    return matched, False


def another(problems: list[Problem], index: int, rng: np.random.Generator) -> int:
    """A different problem, with as near the same number of columns as there is."""
    widths = np.array([problem.X.shape[1] for problem in problems], float)
    distances = np.abs(widths - widths[index])
    distances[index] = np.inf
    return int(rng.choice(np.flatnonzero(distances == distances.min())))


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds srbench/.")] = Path("../shared"),
    suite: Annotated[str, typer.Option(help="feynman, strogatz, classic or fresh.")] = "feynman",
    model: Annotated[str | None, typer.Option(help="Weights; by default the shipped ones.")] = None,
    samples: int = 256,
    temperature: float = 1.0,
    seed: int = 0,
) -> None:
    """Count the problems matched exactly, and those recovered by the benchmark's stricter rule."""
    if suite not in ("feynman", "strogatz", "classic", "fresh"):
        raise typer.BadParameter("use feynman, strogatz, classic or fresh.", param_hint="--suite")
    try:
        network = load(model)
        problems = [make().shuffled(seed) for make in SUITES[suite](data, seed).values()]
        latents = network.encode_tables((problem.X, problem.y) for problem in problems)
    except (OSError, ValueError) as error:
        raise typer.BadParameter(str(error)) from None
    rng = np.random.default_rng(seed)
    own = range(len(problems))
    others = [another(problems, index, rng) for index in own]
    for name, sources in (("its own latent", own), ("another table's", others)):
        outcomes = []
        for problem, source in zip(problems, sources, strict=True):
            columns = problem.X.shape[1]
            drawn = network.decode(
                latents[source], samples, seed=rng, temperature=temperature, columns=columns
            )
            outcomes.append(outcome(drawn, problem))
        matched, recovered = np.sum(outcomes, axis=0)
        print(f"{name}: {matched} matched and {recovered} recovered, of {len(problems)}")


if __name__ == "__main__":
    typer.run(main)
