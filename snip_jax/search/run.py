"""A search from start to result, by either method: the clock, the budget and the progress."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from snip_jax.formula.tree import Formula, constant
from snip_jax.knowledge import NOTHING, Knowledge
from snip_jax.search.derived import Derived
from snip_jax.search.exploration import Exploration
from snip_jax.search.finishing import reserve
from snip_jax.search.result import Answer, Progress, Result, Stop, make_result, score

if TYPE_CHECKING:
    from snip_jax.model.pretrained import Model

_PROGRESS_SECONDS = 0.2
# Finishing may take this share of a short time limit, and then leaves out the front's lesser rows.
_LARGEST_RESERVE = 0.25


@dataclass(frozen=True)
class Settings:
    """The limits of a search. `max_evaluations` counts the candidates fitted."""

    max_time: float = 10.0
    max_evaluations: int | None = None
    seed: int = 0
    threads: int = 1
    method: str = "default"


class _PaperMethod:
    """The front of what Algorithm 1 fits. As in the paper, the best R² is the answer."""

    def __init__(self, X: np.ndarray, y: np.ndarray, seed: int, load_model: Callable[[], Model]):
        self._X, self._y, self._seed, self._load_model = X, y, seed, load_model
        mean = score(constant(float(y.mean())), X, y)
        self._by_size = {mean.complexity: mean}
        self.evaluations = 0

    def best(self) -> tuple[Formula, float]:
        chosen = self.finish(math.inf).chosen
        return chosen.formula, chosen.r2

    def finish(self, deadline: float) -> Answer:
        entries = list(self._by_size.values())
        chosen = max(entries, key=lambda each: (each.r2, -each.complexity))
        return Answer(chosen, entries, np.ones(len(self._y)))

    def steps(self, budget: float, threads: int) -> Generator[Stop | None]:
        from snip_jax.search.paper import paper_search  # It imports JAX

        for formula in paper_search(self._load_model(), self._X, self._y, self._seed):
            self.evaluations += 1
            if np.isfinite(formula.nodes["value"]).all():
                entry = score(formula, self._X, self._y)
                rival = self._by_size.get(entry.complexity)
                if entry.r2 > (rival.r2 if rival else -math.inf):
                    self._by_size[entry.complexity] = entry
            yield Stop.EVALUATIONS if self.evaluations >= budget else None
        yield Stop.FINISHED


class Search:
    """One search of a table of finite numbers. Its clock starts when it is made."""

    def __init__(
        self,
        X: Float[np.ndarray, "rows columns"],
        y: Float[np.ndarray, " rows"],
        settings: Settings,
        load_model: Callable[[], Model] | None = None,
        knowledge: Knowledge = NOTHING,
    ):
        self._knowledge, self._derived = knowledge, Derived(knowledge, X.shape[1])
        self._started, self._settings = time.monotonic(), settings
        self._reserve = min(reserve(len(y), knowledge.robust), _LARGEST_RESERVE * settings.max_time)
        self._method: Exploration | _PaperMethod
        if settings.method != "paper":
            self._method = Exploration(X, y, settings.seed, load_model, knowledge)
        elif knowledge.binds:
            raise ValueError(
                "The paper's method takes no operators, max_complexity, guesses, template, weights "
                "or robust loss. Leave them out, or use the default method."
            )
        elif load_model is None:
            raise ValueError("The paper's method needs a model.")
        else:
            self._method = _PaperMethod(X, y, settings.seed, load_model)
        self._stopped = Stop.INTERRUPTED

    def run(self, on_progress: Callable[[Progress], None] | None = None) -> Result:
        """Search until a limit is reached or nothing is left to find."""
        settings, method = self._settings, self._method
        if (template := self._knowledge.template) and not template.arguments:
            self._stopped = Stop.FINISHED  # Its constants are fitted, and nothing else is unknown.
            return self.result()
        due = _PROGRESS_SECONDS
        with closing(method.steps(settings.max_evaluations or math.inf, settings.threads)) as steps:
            for reason in steps:
                seconds = time.monotonic() - self._started
                if reason or seconds >= settings.max_time - self._reserve:
                    self._stopped = reason or Stop.TIME
                    break
                if on_progress and seconds >= due:
                    due = seconds + _PROGRESS_SECONDS
                    formula, r2 = method.best()
                    on_progress(
                        Progress(self._derived.spell_out(formula), r2, method.evaluations, seconds)
                    )
        return self.result()

    def result(self) -> Result:
        """The best front so far. It can be had after an exception in `run`, too."""
        answer = self._method.finish(self._started + self._settings.max_time)
        return make_result(answer, self._method.evaluations, self._stopped)
