"""What the user knows about the answer, checked and put in the search's terms."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from snip_jax.formula.operators import OPERATORS, Op
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import Formula
from snip_jax.search.dimensions import Unit
from snip_jax.search.template import Template, read_template
from snip_jax.units import read_unit

LOSSES = ("squared", "robust")
MAX_GUESSES = 100
_ARITHMETIC = {"+": Op.ADD, "-": Op.SUB, "*": Op.MUL, "/": Op.DIV}
_OPERATORS = (
    _ARITHMETIC
    | {"**": Op.POW, "^": Op.POW, "square": Op.POW2, "cube": Op.POW3}
    | {row.symbolic.lower(): row.op for row in OPERATORS if isinstance(row.symbolic, str)}
)
_ALIASES = {row.name: row.op for row in OPERATORS if row.rule is not None}
# `e**2` may be a charge or an eccentricity, so the exponent must hold a name.
_EULER = re.compile(r"(?<![\w.])e(?=\s*(\^|\*\*)[-+\s]*(\([-+*/.\d\s(]*)?[^\W\d])")


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What the user knows. The default is nothing.

    Attributes:
        operators: Those that the search may use, or None for all.
        guesses: Formulas to start from, whose constants may be far off.
        warm: The formulas of an earlier front.
        weights: What each row's residual is multiplied by: 1/error, or the root of its weight.
        error_bars: Whether `weights` say all about the noise, so that no other kind is tried.
        x_units: Each column's unit, or None where it is unknown. Empty if none is known.
        given_units: Those of the template's given constants that came with one.
    """

    operators: frozenset[Op] | None = None
    max_complexity: int | None = None
    guesses: tuple[Formula, ...] = ()
    warm: tuple[Formula, ...] = ()
    template: Template | None = None
    weights: Float[np.ndarray, " rows"] | None = None
    error_bars: bool = False
    robust: bool = False
    x_units: tuple[Unit | None, ...] = ()
    y_unit: Unit | None = None
    given_units: Mapping[str, str] = field(default_factory=dict)

    @property
    def binds(self) -> bool:
        """Whether a method that ignored this would disobey. Units and a warm start only help."""
        given = (self.operators, self.max_complexity, self.template, self.weights)
        return self.robust or bool(self.guesses) or any(each is not None for each in given)

    def row_weights(self, rows: int) -> Float[np.ndarray, " rows"]:
        """`weights` for a table of so many rows. One number stands for all."""
        weights = np.ones(1) if self.weights is None else self.weights
        if len(weights) not in (1, rows):
            raise ValueError(
                f"There are {len(weights):,} weights or error bars for {rows:,} rows. "
                "Give one for each row."
            )
        return np.broadcast_to(weights, rows)


NOTHING = Knowledge()


def _listed(name: str, values: object) -> list[str]:
    texts: list[Any] = list(values) if isinstance(values, Iterable) else [values]
    if not all(isinstance(each, str) for each in texts):
        raise ValueError(f"{name} must be text, or a list of texts.")
    return texts


def _read_operators(operators: str | Iterable[str]) -> frozenset[Op]:
    """A list that names none of + - * / has all four."""
    names = re.findall(r"[^\s,]+", operators) if isinstance(operators, str) else operators
    allowed = set()
    for name in _listed("operators", names):
        if (op := (_OPERATORS | _ALIASES).get(name.strip().lower())) is None:
            raise ValueError(f"Unknown operator {name[:40]!r}. Choose from {' '.join(_OPERATORS)}")
        allowed.add(op)
    arithmetic = set(_ARITHMETIC.values())
    return frozenset(allowed if allowed & arithmetic else allowed | arithmetic)


def _read_guesses(guesses: str | Iterable[str], symbols: Sequence[str]) -> tuple[Formula, ...]:
    texts = _listed("guesses", [guesses] if isinstance(guesses, str) else guesses)
    if len(texts) > MAX_GUESSES:
        raise ValueError(f"There are {len(texts):,} guesses; the limit is {MAX_GUESSES}.")
    return tuple(parse(_as_formula(text, symbols), list(symbols)) for text in texts)


def _as_formula(text: str, taken: Collection[str]) -> str:
    """Text as people write it, for the parser. `e^x` is an exponential unless `e` is taken."""
    if "=" in text:
        raise ValueError(f"Write only the right-hand side of {text[:80]!r}, with no =.")
    return text if "e" in taken else _EULER.sub("exp(1)", text)


def _read_constants(constants: Mapping[str, float | str]) -> dict[str, tuple[float, str | None]]:
    """Each value, and the unit that may follow it in text."""
    if not isinstance(constants, Mapping):
        raise ValueError("constants must map names to numbers, as {'R': 8.314} does.")
    read = {}
    for name, given in constants.items():
        number, _, unit = (
            given.strip().partition(" ") if isinstance(given, str) else (given, "", "")
        )
        try:
            value = float(number)
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(
                f"The constant {name} must be a finite number, not {given!r}. "
                "A unit may follow it after a space, as in '8.314 J/(mol K)'."
            )
        if unit:
            read_unit(unit)
        read[name] = value, unit.strip() or None
    return read


def _read_template(text: str, symbols: Sequence[str], given: Mapping[str, float]) -> Template:
    template = read_template(_as_formula(text, [*symbols, *given]), symbols, given)
    if len(template.names) > 1 and Op.VARIABLE not in template.skeleton.nodes["op"]:
        raise ValueError(f"The template reads no column. Their symbols are {', '.join(symbols)}.")
    return template


def _per_row(name: str, values: ArrayLike, may_be_zero: bool) -> np.ndarray:
    try:
        numbers = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, one for each row.") from None
    if numbers.ndim > 1:
        raise ValueError(f"{name} must have one number for each row, not shape {numbers.shape}.")
    numbers = np.atleast_1d(numbers)
    usable = np.isfinite(numbers) & (numbers >= (0 if may_be_zero else np.finfo(float).tiny))
    if not usable.all():
        row, rule = int(np.argmin(usable)), "0 or more" if may_be_zero else "above 0"
        raise ValueError(f"{name} must be finite and {rule}, but is {numbers[row]} in row {row}.")
    if not numbers.any():
        raise ValueError(f"{name} is zero for all rows. Give some row a weight above zero.")
    return numbers


def _read_weights(sample_weight: ArrayLike | None, y_err: ArrayLike | None) -> np.ndarray | None:
    factors = []
    if sample_weight is not None:
        factors.append(np.sqrt(_per_row("sample_weight", sample_weight, may_be_zero=True)))
    if y_err is not None:
        factors.append(1 / _per_row("y_err", y_err, may_be_zero=False))
    if len({len(each) for each in factors} - {1}) > 1:
        raise ValueError("sample_weight and y_err differ in length. Give one number for each row.")
    return math.prod(factors, start=np.ones(1)) if factors else None


def _read_units(x_units: Sequence[str | None], columns: int) -> tuple[Unit | None, ...]:
    if isinstance(x_units, str | Mapping) or np.shape(np.array(x_units, object)) != (columns,):
        raise ValueError(f"x_units must list a unit, or None, for each of the {columns} columns.")
    return tuple(None if each is None else read_unit(each) for each in x_units)


def read_knowledge(
    symbols: Sequence[str],
    *,
    operators: str | Iterable[str] | None = None,
    max_complexity: int | None = None,
    guesses: str | Iterable[str] | None = (),
    template: str | None = None,
    constants: Mapping[str, float | str] | None = None,
    loss: str = "squared",
    x_units: Sequence[str | None] | None = None,
    y_units: str | None = None,
    sample_weight: ArrayLike | None = None,
    y_err: ArrayLike | None = None,
    warm: Iterable[Formula] = (),
) -> Knowledge:
    """Check the user's values, whose formulas are in `symbols`. docs/knowledge.md explains each.

    `Search` checks the rest against the table: the number of weights, and a template's domain.
    """
    if not (
        max_complexity is None or (isinstance(max_complexity, Integral) and max_complexity > 0)
    ):
        raise ValueError(f"max_complexity must be a count above 0, not {max_complexity!r}.")
    if not (isinstance(loss, str) and loss in LOSSES):
        raise ValueError(f"loss must be {' or '.join(map(repr, LOSSES))}, not {loss!r}.")
    if not isinstance(template, str | None):
        raise ValueError(f"template must be text, such as 'a*exp(-k*t)*f(c)', not {template!r}.")
    known = {} if constants is None else _read_constants(constants)
    given = {name: value for name, (value, _) in known.items()}
    starts = () if guesses is None else _read_guesses(guesses, symbols)
    if given and template is None:
        raise ValueError("constants gives values to a template's names. Give a template too.")
    if starts and template is not None:
        raise ValueError("A guess need not have the template's form. Give one or the other.")
    return Knowledge(
        operators=None if operators is None else _read_operators(operators),
        max_complexity=None if max_complexity is None else int(max_complexity),
        guesses=starts,
        warm=tuple(warm),
        template=None if template is None else _read_template(template, symbols, given),
        weights=_read_weights(sample_weight, y_err),
        error_bars=y_err is not None,
        robust=loss == "robust",
        x_units=() if x_units is None else _read_units(x_units, len(symbols)),
        y_unit=None if y_units is None else read_unit(y_units),
        given_units={name: unit for name, (_, unit) in known.items() if unit},
    )
