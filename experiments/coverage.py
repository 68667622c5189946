"""How often 95% intervals hold the true constants, and how often pure noise passes for a law.

    python -m experiments.coverage search     # the formula is searched for
    python -m experiments.coverage template   # the true form is given
    python -m experiments.coverage noise      # the target has nothing to do with the inputs

Tables have 6 to 250 rows, evenly on a log scale. Noise is 1 to 5%, absolute or relative, and half
of the tables have error bars. A formula may spell its constants in its own way, so its true
constants are those with which it gives the noise-free target. If there are none, it has another
form, and is counted apart.
"""

import argparse
import contextlib
import io
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from snip_jax import SNIPRegressor
from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula
from snip_jax.search.fitting import fit_constants

FORMS = (
    "{a}*x0",
    "{a}*x0 + {b}",
    "{a}*x0**2 + {b}",
    "{a}*exp(-{k}*x0)",
    "{a}*exp(-{b}/x0)",
    "{a}*x0/(x0 + {b})",
    "{a}*log(x0) + {b}",
    "{a}*x0**{k}",
    "{a}*x0/x1",
    "{a}*x0 + {b}*x1",
    "{a}*x0*exp(-{k}*x1)",
)
RANGES = {"a": (1.5, 40.0), "b": (2.5, 8.0), "k": (0.15, 0.45)}
BANDS = (15, 50, 250)


@dataclass(frozen=True)
class Simulated:
    """A table, and the truth behind it."""

    X: np.ndarray
    y: np.ndarray
    errors: np.ndarray | None
    truth: np.ndarray
    template: str


def _rows(rng: np.random.Generator) -> int:
    return round(math.exp(rng.uniform(math.log(6), math.log(250))))


def law_table(rng: np.random.Generator) -> Simulated:
    """Noisy rows of one of the forms."""
    form = FORMS[rng.integers(len(FORMS))]
    X = rng.uniform(1, 10, (_rows(rng), 1 + ("x1" in form)))
    values = {name: rng.uniform(*ends) for name, ends in RANGES.items()}
    truth = evaluate(parse(form.format(**values)), X)
    scale = np.abs(truth) if rng.random() < 0.5 else np.full(len(X), truth.std())
    errors = rng.uniform(0.01, 0.05) * scale
    y, template = rng.normal(truth, errors), form.format(**{name: name for name in RANGES})
    return Simulated(X, y, errors if rng.random() < 0.5 else None, truth, template)


def noise_table(rng: np.random.Generator) -> Simulated:
    """One to four inputs, and a target that is normal, uniform or log-normal."""
    X = rng.uniform(rng.choice([1, -10]), 10, (_rows(rng), rng.integers(1, 5)))
    draw = (rng.normal, rng.uniform, lambda size: rng.lognormal(0, 0.5, size))[rng.integers(3)]
    y = rng.choice([0, 10]) + draw(size=len(X))
    return Simulated(X, y, None, y, "")


def true_constants(formula: Formula, table: Simulated) -> np.ndarray | None:
    """The constants with which the formula is the truth, if there are any."""
    fitted, loss = fit_constants(formula, table.X, table.truth)
    return fitted.constants if loss < 1e-16 * table.truth.var() else None


def run(kind: str, tables: int, max_evaluations: int, seed: int) -> Counter[tuple[str, int]]:
    """Counts of each event, by the band of the table's rows."""
    counts = Counter[tuple[str, int]]()
    for index in range(tables):
        table = (noise_table if kind == "noise" else law_table)(
            np.random.default_rng([seed, index])
        )
        estimator = SNIPRegressor(
            max_time=None,
            max_evaluations=max_evaluations,
            random_state=index,
            model=None,
            n_jobs=1,
            template=table.template if kind == "template" else None,
        )
        with contextlib.redirect_stderr(io.StringIO()):
            row = estimator.fit(table.X, table.y, y_err=table.errors).law_.equation
        band = next(most for most in BANDS if len(table.y) <= most)
        events = ["tables", f"verdict: {row.verdict}"]
        if kind != "noise" and (truth := true_constants(row.formula, table)) is not None:
            events += ["true form", f"true form, verdict: {row.verdict}"]
            for constant, value in zip(row.constants, truth, strict=True):
                events += ["constants", *["covered"] * int(constant.low <= value <= constant.high)]
        counts.update((event, band) for event in events)
    return counts


def main() -> None:
    """Print the counts, and the share that the experiment is about."""
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("kind", choices=["search", "template", "noise"])
    arguments.add_argument("--tables", type=int, default=500)
    arguments.add_argument("--max-evaluations", type=int, default=2000)
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    counts = run(options.kind, options.tables, options.max_evaluations, options.seed)

    print(f"{'rows, up to':40}", *(f"{most:5}" for most in BANDS), "  all")
    totals = Counter[str]()
    for event in sorted({event for event, _ in counts}):
        totals[event] = sum(cells := [counts[event, most] for most in BANDS])
        print(f"{event:40}", *(f"{cell:5}" for cell in [*cells, totals[event]]))
    if options.kind == "noise":
        print(f"A law in {1 - totals['verdict: nothing found'] / totals['tables']:.1%} of tables")
    else:
        print(f"Intervals cover {totals['covered'] / max(totals['constants'], 1):.1%} of constants")


if __name__ == "__main__":
    main()
