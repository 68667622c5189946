"""A library of known formulas, encoded once and matched against any number of tables."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length
from sympy import Symbol

from snip_jax.data.features import rows_read
from snip_jax.formula.symbolic import to_sympy
from snip_jax.law.equation import FULL_DIGITS
from snip_jax.law.printing import as_text
from snip_jax.matching.entries import Entry, read_entries
from snip_jax.model.pretrained import Model, load
from snip_jax.search.problem import Candidate, Problem
from snip_jax.search.shapes import fit_shapes
from snip_jax.search.view import make_view
from snip_jax.search.writing import Writer
from snip_jax.tables.arrays import FLOATS, read_targets, require_finite, require_numbers
from snip_jax.tables.naming import parsable, symbol_names

# Every order of up to five columns is encoded. A wider table starts from as many, and then for a
# few rounds swaps two columns in the order that is best so far.
_ORDERS, _ROUNDS = 120, 6
# A formula is fitted in its likeliest orders, from some starts on a few rows.
_FITTED_ORDERS, _TRIES, _ROWS = 24, 6, 64


class _Ranking(NamedTuple):
    """In order i, variable j reads column `orders[i, j]`. Unranked formulas score -inf."""

    orders: Int[np.ndarray, "orders columns"]
    scores: Float[np.ndarray, "formulas orders"]


class Library:
    """Known formulas, to be ranked against tables.

    Args:
        formulas: Lines of `FORMULA`, `NAME = FORMULA` or `NAME(VARIABLES) = FORMULA`, as a list
            or as one text. Any column may stand for any variable, and every coefficient is
            fitted.
        model: A loaded model, the name of shipped weights, or a path.
    """

    def __init__(
        self, formulas: str | Iterable[Any], model: Model | str | os.PathLike[str] | None = None
    ):
        self.entries = read_entries(
            formulas.splitlines() if isinstance(formulas, str) else formulas
        )
        self._model = model = model if isinstance(model, Model) else load(model)
        tokens = {}
        for index, entry in enumerate(self.entries):
            with suppress(ValueError):  # It is longer or wider than the model reads.
                tokens[index] = model.tokens(entry.formula)
        self._latents = np.full((len(self.entries), model.config.latent), np.nan, np.float32)
        self._latents[list(tokens)] = model.encode_tokens(list(tokens.values()))
        self._widths = np.array([len(entry.variables) for entry in self.entries])

    @property
    def unread(self) -> list[Entry]:
        """The formulas that are too long for the model, or have too many variables."""
        return list(itertools.compress(self.entries, np.isnan(self._latents[:, 0])))

    def match(self, X: ArrayLike, y: ArrayLike, top: int = 10) -> pd.DataFrame:
        """Every formula: first the `top` nearest in latent space, by their fit, then the rest.

        The index is a formula's place in the library. The columns are `name`, `formula`,
        `similarity` and `latent_rank` (from 1), and for those that were fitted `fitted`, `r2` and
        `complexity`. A formula that is `unread`, or has more variables than the table has
        columns, has no similarity and comes last.
        """
        if top < 0:
            raise ValueError(f"top is {top}: give how many formulas to fit, 0 or more.")
        inputs, target, names = _checked(X, y)
        ranking = self._rank(inputs, target)
        similarity = ranking.scores.max(axis=1)
        nearest = np.argsort(-similarity, kind="stable")
        table = pd.DataFrame(
            {
                "name": [entry.name for entry in self.entries],
                "formula": [entry.text for entry in self.entries],
                "similarity": np.where(similarity > -np.inf, similarity, np.nan),
                "latent_rank": nearest.argsort() + 1,
            }
        )
        rng = np.random.default_rng(0)
        problem = Problem(inputs, target, rng)
        writer, symbols = Writer(problem, inputs, target), [Symbol(parsable(n)) for n in names]
        fits = {}
        for index in nearest[:top][similarity[nearest[:top]] > -np.inf]:
            orders = ranking.orders[np.argsort(-ranking.scores[index], kind="stable")]
            candidate = _fit(self.entries[index], orders, problem, rng)
            if candidate and (formula := writer.write(candidate)):
                entry = writer.score(formula, None)
                text = as_text(to_sympy(formula, symbols), FULL_DIGITS)
                fits[index] = (text, entry.r2, entry.complexity, candidate.length)
        columns = ["fitted", "r2", "complexity", "length"]
        table = table.join(pd.DataFrame(list(fits.values()), list(fits), columns))
        table = table.astype({"r2": float, "complexity": "Int64", "length": float})
        return table.sort_values(["length", "latent_rank"]).drop(columns="length")

    def _rank(self, X: np.ndarray, y: np.ndarray) -> _Ranking:
        model, rng = self._model, np.random.default_rng(0)
        view = make_view(X, y, model.data.max_variables, model.data.prior == "paper")
        rows = rng.permutation(len(y))[: rows_read(model.data)]
        X, y, width = view.inputs(X[rows]), y[rows], len(view.columns)
        latents = np.where(self._widths[:, None] <= width, self._latents, np.nan)
        scores: dict[tuple[int, ...], np.ndarray] = {}

        def score(orders: Iterable[Iterable[int]]) -> None:
            new = [order for order in dict.fromkeys(map(tuple, orders)) if order not in scores]
            encoded = model.encode_tables((X[:, order], y) for order in new)
            scores.update(zip(new, np.nan_to_num(encoded @ latents.T, nan=-np.inf), strict=True))

        if math.factorial(width) <= _ORDERS:
            score(itertools.permutations(range(width)))
        else:
            score([range(width), *(rng.permutation(width).tolist() for _ in range(_ORDERS))])
            for _ in range(_ROUNDS):
                best = max(scores, key=lambda order: scores[order].max())
                swaps = ({a: b, b: a} for a, b in itertools.combinations(best, 2))
                score([swap.get(column, column) for column in best] for swap in swaps)
        return _Ranking(view.columns[list(scores)], np.array(list(scores.values())).T)


def _checked(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """The inputs, the target, and the symbol of each column."""
    require_numbers(X)
    inputs, (targets, _) = check_array(X, ensure_min_samples=3, **FLOATS), read_targets(y)
    check_consistent_length(inputs, targets)
    if targets.shape[1] > 1:
        raise ValueError(f"y has {targets.shape[1]} columns: match one target at a time.")
    names = list(getattr(X, "columns", [None]))
    if not all(isinstance(name, str) for name in names):
        names = [f"x{j}" for j in range(inputs.shape[1])]
    require_finite(inputs, names)
    return inputs, targets[:, 0], symbol_names(names)


def _fit(
    entry: Entry, orders: np.ndarray, problem: Problem, rng: np.random.Generator
) -> Candidate | None:
    """A formula fitted in the best of the first few orders."""
    distinct = list(dict.fromkeys(map(tuple, orders[:, : len(entry.variables)])))
    shapes = [problem.lift(entry.formula.on_columns(order)) for order in distinct[:_FITTED_ORDERS]]
    noise = problem.noises[1 % len(problem.noises)]
    sample = problem.sample(noise, slice(_ROWS))
    fitted = fit_shapes(dict.fromkeys(shapes, _TRIES), sample, problem.inputs.signed, rng)
    formula, loss = min(fitted, key=lambda pair: pair[1])
    candidate = problem.fit(formula, noise) if loss < math.inf else None
    return candidate if candidate and candidate.loss < math.inf else None
