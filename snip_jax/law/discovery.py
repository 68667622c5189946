"""From checked arrays to a `Law`: the one path that the regressor and the command line share."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numba
import numpy as np
from jaxtyping import Float

from snip_jax.law.fitted import Equation, Law, digits_needed
from snip_jax.model.weights import Weights, read_weights
from snip_jax.search.result import Progress
from snip_jax.search.run import Search, Settings
from snip_jax.search.warmup import compile_search, is_compiled

if TYPE_CHECKING:
    from snip_jax.model.pretrained import Model

DEFAULT_MAX_TIME = 10.0
METHODS = ("default", "paper")
COMPILING = "Compiling the search for this processor. This happens once, on top of the time limit."
# Enough rows to see what rounding a constant does.
ROUNDING_ROWS = 200


@dataclass(frozen=True)
class Options:
    """The user's choices, checked. They mean what they do in `SNIPRegressor`."""

    max_time: float | None
    max_evaluations: int | None
    seed: int
    model: str | os.PathLike[str] | None
    method: str
    n_jobs: int | None

    def __post_init__(self) -> None:
        def require(name: str, condition: bool, rule: str) -> None:
            if not condition:
                raise ValueError(f"{name} must be {rule}, not {getattr(self, name)!r}.")

        def above_zero(value: object, kind: type) -> bool:
            return value is None or (isinstance(value, kind) and value > 0)  # type: ignore[operator]

        require("max_time", above_zero(self.max_time, Real), "a number of seconds above 0")
        require("max_evaluations", above_zero(self.max_evaluations, Integral), "a count above 0")
        has_end = self.max_time is not None or self.max_evaluations is not None
        require("max_time", has_end, "given when max_evaluations is not")
        require("seed", self.seed >= 0, "0 or more")
        require("method", self.method in METHODS, " or ".join(map(repr, METHODS)))
        is_model = isinstance(self.model, str | os.PathLike | None)
        require("model", is_model, "the name or path of weights, or None")
        require("model", self.model is not None or self.method != "paper", "given for that method")
        is_count = isinstance(self.n_jobs, Integral | None) and self.n_jobs != 0
        require("n_jobs", is_count, "a number of threads, or -1 for all cores")

    @property
    def threads(self) -> int:
        """`n_jobs` by scikit-learn's convention: None is 1, -1 is all cores, -2 all but one."""
        jobs = int(self.n_jobs or 1)
        return jobs if jobs > 0 else max(1, numba.config.NUMBA_DEFAULT_NUM_THREADS + 1 + jobs)


def _load_model(weights: Weights) -> Model:
    from snip_jax.model.pretrained import load  # An easy law is found before JAX has loaded.

    return load(weights)


class Discovery:
    """One search of one table. Making it verifies the model and compiles, if that is needed.

    `started` is when the caller's share of `max_time` began, by `time.monotonic`.
    """

    def __init__(
        self,
        X: Float[np.ndarray, "rows columns"],
        y: Float[np.ndarray, " rows"],
        columns: Sequence[str] | None,
        target: str,
        options: Options,
        announce: Callable[[str], object],
        started: float,
    ):
        weights = None if options.model is None else read_weights(options.model)
        load_model = None if weights is None else partial(_load_model, weights)
        if not is_compiled(weights):
            announce(COMPILING)
            started -= time.monotonic()
            compile_search(weights, load_model)
            started += time.monotonic()
        self.started = started
        self._sample = X[:: math.ceil(len(X) / ROUNDING_ROWS)]
        names = [f"x{i}" for i in range(X.shape[1])] if columns is None else columns
        self._law = partial(
            Law, columns=tuple(names), named=columns is not None, target=target, rows=len(y)
        )
        settings = Settings(
            max_time=max(0.0, (options.max_time or math.inf) - (time.monotonic() - started)),
            max_evaluations=options.max_evaluations,
            seed=options.seed,
            threads=options.threads,
            method=options.method,
        )
        self._search = Search(X, y, settings, load_model)
        self.law: Law | None = None
        self.evaluations = 0

    def run(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        """Search, and set `law`. After Ctrl-C or any other exception, it is the best so far."""
        result = None
        try:
            result = self._search.run(on_progress)
        finally:
            result = result or self._search.result()
            self.evaluations = result.evaluations
            front = tuple(
                Equation(
                    entry.formula,
                    int(entry.complexity),
                    float(entry.loss),
                    float(entry.r2),
                    digits_needed(entry.formula, self._sample),
                )
                for entry in result.front
            )
            self.law = self._law(front, int(result.chosen))
