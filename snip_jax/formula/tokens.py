"""Formulas and numbers as tokens, there and back."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from snip_jax.formula.algebra import Term
from snip_jax.formula.canonical import to_formula, to_term
from snip_jax.formula.normal_forms import monic, shape, with_coefficients
from snip_jax.formula.operators import ARITY, OPERATORS, Op
from snip_jax.formula.tree import NODE, Formula, constant
from snip_jax.kernels import kernel

# Section 3.1: four significant digits, as a sign, a mantissa and a power of ten.
MANTISSAS = 10_000
MAX_EXPONENT = 100
# The ids of `number_tokens`. Id 0 pads the columns that a table lacks.
_FIRST_SIGN, FIRST_MANTISSA, _FIRST_EXPONENT = 1, 3, 3 + MANTISSAS
NUMBER_TOKENS = _FIRST_EXPONENT + 2 * MAX_EXPONENT + 1
_TENS = 10.0 ** np.arange(-MAX_EXPONENT, MAX_EXPONENT + 1)

# Exact numbers with a token of their own: the 1 of 1 + u, and the exponents that laws have.
_EXACT = (
    *("1", "2", "3", "4", "5", "6", "7", "8"),
    *("1/2", "3/2", "5/2", "7/2", "1/3", "2/3", "4/3", "5/3", "1/4", "3/4"),
)
# What a token is, to the grammar: the start of a node, a part of a number, or no part of a formula.
_NODE, _MANTISSA, _EXPONENT, _SPECIAL = range(4)
_CONSTANT = int(Op.CONSTANT)


def number_tokens(values: Float[np.ndarray, "*shape"]) -> Int[np.ndarray, "*shape 3"]:
    """Numbers as ids below `NUMBER_TOKENS`: 5.432 is (+, 5432, E-3). Huge ones saturate."""
    ids = np.empty((*values.shape, 3), np.int32)
    _tokenise(np.array(values, np.float64, order="C").ravel(), ids.reshape(-1, 3))
    return ids


@kernel
def _tokenise(values: Float[np.ndarray, " count"], ids: Int[np.ndarray, "count 3"]) -> None:
    largest = (MANTISSAS - 1) * _TENS[-1]
    for index in range(len(values)):
        size = abs(values[index]) if abs(values[index]) < largest else largest
        # The small shift carries 9999.5 and above over to the next power of ten.
        decades = math.log10(size * (MANTISSAS / (MANTISSAS - 0.5))) if size else 3.0
        place = max(math.floor(decades) - 3 + MAX_EXPONENT, 0)
        ids[index, 0] = _FIRST_SIGN + (values[index] < 0)
        ids[index, 1] = FIRST_MANTISSA + min(int(size / _TENS[place] + 0.5), MANTISSAS - 1)
        ids[index, 2] = _FIRST_EXPONENT + place


def token_numbers(ids: Int[np.ndarray, "*shape 3"]) -> Float[np.ndarray, "*shape"]:
    """The inverse of `number_tokens`, to four digits."""
    size = (ids[..., 1] - FIRST_MANTISSA) * _TENS[ids[..., 2] - _FIRST_EXPONENT]
    return np.where(ids[..., 0] == _FIRST_SIGN, size, -size)


class Grammar(NamedTuple):
    """Tables, by token id, that keep a sampler to formulas that fit its length.

    Let `owed` be the fewest tokens that would finish the formula: 1 after BOS, and changed by
    `growth[token]` at each token. While `owed > 0`, a token is allowed if

        kind[token] == next_kind[previous]
        and column[token] < the table's columns
        and owed + growth[token] <= the places left after this one, not counting that of EOS.

    Once `owed == 0`, only EOS is.
    """

    growth: Int[np.ndarray, " vocabulary"]
    kind: Int[np.ndarray, " vocabulary"]
    next_kind: Int[np.ndarray, " vocabulary"]
    column: Int[np.ndarray, " vocabulary"]


@dataclass(frozen=True)
class Vocabulary:
    """The tokens of formulas in prefix order.

    Attributes:
        constants: "digits" spells a formula as it stands, and a constant as the paper's three
            tokens. "monic" does the same to the formula's monic form. "placeholder" spells its
            shape, with one token for any fitted exponent; decoding puts coefficients of 1 back.
    """

    max_variables: int
    constants: str = "placeholder"

    pad = 0
    bos = 1
    eos = 2

    def __post_init__(self) -> None:
        if self.constants not in ("placeholder", "digits", "monic"):
            raise ValueError(
                f"constants is {self.constants!r}: use 'placeholder', 'digits' or 'monic'."
            )

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def _nodes(self) -> dict[str, tuple[int, bool, bool, int, float]]:
        """The tokens that are a whole node. They follow the three special ones."""
        nodes = {row.name: (int(row.op), False, False, 0, 0.0) for row in OPERATORS if row.rule}
        nodes |= {f"x{i}": (Op.VARIABLE, False, False, i, 0.0) for i in range(self.max_variables)}
        nodes |= {name: (Op.CONSTANT, False, False, 0, float(Fraction(name))) for name in _EXACT}
        if self.constants == "placeholder":
            nodes["c"] = (Op.CONSTANT, True, False, 0, 1.0)
        return nodes

    @cached_property
    def _ids(self) -> dict[tuple[int, bool, bool, int, float], int]:
        return {node: id_ for id_, node in enumerate(self._nodes.values(), self.eos + 1)}

    @cached_property
    def _node_table(self) -> dict[int, tuple[int, bool, bool, int, float]]:
        return {id_: node for node, id_ in self._ids.items()}

    @property
    def _last_node(self) -> int:
        """The placeholder's id, or else what to add to the ids of `number_tokens`."""
        return self.eos + len(self._nodes)

    @property
    def first_mantissa(self) -> int | None:
        """Where the ids of the `MANTISSAS` start, if there are any."""
        return None if self.constants == "placeholder" else self._last_node + FIRST_MANTISSA

    @cached_property
    def arities(self) -> tuple[int, ...]:
        """The operands of each id that starts a node. Those ids come first, and BOS has one."""
        signs = () if self.constants == "placeholder" else (0, 0)
        return (0, 1, 0, *(int(ARITY[op]) for op, *_ in self._nodes.values()), *signs)

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """The name of each id."""
        names = ["<pad>", "<bos>", "<eos>", *self._nodes]
        if self.constants != "placeholder":
            names += ["+", "-", *(f"N{mantissa}" for mantissa in range(MANTISSAS))]
            names += [f"E{exponent}" for exponent in range(-MAX_EXPONENT, MAX_EXPONENT + 1)]
        return tuple(names)

    @cached_property
    def grammar(self) -> Grammar:
        """The tables from which a sampler builds its mask."""
        growth, column = np.full((2, len(self)), -1, np.int32)
        kind, next_kind = np.full((2, len(self)), _NODE, np.int32)
        kind[: self.eos + 1], growth[: self.eos + 1] = _SPECIAL, 0
        for id_, (op, _, _, index, _) in self._node_table.items():
            growth[id_] = ARITY[op] - 1
            column[id_] = index if op == Op.VARIABLE else -1
        signs, mantissas, exponents = (
            self._last_node + first for first in (_FIRST_SIGN, FIRST_MANTISSA, _FIRST_EXPONENT)
        )
        growth[signs:mantissas], next_kind[signs:mantissas] = 1, _MANTISSA
        kind[mantissas:exponents], next_kind[mantissas:exponents] = _MANTISSA, _EXPONENT
        kind[exponents:] = _EXPONENT
        return Grammar(growth, kind, next_kind, column)

    def encode(self, formula: Formula) -> Int[np.ndarray, " tokens"]:
        """The ids of any formula, without BOS and EOS."""
        return self.spell(formula if self.constants == "digits" else self.form(to_term(formula)))

    def form(self, term: Term) -> Formula:
        """A term as these tokens spell it."""
        return to_formula(shape(term) if self.constants == "placeholder" else monic(term))

    def spell(self, formula: Formula) -> Int[np.ndarray, " tokens"]:
        """The ids of a formula node by node: `encode` for one that is in this `form` already."""
        known, last, digits = self._ids, self._last_node, self.constants != "placeholder"
        numbers = (number_tokens(formula.constants) + last).tolist()[::-1] if digits else []
        ids: list[int] = []
        for node in formula.nodes.tolist():
            op, free, _, index, value = node
            if free and op == _CONSTANT:
                ids += numbers.pop() if digits else (last,)
            elif id_ := known.get(node):
                ids.append(id_)
            elif op == Op.VARIABLE:
                raise ValueError(
                    f"The formula reads x{index}, but this model knows only "
                    f"x0 to x{self.max_variables - 1}."
                )
            elif op != Op.CONSTANT:
                raise ValueError("A formula with lifted factors has no tokens: lower it first.")
            elif id_ := known.get((op, False, False, 0, -value)):
                ids += (known[Op.NEG, False, False, 0, 0.0], id_)
            else:
                ids += self.spell(constant(value)).tolist()
        return np.array(ids, np.int32)

    def decode(self, ids: Iterable[int]) -> Formula:
        """The formula that the ids spell. BOS is skipped, and so is all from EOS or padding on."""
        sequence = ids.tolist() if isinstance(ids, np.ndarray) else [int(id_) for id_ in ids]
        table, kind = self._node_table, self.grammar.kind
        nodes = []
        place, owed = int(sequence[:1] == [self.bos]), 1
        while owed and place < len(sequence):
            if sequence[place] in table:
                nodes.append(table[sequence[place]])
                place += 1
            else:
                parts = np.array(sequence[place : place + 3])
                if kind.take(parts, mode="clip").tolist() != [_NODE, _MANTISSA, _EXPONENT]:
                    break
                value = float(token_numbers(parts - self._last_node))
                nodes.append((Op.CONSTANT, True, False, 0, value))
                place += 3
            owed += OPERATORS[nodes[-1][0]].arity - 1
        if owed or sequence[place : place + 1] not in ([], [self.eos], [self.pad]):
            raise ValueError(f"The tokens are not a formula: they go wrong at place {place}.")
        if self.constants == "placeholder":
            return with_coefficients(nodes)
        return Formula(np.array(nodes, NODE))
