"""From checked arrays to a `Law`: the one path that the regressor and the command line share."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, zip_longest
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numba
import numpy as np

from snip_jax.formula.tree import Formula
from snip_jax.knowledge import read_knowledge
from snip_jax.law.appraisal import Appraisal, reserve
from snip_jax.law.equation import Equation, Verdict, given_as_columns
from snip_jax.law.fitted import Law
from snip_jax.law.observations import Observations, Rows, distinct_rows
from snip_jax.model.weights import Weights, read_weights
from snip_jax.search.result import Entry, Named, Progress, Result, score
from snip_jax.search.run import Search, Settings
from snip_jax.search.warmup import compile_search, is_compiled, turn_to_compile
from snip_jax.tables.naming import symbol_names
from snip_jax.tables.reading import MAX_COLUMNS
from snip_jax.units import constant_units

if TYPE_CHECKING:
    from snip_jax.model.pretrained import Model

DEFAULT_MAX_TIME = 10.0
METHODS = ("default", "paper")
COMPILING = "Compiling the search for this processor. This happens once, on top of the time limit."
# Appraising the front may take this share of a short time limit.
_LARGEST_RESERVE = 0.15


@dataclass(frozen=True)
class Options:
    """The user's choices, checked. They mean what they do in `SNIPRegressor`."""

    max_time: float | None
    max_evaluations: int | None
    seed: int
    model: str | os.PathLike[str] | None
    method: str
    n_jobs: int | None
    # `read_knowledge` checks these.
    operators: str | Sequence[str] | None = None
    max_complexity: int | None = None
    guesses: str | Sequence[str] | None = None
    template: str | None = None
    constants: Mapping[str, float | str] | None = None
    loss: str = "squared"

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
    """One search of one table. Making it checks the options and compiles, if that is needed.

    `started` is when the caller's share of `max_time` began, by `time.monotonic`. The search goes
    on from the front of `earlier`.
    """

    def __init__(
        self,
        data: Observations,
        options: Options,
        announce: Callable[[str], object],
        started: float,
        earlier: Law | None = None,
    ):
        if data.X.shape[1] > MAX_COLUMNS:
            raise ValueError(f"There are over {MAX_COLUMNS:,} columns. Keep those that may matter.")
        self._data, self.symbols = data, symbol_names(data.names)
        self._x_units, self._y_unit = list(map(data.unit, data.names)), data.unit(data.target)
        knowledge = read_knowledge(
            self.symbols,
            operators=options.operators,
            max_complexity=options.max_complexity,
            guesses=options.guesses,
            template=options.template,
            constants=options.constants,
            loss=options.loss,
            x_units=self._x_units if set(self._x_units) != {None} else None,
            y_units=self._y_unit,
            sample_weight=data.sample_weight,
            y_err=data.y_err,
            warm=[row.formula for row in earlier.front] if earlier else (),
        )
        given = knowledge.row_weights(len(data.y))
        self._row_count, rows = int(np.count_nonzero(given)), Rows(data.X, data.y, given)
        self._rows = rows = rows if options.method == "paper" else distinct_rows(rows)
        self._given = dict(knowledge.template.given) if knowledge.template else {}
        self._given_units = knowledge.given_units
        self._has_template = options.template is not None
        self._is_unbound = not (knowledge.template or knowledge.operators or options.max_complexity)
        is_weighted = knowledge.error_bars or np.ptp(rows.weights) > 0
        knowledge = replace(knowledge, weights=np.array(rows.weights) if is_weighted else None)

        weights = None if options.model is None else read_weights(options.model)
        load_model = None if weights is None else partial(_load_model, weights)
        if not is_compiled(weights):
            announce(COMPILING)
            started -= time.monotonic()
            with turn_to_compile():
                if not is_compiled(weights):
                    compile_search(weights, load_model)
            started += time.monotonic()
        self.started = started
        left = max(0.0, (options.max_time or math.inf) - (time.monotonic() - started))
        settings = Settings(
            max_time=max(left - reserve(len(data.y)), (1 - _LARGEST_RESERVE) * left),
            max_evaluations=options.max_evaluations,
            seed=options.seed,
            threads=options.threads,
            method=options.method,
        )
        self._search = Search(rows.X, rows.y, settings, load_model, knowledge)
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
            with np.errstate(all="ignore"):
                self.law = self._law(result)

    def _law(self, result: Result) -> Law:
        data, rows, answer = self._data, self._rows, result.front[result.chosen]
        has_bars, kept = data.y_err is not None, result.weights > 0
        weights = rows.weights * kept if has_bars else result.weights
        appraisal = Appraisal(rows.X, rows.y, weights, has_bars, answer.formula)
        if not (self._has_template or result.front[0].formula.variables) and appraisal.is_fluke():
            return self._law(replace(result, chosen=0, weights=rows.weights * kept))

        def appraise(entry: Entry) -> Equation:
            names = self._constant_names(entry.formula, result.named if entry is answer else {})
            formula = given_as_columns(entry.formula, self._given, len(data.names))
            x_units = [*self._x_units, *map(self._given_units.get, self._given)]
            units = constant_units(formula, x_units, self._y_unit)
            return appraisal.equation(entry, names, units)

        front = tuple(map(appraise, result.front))
        curves = []
        if self._is_unbound and front[result.chosen].verdict is Verdict.NOISE:
            curves = appraisal.alternatives([row.formula for row in front])
        shares = np.square(rows.weights / rows.weights.max()) * kept
        used = {data.names[j]: rows.X[:, j] for row in front for j in row.formula.variables}
        units = zip([*data.names, data.target], [*self._x_units, self._y_unit], strict=True)
        return Law(
            front,
            int(result.chosen),
            data.names,
            named=data.columns is not None,
            target=data.target,
            rows=self._row_count,
            outliers=int((~kept).sum()),
            ranges={name: (float(x.min()), float(x.max())) for name, x in used.items()},
            units={**self._given_units, **{name: u for name, u in units if u is not None}},
            given=self._given,
            alternatives=tuple(appraise(score(each, rows.X, rows.y, shares)) for each in curves),
        )

    def _constant_names(self, formula: Formula, named: Mapping[str, Named]) -> list[str]:
        """The template's names, and for the other constants c0, c1, ..."""
        taken, values = {*self.symbols, *named}, formula.constants.tolist()
        spare = (name for number in count() if (name := f"c{number}") not in taken)
        placed = {each.index: name for name, each in named.items()}
        # A name that stands in several places has left the same value in each.
        repeated = {each.value: name for name, each in named.items() if each.index is None}
        names = []
        for index, value in enumerate(values):
            if self._has_template and index not in placed and values.count(value) > 1:
                names.append(repeated.get(value) or repeated.setdefault(value, next(spare)))
            else:
                names.append(placed.get(index) or next(spare))
        return names


class Discoveries:
    """A `Discovery` for each of several targets, which share `max_time`."""

    def __init__(
        self,
        tables: Sequence[Observations],
        options: Options,
        announce: Callable[[str], object],
        started: float,
        earlier: Sequence[Law] = (),
    ):
        self._waiting = list(zip_longest(tables, earlier))
        self._options, self._announce, self._started = options, announce, started
        self._done: list[Discovery] = []

    @property
    def laws(self) -> tuple[Law, ...]:
        """One for each target, or none if the first search never began."""
        return () if self._waiting else tuple(each.law for each in self._done if each.law)

    @property
    def evaluations(self) -> int:
        """The candidates fitted for all the targets."""
        return sum(each.evaluations for each in self._done)

    def run(self) -> None:
        """Search. After an exception, each target that was still waiting gets a token search."""
        try:
            self._run_waiting(self._options)
        finally:
            if self._done:
                self._run_waiting(replace(self._options, max_evaluations=1))

    def _run_waiting(self, options: Options) -> None:
        while self._waiting:
            table, earlier = self._waiting[0]
            now, limit = time.monotonic(), options.max_time
            left = limit and max(limit - (now - self._started), 1e-9) / len(self._waiting)
            discovery = Discovery(
                table, replace(options, max_time=left), self._announce, now, earlier
            )
            self._started += discovery.started - now  # by any time spent compiling
            try:
                discovery.run()
            finally:
                if discovery.law:
                    self._done.append(discovery)
                    del self._waiting[0]
