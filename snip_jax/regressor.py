"""The scikit-learn estimator."""

from __future__ import annotations

import os
import sys
import time
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import sympy
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from snip_jax.law.discovery import DEFAULT_MAX_TIME, Discovery, Options
from snip_jax.law.fitted import Law
from snip_jax.law.storage import load_law, save_law
from snip_jax.model.weights import DEFAULT_NAME

_FLOATS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": False}


class SNIPRegressor(RegressorMixin, BaseEstimator):
    """Finds a short formula that predicts y from the columns of X.

    Args:
        max_time: The limit on the whole of `fit`, in seconds; None for no limit. The first fit
            after installing also compiles, which comes on top.
        max_evaluations: The limit on the candidates fitted. Unless the clock ends the search
            first, a seed gives one formula, on any number of threads.
        random_state: The seed, as in scikit-learn.
        model: The name of shipped weights, or the path of your own. None searches without a
            network.
        method: "default", or "paper" for Algorithm 1 of the SNIP paper.
        n_jobs: Threads; -1 is one for each core.

    Attributes:
        law_: The front of formulas, with the names of the columns.
        evaluations_: How many candidates were fitted.
    """

    law_: Law

    def __init__(
        self,
        *,
        max_time: float | None = DEFAULT_MAX_TIME,
        max_evaluations: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        model: str | os.PathLike[str] | None = DEFAULT_NAME,
        method: str = "default",
        n_jobs: int | None = -1,
    ):
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.random_state = random_state
        self.model = model
        self.method = method
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search. After Ctrl-C or an error, which are raised, the best formula so far is fitted."""
        started = time.monotonic()
        # A fit that fails must not leave the last table's law under this table's names.
        self.__dict__.pop("law_", None)
        options = Options(
            self.max_time, self.max_evaluations, self._seed(), self.model, self.method, self.n_jobs
        )
        if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
            y = y.iloc[:, 0]
        name = getattr(y, "name", None)
        target = name if isinstance(name, str) else "y"
        inputs = self._inputs(X, reset=True, ensure_min_samples=2)
        if y is None:
            raise ValueError("SNIPRegressor requires y to be passed, but the target y is None.")
        values = column_or_1d(check_array(y, ensure_2d=False, input_name="y", **_FLOATS), warn=True)
        check_consistent_length(inputs, values)
        _require_finite(values[:, None], [target])
        columns = getattr(self, "feature_names_in_", None)
        announce = partial(print, file=sys.stderr)
        discovery = Discovery(inputs, values, columns, target, options, announce, started)
        try:
            discovery.run()
        finally:
            if discovery.law is not None:
                self.law_, self.evaluations_ = discovery.law, discovery.evaluations
        return self

    def predict(self, X: ArrayLike) -> Float[np.ndarray, " rows"]:
        """The chosen formula's values: NaN where it has none, with a warning that counts them."""
        return self._law.predict(self._inputs(X, reset=False))

    def sympy(self, index: int | None = None) -> sympy.Expr:
        """The chosen formula, or that row of `equations_`, with constants at full precision."""
        return self._law.sympy(index)

    def latex(self, index: int | None = None) -> str:
        """The chosen formula, or that row of `equations_`, in LaTeX with rounded constants."""
        return self._law.latex(index)

    @property
    def equations_(self) -> pd.DataFrame:
        """The front, smallest first: formula, complexity, loss, r2 and chosen."""
        return pd.DataFrame(self._law.records())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the front as JSON, which `load` and `snip predict` read without any weights."""
        save_law(self._law, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted estimator, with default settings, from `save` or `snip fit --out`."""
        estimator = cls()
        estimator.law_ = law = load_law(path)
        estimator.n_features_in_ = len(law.columns)
        if law.named:
            estimator.feature_names_in_ = np.array(law.columns, dtype=object)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "law_")

    @property
    def _law(self) -> Law:
        check_is_fitted(self)
        return self.law_

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _inputs(self, X: Any, **checks: Any) -> Float[np.ndarray, "rows columns"]:
        if isinstance(X, pd.DataFrame):
            for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
                if (
                    column.dtype.kind in "mM"
                    or pd.to_numeric(column, "coerce").count() < column.count()
                ):
                    raise ValueError(f"Column {name!r} is not all numbers: convert it or drop it.")
        inputs = validate_data(self, X, **_FLOATS, **checks)
        names = getattr(self, "feature_names_in_", range(inputs.shape[1]))
        _require_finite(inputs, names)
        return inputs


def _require_finite(values: Float[np.ndarray, "rows columns"], names: Any) -> None:
    if not (finite := np.isfinite(values)).all():
        row, column = np.unravel_index(finite.argmin(), finite.shape)
        value = "NaN" if np.isnan(values[row, column]) else "infinity"
        raise ValueError(
            f"Column {names[column]!r} holds {value} in row {row} (counting from 0). Drop or fill "
            f"the rows that are not finite: there are {(~finite.all(axis=1)).sum():,}."
        )
