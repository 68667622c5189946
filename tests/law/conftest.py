import numpy as np
import pytest

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.parser import parse
from snip_jax.law.appraisal import Appraisal
from snip_jax.law.fitted import Law
from snip_jax.search.fitting import fit_constants
from snip_jax.search.result import score


def appraised(texts, X, y, errors=None, columns=None):
    """A law whose front is these formulas, fitted to a table. The last is chosen."""
    weights = np.ones(len(y)) if errors is None else 1 / errors
    formulas = [fit_constants(parse(text), X, y, weights)[0] for text in texts]
    appraisal = Appraisal(X, y, weights, errors is not None, formulas[-1])
    front = []
    for formula in formulas:
        names = [f"c{i}" for i in range(len(formula.constants))]
        with np.errstate(all="ignore"):
            front.append(appraisal.equation(score(formula, X, y), names, [None] * len(names)))
    columns = tuple(columns or "abcdef"[: X.shape[1]])
    ranges = {name: (x.min(), x.max()) for name, x in zip(columns, X.T, strict=True)}
    return Law(tuple(front), len(front) - 1, columns, True, "y", len(y), ranges=ranges)


@pytest.fixture(name="appraised", scope="session")
def _appraised():
    return appraised


@pytest.fixture(scope="session")
def rows():
    return np.random.default_rng(0).uniform(1, 2, (20, 6))


@pytest.fixture(scope="session")
def law_of(rows):
    """Makes the law of a table that a formula gives exactly."""

    def make(text, columns="abcdef"):
        X = rows[:, : len(columns)]
        return appraised(["1.5", text], X, evaluate(parse(text), X), columns=columns)

    return make
