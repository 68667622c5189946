"""snip-jax as SRBench's harness wants it. docs/srbench.md says how to install this folder there."""

from copy import copy
from typing import Self

import numpy as np
import pandas as pd
import sympy
from numpy.typing import ArrayLike

from snip_jax import SNIPRegressor

MAX_POPULATION = 100


class Regressor(SNIPRegressor):
    """Predicts the training mean where its formula has no value: the harness cannot score NaN."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search. The harness may break in by SIGALRM, and then uses the best formula so far."""
        self.mean_ = float(np.mean(y))
        return super().fit(X, y)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The formula's values, all finite."""
        return np.nan_to_num(super().predict(X), nan=self.mean_)


# The harness sets max_time and random_state.
est = Regressor(n_jobs=1)
hyper_params = [{}]
eval_kwargs = {"test_params": {"max_time": 2}}


def model(est: Regressor, X: pd.DataFrame | np.ndarray | None = None) -> str:
    """The formula for SymPy, in exactly X's column names, or else in those of the fit."""
    columns = getattr(X, "columns", est.law_.columns)
    names = zip(est.law_.symbols, columns, strict=True)
    renamed = {sympy.Symbol(ours): sympy.Symbol(str(theirs)) for ours, theirs in names}
    # SymPy would print Euler's number as E, which may be a column.
    return str(est.sympy().xreplace(renamed | {sympy.E: sympy.E.n()}))


def complexity(est: Regressor) -> int:
    """The nodes of the SymPy expression."""
    return est.law_.equation.complexity


def get_population(est: Regressor) -> list[Regressor]:
    """An estimator for each formula of the front."""
    rows = range(min(len(est.law_.front), MAX_POPULATION))
    return [copy(est).choose(row) for row in rows]


def get_best_solution(est: Regressor) -> Regressor:
    """The estimator already answers with its chosen formula."""
    return est
