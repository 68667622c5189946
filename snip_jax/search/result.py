"""What a search returns: the front in the user's terms, scored on all rows."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.symbolic import complexity, to_sympy
from snip_jax.formula.tree import Formula


class Stop(enum.StrEnum):
    """Why a search ended."""

    EXACT = "exact fit"
    NOISE = "only noise is left"
    TIME = "max_time"
    EVALUATIONS = "max_evaluations"
    FINISHED = "the method finished"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Entry:
    """A formula of the front. `loss` is its mean squared error, `complexity` its SymPy nodes.

    `loss` and `r2` weigh the rows as the user did, and leave out the answer's outliers.
    """

    formula: Formula
    complexity: int
    loss: float
    r2: float


@dataclass(frozen=True)
class Named:
    """A template's constant. `index` is its place in the chosen formula's `constants`.

    It has none if its value was given, or if it stands in several places.
    """

    value: float
    index: int | None


@dataclass(frozen=True)
class Result:
    """The front by rising complexity, and the index of the answer in it.

    Attributes:
        weights: For each row, what its residual was multiplied by in the answer's fit: the kind
            of noise times the user's weight, and 0 for an outlier. With error bars it is 1/error.
        named: The template's constants, by name.
    """

    front: tuple[Entry, ...]
    chosen: int
    evaluations: int
    stopped: Stop
    weights: np.ndarray = field(compare=False)
    named: Mapping[str, Named] = field(default_factory=dict)


@dataclass(frozen=True)
class Progress:
    """The best formula so far."""

    formula: Formula
    r2: float
    evaluations: int
    seconds: float


@dataclass(frozen=True)
class Answer:
    """What a method ends with. `weights` and `named` are as in `Result`."""

    chosen: Entry
    others: Sequence[Entry]
    weights: np.ndarray
    named: Mapping[str, Named] = field(default_factory=dict)


def errors(
    y: np.ndarray, predicted: np.ndarray, shares: np.ndarray | None = None
) -> tuple[float, float]:
    """The mean squared error and R². A constant target has R² 1 if it is matched, else 0.

    `shares` weigh the rows' squares. A row whose share is 0 is left out.
    """
    if shares is not None:
        y, predicted, shares = (each[shares > 0] for each in (y, predicted, shares))
    size = float(np.abs(y).max()) or 1.0
    with np.errstate(all="ignore"):
        error = float(np.average(np.square((y - predicted) / size), weights=shares))
        y = y / size
        variance = np.average(np.square(y - np.average(y, weights=shares)), weights=shares)
    if not error < math.inf:
        return math.inf, -math.inf
    r2 = 1 - error / variance if variance > 1e-30 else float(error < 1e-24)
    return error * size * size, float(r2)


def score(
    formula: Formula, X: np.ndarray, y: np.ndarray, shares: np.ndarray | None = None
) -> Entry:
    """A formula's entry. Its `r2` is minus infinity if it is undefined on any row."""
    return Entry(formula, complexity(to_sympy(formula)), *errors(y, evaluate(formula, X), shares))


def make_result(answer: Answer, evaluations: int, stopped: Stop) -> Result:
    """The chosen entry, with the others that no simpler entry matches."""
    front: list[Entry] = []
    chosen = answer.chosen
    rivals = [each for each in answer.others if each.complexity != chosen.complexity]
    for each in sorted([chosen, *rivals], key=lambda each: (each.complexity, -each.r2)):
        if each is chosen or each.r2 > max((kept.r2 for kept in front), default=-math.inf):
            front.append(each)
    return Result(
        tuple(front), front.index(chosen), evaluations, stopped, answer.weights, answer.named
    )
