"""One formula of the front, with what the data says about it."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula

MIN_DIGITS = 5
FULL_DIGITS = 17


class Verdict(enum.StrEnum):
    """How far a formula is to be believed."""

    EXACT = "exact"
    NOISE = "fits to the noise"
    APPROXIMATION = "approximation"
    NOTHING = "nothing found"


@dataclass(frozen=True)
class Constant:
    """A fitted number, its standard error, and its 95% interval from `low` to `high`.

    The error is infinite if the rows do not determine it. `unit` is None where it is unknown.
    """

    name: str
    value: float
    error: float = math.inf
    low: float = -math.inf
    high: float = math.inf
    unit: str | None = None


@dataclass(frozen=True)
class Equation:
    """One formula of the front.

    Attributes:
        digits: How many digits of each constant are worth showing.
        constants: One for each of `formula.constants`. A template's name may recur.
        reason: Why the verdict is what it is, as the end of a sentence.
        spare_rows: The degrees of freedom: the rows, less the fitted constants.
        misfit: The weighted sum of squared residuals, on one scale for the whole front.
        chi_squared: The same sum in units of the error bars, if there were any.
    """

    formula: Formula
    complexity: int
    loss: float
    r2: float
    digits: int
    constants: tuple[Constant, ...]
    verdict: Verdict
    reason: str
    spare_rows: int
    misfit: float
    chi_squared: float | None

    @property
    def distinct_constants(self) -> list[Constant]:
        """One for each name."""
        return list({each.name: each for each in self.constants}.values())


def given_as_columns(formula: Formula, given: Mapping[str, float], columns: int) -> Formula:
    """With each given constant of a template, which is an exact number, as one more column."""
    nodes = formula.nodes.copy()
    for index, value in enumerate(given.values()):
        here = (nodes["op"] == Op.CONSTANT) & ~nodes["free"] & (nodes["value"] == value)
        nodes["op"][here], nodes["variable"][here] = Op.VARIABLE, columns + index
    return Formula(nodes)
