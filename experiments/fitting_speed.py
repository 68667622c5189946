"""Constant fits a core-second, on formulas of 20 nodes and 200 rows.

python -m experiments.fitting_speed
"""

import time

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, variable
from snip_jax.search.fitting import fit_sample, make_sample

NODES, ROWS, COLUMNS, FORMULAS = 20, 200, 3, 2000
UNARY = (Op.SIN, Op.COS, Op.EXP, Op.LOG, Op.SQRT, Op.POW2)
BINARY = (Op.ADD, Op.SUB, Op.MUL, Op.DIV)


def draw(nodes: int, rng: np.random.Generator) -> Formula:
    """A random formula of so many nodes, half of whose leaves are constants."""
    if nodes == 1:
        is_constant = rng.random() < 0.5
        return constant(rng.uniform(0.5, 2)) if is_constant else variable(rng.integers(COLUMNS))
    if nodes == 2 or rng.random() < 0.15:
        return apply(UNARY[rng.integers(len(UNARY))], draw(nodes - 1, rng))
    left = int(rng.integers(1, nodes - 1))
    return apply(BINARY[rng.integers(len(BINARY))], draw(left, rng), draw(nodes - 1 - left, rng))


def main() -> None:
    """Fit each formula to its own values from a wrong start, and to another formula's values."""
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (ROWS, COLUMNS))
    starts, samples = [], []
    while len(starts) < FORMULAS:
        law = draw(NODES, rng)
        start = law.with_constants(law.constants * rng.uniform(0.7, 1.3, len(law.constants)))
        y = evaluate(law, X)
        tame = np.abs([y, evaluate(start, X)]).max() < 1e3
        if len(law.constants) >= 3 and tame and y.std() > 1e-3:
            starts.append(start)
            samples.append(make_sample(X, y, np.full(ROWS, 1 / y.std())))

    fit_sample(starts[0], samples[0])
    for name, targets in (("its own law", samples), ("another law", samples[::-1])):
        began = time.process_time()
        pairs = zip(starts, targets, strict=True)
        losses = np.array([fit_sample(*pair, steps=30, tolerance=0.07)[1] for pair in pairs])
        rate = FORMULAS / (time.process_time() - began)
        print(f"To {name}: {rate:,.0f} fits a core-second; {np.mean(losses < 1e-20):.0%} exact")


if __name__ == "__main__":
    main()
