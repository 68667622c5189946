"""The operator table, which the evaluator, the parser, the tokens and the printers all read."""

import enum
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from snip_jax.formula.elementary import exp, log, sin_cos, tanh


class Op(enum.IntEnum):
    """What a node is. The number is its row of `OPERATORS`."""

    CONSTANT = 0
    VARIABLE = enum.auto()
    FACTOR = enum.auto()
    ADD = enum.auto()
    SUB = enum.auto()
    MUL = enum.auto()
    DIV = enum.auto()
    POW = enum.auto()
    NEG = enum.auto()
    INV = enum.auto()
    ABS = enum.auto()
    POW2 = enum.auto()
    POW3 = enum.auto()
    SQRT = enum.auto()
    SIN = enum.auto()
    COS = enum.auto()
    TAN = enum.auto()
    ARCTAN = enum.auto()
    LOG = enum.auto()
    EXP = enum.auto()
    TANH = enum.auto()
    ARCSIN = enum.auto()
    ARCCOS = enum.auto()


@dataclass(frozen=True)
class Operator:
    """One row of the table.

    Attributes:
        rule: From the operands to the value, followed by its derivative by each operand.
        symbolic: The name of SymPy's function, or a function of SymPy operands.
    """

    op: Op
    arity: int
    rule: Callable[..., tuple[float, ...]] | None = None
    symbolic: str | Callable[..., Any] | None = None

    @property
    def name(self) -> str:
        """The operator's token, and its name in text."""
        return self.op.name.lower()


def _pow(base: float, exponent: float) -> tuple[float, float, float]:
    logarithm = log(abs(base))
    value = 1.0 if exponent == 0.0 else exp(exponent * logarithm)
    if base < 0.0:
        parity = exponent - 2.0 * np.floor(0.5 * exponent)
        value = value if parity == 0.0 else (-value if parity == 1.0 else math.nan)
    return value, exponent * value / base, value * logarithm


def _cos(a: float) -> tuple[float, float]:
    sine, cosine = sin_cos(a)
    return cosine, -sine


def _tan(a: float) -> tuple[float, float]:
    sine, cosine = sin_cos(a)
    return sine / cosine, 1.0 / (cosine * cosine)


# A term that a rule spells twice is computed once: the compiler merges them.
OPERATORS = (
    Operator(Op.CONSTANT, 0),
    Operator(Op.VARIABLE, 0),
    # A factor multiplies its operand by a power of a variable: see `tree.NODE`.
    Operator(Op.FACTOR, 1),
    Operator(Op.ADD, 2, lambda a, b: (a + b, 1.0, 1.0), lambda a, b: a + b),
    Operator(Op.SUB, 2, lambda a, b: (a - b, 1.0, -1.0), lambda a, b: a - b),
    Operator(Op.MUL, 2, lambda a, b: (a * b, b, a), lambda a, b: a * b),
    Operator(Op.DIV, 2, lambda a, b: (a / b, 1.0 / b, -(a / b) * (1.0 / b)), lambda a, b: a / b),
    Operator(Op.POW, 2, _pow, lambda a, b: a**b),
    Operator(Op.NEG, 1, lambda a: (-a, -1.0), lambda a: -a),
    Operator(Op.INV, 1, lambda a: (1.0 / a, -(1.0 / a) * (1.0 / a)), lambda a: 1 / a),
    Operator(Op.ABS, 1, lambda a: (abs(a), math.copysign(1.0, a)), "Abs"),
    Operator(Op.POW2, 1, lambda a: (a * a, 2.0 * a), lambda a: a**2),
    Operator(Op.POW3, 1, lambda a: (a * a * a, 3.0 * a * a), lambda a: a**3),
    Operator(Op.SQRT, 1, lambda a: (math.sqrt(a), 0.5 / math.sqrt(a)), "sqrt"),
    Operator(Op.SIN, 1, lambda a: sin_cos(a), "sin"),  # A rule is plain Python
    Operator(Op.COS, 1, _cos, "cos"),
    Operator(Op.TAN, 1, _tan, "tan"),
    Operator(Op.ARCTAN, 1, lambda a: (math.atan(a), 1.0 / (1.0 + a * a)), "atan"),
    Operator(Op.LOG, 1, lambda a: (log(a), 1.0 / a), "log"),
    Operator(Op.EXP, 1, lambda a: (exp(a), exp(a)), "exp"),
    Operator(Op.TANH, 1, lambda a: (tanh(a), 1.0 - tanh(a) * tanh(a)), "tanh"),
    Operator(Op.ARCSIN, 1, lambda a: (math.asin(a), 1.0 / math.sqrt(1.0 - a * a)), "asin"),
    Operator(Op.ARCCOS, 1, lambda a: (math.acos(a), -1.0 / math.sqrt(1.0 - a * a)), "acos"),
)

ARITY = np.array([operator.arity for operator in OPERATORS], dtype=np.int64)
NAMED_POWERS = {2.0: Op.POW2, 3.0: Op.POW3, 0.5: Op.SQRT, -1.0: Op.INV}
