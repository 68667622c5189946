"""Hash the public benchmarks' formulas for training to leave out, and count how often they turn up.

python -m experiments.left_out --data ../shared [--write]
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import sympy
import typer

from experiments.benchmark.expressions import read
from snip_jax.data import left_out
from snip_jax.data.config import DataConfig
from snip_jax.data.generator import draw_block
from snip_jax.data.pool import BLOCK_PAIRS
from snip_jax.formula.canonical import to_formula, to_term
from snip_jax.formula.normal_forms import shape
from snip_jax.formula.symbolic import from_sympy
from snip_jax.training.presets import small


def laws(data: Path) -> Iterator[sympy.Expr]:
    """Every formula of the Feynman, Strogatz, classic and measured suites."""
    for name in ("srbench/ground_truth.csv", "srbench/classic.csv", "measured/index.csv"):
        for row in pd.read_csv(data / name).itertuples():
            values = [pair.split("=") for pair in getattr(row, "parameters", "").split(";") if pair]
            law = read(row.formula, row.variables.split(";"))
            yield law.subs({parameter: float(value) for parameter, value in values})


def hashes(law: sympy.Expr) -> Iterator[str]:
    """Of the law as written and as rearranged: with coefficients gone, these can differ."""
    law = law.rewrite([sympy.sinh, sympy.cosh], sympy.exp).rewrite(sympy.asinh, sympy.log)
    for form in (law, sympy.together(law), sympy.expand_mul(law), sympy.factor_terms(law)):
        yield left_out.shape_hash(to_formula(shape(to_term(from_sympy(form)))))


def main(
    data: Annotated[Path, typer.Option(help="The folder with srbench/ and measured/.")] = Path(
        "../shared"
    ),
    write: Annotated[bool, typer.Option(help="Replace the package's file of hashes.")] = False,
    pairs: Annotated[int, typer.Option(help="Pairs to generate for the count.")] = 50_000,
) -> None:
    """Print how many draws are dropped for each training pair that is kept."""
    found = sorted({each for law in laws(data) for each in hashes(law)})
    if write:
        left_out.HASHES.write_text("\n".join(found) + "\n", encoding="ascii")
    config, dropped = DataConfig(**small().data), Counter[str]()
    for block in range(pairs // BLOCK_PAIRS):
        draw_block(config, np.random.default_rng([block]), BLOCK_PAIRS, dropped)
    print(f"{len(found)} hashes. For {pairs:,} pairs kept, {dropped.total():,} draws were dropped,")
    print(f"which matched {len(dropped)} of the hashes.")


if __name__ == "__main__":
    typer.run(main)
