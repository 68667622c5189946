import math

import numpy as np
import pytest

from snip_jax.data.config import DataConfig
from snip_jax.data.properties import (
    PROPERTIES,
    draw_examples,
    mean_of_y,
    non_convexity,
    oscillations,
    upwardness,
)
from snip_jax.formula.evaluator import evaluate

X = np.linspace(-1, 1, 101)


@pytest.mark.parametrize(
    ("measure", "y", "expected"),
    [
        (non_convexity, X**2, 0),
        (non_convexity, -(X**2), 1),
        (non_convexity, 1e12 * X, 0),
        (non_convexity, -np.exp(3 * X), 1),
        (upwardness, X, 1),
        (upwardness, -X, -1),
        (upwardness, np.abs(X + 0.5), 0.5),
        (upwardness, 1e-9 * X, 1),
        (upwardness, np.maximum(X, 1e-3 * X), 0.5),
        (mean_of_y, 7 * X + 3, 0.5),
        (mean_of_y, 0 * X, 0),
        (oscillations, X**3, 0),
        (oscillations, np.sin(2 * np.pi * X), math.log(5)),
        (oscillations, np.maximum(np.abs(X), 0.5), math.log(2)),
    ],
)
def test_known_values_in_any_order_of_rows(measure, y, expected):
    rows = np.random.default_rng(0).permutation(len(X))
    assert measure(X[rows, None], y[rows]) == pytest.approx(expected)


@pytest.mark.parametrize("points", [5, 100])
def test_triples_are_drawn_evenly(points):
    x = np.arange(points)
    # The first point is so low that exactly the triples that hold it are not convex.
    y = np.where(x == 0, -1e6, x**2)
    assert non_convexity(x, y) == pytest.approx(3 / points, abs=0.04)


def test_a_long_table_is_not_flat():
    assert upwardness(np.arange(10_000), np.arange(10_000)) == 1


def test_repeated_inputs_count_once():
    assert non_convexity(X.repeat(2), -(X.repeat(2) ** 2)) == 1


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones((5, 2)), np.ones(5), "one column"),
        ([1, 1, 2], [1, 2, 3], "3 distinct"),
        ([1, 2, 3], [1, np.nan, 3], "finite"),
    ],
)
def test_bad_tables_are_refused(X, y, message):
    with pytest.raises(ValueError, match=message):
        upwardness(X, y)


def test_examples_are_labelled_with_ones_own_property():
    config = DataConfig("paper", 1, 24, 64, constants="digits")
    own = {"x": lambda X, y: X[0, 0], "y": lambda X, y: y[0]}
    formulas, values = draw_examples(config, 10, own, seed=1)
    found = [evaluate(f, [[x]])[0] for f, x in zip(formulas, values["x"], strict=True)]
    assert found == pytest.approx(values["y"])
    again, values = draw_examples(config, 10, seed=1)
    assert again == formulas and list(values) == list(PROPERTIES)
