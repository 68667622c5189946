"""The scikit-learn estimator."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from snip_jax.law import report
from snip_jax.law.discovery import DEFAULT_MAX_TIME, Discoveries, Options
from snip_jax.law.equation import Verdict
from snip_jax.law.fitted import RIVAL_KEYS, Law
from snip_jax.law.functions import jax_function, numpy_function
from snip_jax.law.observations import Observations
from snip_jax.law.storage import load_laws, save_laws
from snip_jax.model.weights import DEFAULT_NAME
from snip_jax.tables import arrays

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Index = int | Sequence[int | None] | None
type Units = str | Sequence[str | None] | Mapping[str, str | None] | None


class SNIPRegressor(RegressorMixin, BaseEstimator):
    """Finds a short formula that predicts y from the columns of X.

    A method's `index` is a row of `equations_`, by default the chosen one. With several targets,
    each result below is a list with one entry for each, and `index` may be such a list too.

    Args:
        max_time: The limit on the whole of `fit`, in seconds; None for no limit. The first fit
            after installing also compiles, which comes on top.
        max_evaluations: The limit on the candidates fitted for each target. Unless the clock ends
            the search first, a seed gives one formula, on any number of threads.
        random_state: The seed, as in scikit-learn.
        model: The name of shipped weights, or the path of your own. None searches without a
            network.
        method: "default", or "paper" for Algorithm 1 of the SNIP paper.
        n_jobs: Threads; -1 is one for each core.
        operators: The only operators to use, such as ["+", "*", "exp"].
        max_complexity: The most nodes that a formula may have.
        guesses: Formulas to start from, as text.
        template: The form of the answer, such as "A*exp(-E/(R*T))*f(c)".
        constants: The values of the template's names that are not to be fitted. Text such as
            "8.314 J/(mol K)" gives a unit too.
        loss: "squared", or "robust" to set outliers aside.
        warm_start: Whether `fit` goes on from the last front.

    Attributes:
        laws_: Each target's front of formulas, with the names of the columns.
        evaluations_: How many candidates were fitted.
    """

    laws_: tuple[Law, ...]

    def __init__(
        self,
        *,
        max_time: float | None = DEFAULT_MAX_TIME,
        max_evaluations: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        model: str | os.PathLike[str] | None = DEFAULT_NAME,
        method: str = "default",
        n_jobs: int | None = -1,
        operators: str | Sequence[str] | None = None,
        max_complexity: int | None = None,
        guesses: str | Sequence[str] | None = None,
        template: str | None = None,
        constants: Mapping[str, float | str] | None = None,
        loss: str = "squared",
        warm_start: bool = False,
    ):
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.random_state = random_state
        self.model = model
        self.method = method
        self.n_jobs = n_jobs
        self.operators = operators
        self.max_complexity = max_complexity
        self.guesses = guesses
        self.template = template
        self.constants = constants
        self.loss = loss
        self.warm_start = warm_start

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        y_err: ArrayLike | None = None,
        X_units: Units = None,
        y_units: Units = None,
    ) -> Self:
        """Search. After Ctrl-C or an error, which are raised, the best formula so far is fitted.

        `y_err` holds the standard errors of y. Units default to those in the headers.
        """
        started, announce = time.monotonic(), partial(print, file=sys.stderr)
        earlier = getattr(self, "laws_", ()) if self.warm_start else ()
        if not earlier:
            # A fit that fails must not leave the last table's law under this table's names.
            self.__dict__.pop("laws_", None)
        settings = self.get_params(deep=False)
        del settings["random_state"], settings["warm_start"]
        options = Options(seed=self._seed(), **settings)
        inputs = self._inputs(X, reset=not earlier, ensure_min_samples=2)
        columns = tuple(getattr(self, "feature_names_in_", ())) or None
        values, targets = arrays.read_targets(y, columns or ())
        check_consistent_length(inputs, values)
        if earlier and len(earlier) != len(targets):
            raise ValueError(f"warm_start needs {len(earlier)} targets, as in the last fit.")
        table = Observations(inputs, values[:, 0], columns, targets[0], sample_weight)
        units = arrays.units_by_name(X_units, table.names, "X_units")
        units |= arrays.units_by_name(y_units, targets, "y_units")
        bars = arrays.error_bars(y_err, values.shape)
        tables = [
            replace(table, y=np.array(column), target=target, y_err=errors, units=units)
            for column, target, errors in zip(values.T, targets, bars, strict=True)
        ]
        if self.template is None:
            tables = [each.without_error_bars(announce) for each in tables]
        discoveries = Discoveries(tables, options, announce, started, earlier)
        try:
            discoveries.run()
        finally:
            if discoveries.laws:
                self.laws_, self.evaluations_ = discoveries.laws, discoveries.evaluations
        for law in self.laws_:
            if law.equation.verdict is Verdict.NOTHING:
                announce(f"{law.target}: {report.verdict_line(law)}")
        return self

    def predict(self, X: ArrayLike, index: Index = None) -> Float[np.ndarray, "rows *targets"]:
        """The formula's values: NaN where it has none, with a warning that counts them."""
        laws, inputs = self._laws(index), self._inputs(X, reset=False)
        if len(laws) == 1:
            return laws[0].predict(inputs)
        return np.column_stack([law.predict(inputs) for law in laws])

    def choose(self, index: Index) -> Self:
        """Make another row of `equations_` the answer, for every method and for `save`."""
        self.laws_ = self._laws(index)
        return self

    @property
    def law_(self) -> Any:
        """The `Law`, which holds everything that was found."""
        return self._each(lambda law: law)

    @property
    def equations_(self) -> Any:
        """The front as a DataFrame, smallest first: formula, complexity, loss, r2 and chosen."""
        return self._each(lambda law: pd.DataFrame(law.records()))

    @property
    def rivals_(self) -> Any:
        """The formulas that the data cannot tell from the chosen one, with any row of the front."""
        return self._each(lambda law: pd.DataFrame(law.rival_records(), columns=RIVAL_KEYS))

    @property
    def constants_(self) -> Any:
        """The fitted constants by name: value, standard error, 95% interval and unit."""
        return self._each(report.constants_frame)

    @property
    def verdict_(self) -> Any:
        """One of "exact", "fits to the noise", "approximation" and "nothing found"."""
        return self._each(lambda law: law.equation.verdict.value)

    def summary(self, index: Index = None) -> str:
        """The formula and how far to believe it, as `snip fit` prints them."""
        return "\n\n".join(map(report.summary, self._laws(index)))

    def sympy(self, index: Index = None, *, free: bool = False) -> Any:
        """The formula with its constants at full precision, or if `free` with their names."""
        return self._each(partial(Law.sympy, free=free), index)

    def latex(self, index: Index = None, *, free: bool = False) -> Any:
        """The formula in LaTeX, with its constants rounded, or if `free` with their names."""
        return self._each(partial(Law.latex, free=free), index)

    def latex_table(self) -> Any:
        """The front as a LaTeX table."""
        return self._each(report.latex_table)

    def numpy(self, index: Index = None) -> Any:
        """A function `f(X)`. `f(X, constants)` takes other values, in the order of `constants_`."""
        return self._each(numpy_function, index)

    def jax(self, index: Index = None) -> Any:
        """The function of `numpy`, in JAX."""
        return self._each(jax_function, index)

    def plot(self, X: ArrayLike, y: ArrayLike, y_err: ArrayLike | None = None) -> Any:
        """A Matplotlib figure of the fit to these rows, its residuals, and the front."""
        from matplotlib import pyplot

        from snip_jax.law.plot import plot_fit

        laws, inputs = self._laws(), self._inputs(X, reset=False)
        values = arrays.read_targets(y)[0]
        if values.shape != (len(inputs), len(laws)):
            raise ValueError(f"y must have {len(inputs):,} rows and {len(laws)} columns.")
        figures: list[Figure] = []
        for law, column, bars in zip(
            laws, values.T, arrays.error_bars(y_err, values.shape), strict=True
        ):
            errors = None if bars is None else np.broadcast_to(bars, column.shape)
            figures.append(plot_fit(law, inputs, column, errors, pyplot.figure))
        return figures if len(figures) > 1 else figures[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the front as JSON, which `load` and `snip predict` read without any weights."""
        save_laws(self._laws(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted estimator, with default settings, from `save` or `snip fit --out`."""
        estimator = cls()
        estimator.laws_ = laws = load_laws(path)
        estimator.n_features_in_ = len(laws[0].columns)
        if laws[0].named:
            estimator.feature_names_in_ = np.array(laws[0].columns, dtype=object)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "laws_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _repr_html_(self) -> str | None:
        return self._repr_mimebundle_().get("text/html")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = dict(super()._repr_mimebundle_(**options))
        if self.__sklearn_is_fitted__():
            bundle["text/html"] = "".join(map(report.as_html, self.laws_))
        return bundle

    def _laws(self, index: Index = None) -> tuple[Law, ...]:
        check_is_fitted(self)
        rows: Any = index if np.ndim(index) else [index] * len(self.laws_)  # type: ignore[arg-type]
        if len(rows) != len(self.laws_):
            raise ValueError(
                f"index must be one row, or one for each of {len(self.laws_)} targets."
            )
        return tuple(law.choose(row) for law, row in zip(self.laws_, rows, strict=True))

    def _each(self, export: Callable[[Law], Any], index: Index = None) -> Any:
        results = list(map(export, self._laws(index)))
        return results if len(results) > 1 else results[0]

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _inputs(self, X: Any, **checks: Any) -> Float[np.ndarray, "rows columns"]:
        arrays.require_numbers(X)
        inputs = validate_data(self, X, **arrays.FLOATS, **checks)
        arrays.require_finite(inputs, getattr(self, "feature_names_in_", range(inputs.shape[1])))
        return inputs
