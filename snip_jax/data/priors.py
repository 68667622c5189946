"""Priors by name, and a researcher's own.

A prior is a function `(rng, max_variables, rows) -> (formula, X)` or `(formula, X, noise)`:

- `formula` is a `Formula`, or text in x0, x1, ...
- `X` has at most `rows` rows and `max_variables` columns.
- `noise` is the deviation of Gaussian noise on y, as a share of y's own.

All of its randomness must come from `rng`, a NumPy generator.
"""

from __future__ import annotations

import functools
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from snip_jax.data.natural_prior import natural_prior
from snip_jax.data.paper_prior import paper_prior

type Prior = Callable[[np.random.Generator, int, int], tuple[Any, ...]]

_PRIORS: dict[str, Prior] = {"paper": paper_prior, "natural": natural_prior}


def find_prior(prior: str | Prior) -> Prior:
    """The function that a config's `prior` stands for."""
    if not isinstance(prior, str):
        return prior
    return _PRIORS[prior] if prior in _PRIORS else _load(prior)


@functools.cache
def _load(reference: str) -> Prior:
    path, _, name = reference.rpartition(":")
    if not path.endswith(".py"):
        raise ValueError(f"Unknown prior {reference!r}: use paper, natural or FILE.py:FUNCTION.")
    if not Path(path).is_file():
        raise ValueError(f"There is no file {path} for the prior: check its path.")
    function = runpy.run_path(path).get(name)
    if not callable(function):
        raise ValueError(f"{path} has no function {name!r}: check the prior's name.")
    return function
