"""The one tree type: a flat array of nodes in prefix order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from snip_jax.formula.operators import ARITY, NAMED_POWERS, OPERATORS, Op

# A node holds at most one number, `value`, which fitting may move if it is `free`. A CONSTANT is
# that number. A FACTOR multiplies its operand by |x|**value, and by the sign of x if it is `odd`,
# where x is the column `variable`; so a run of factors over a constant is a power product.
NODE = np.dtype(
    [("op", "u1"), ("free", "?"), ("odd", "?"), ("variable", "i4"), ("value", "f8")], align=True
)
type Nodes = np.ndarray
NODES: Nodes = np.zeros(1, NODE)  # an example, for the signatures of kernels


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of the columns x0, x1, ... Its nodes are never changed in place."""

    nodes: Nodes

    def __len__(self) -> int:
        return len(self.nodes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and self.nodes.tolist() == other.nodes.tolist()

    def __hash__(self) -> int:
        return hash(tuple(self.nodes.tolist()))

    def __str__(self) -> str:
        from snip_jax.formula.symbolic import to_sympy  # SymPy is slow to import

        return str(to_sympy(self))

    def __repr__(self) -> str:
        return f"Formula({str(self)!r})"

    @property
    def op(self) -> Op:
        """The operator at the root."""
        return Op(self.nodes["op"][0])

    @property
    def variables(self) -> tuple[int, ...]:
        """The columns that the formula reads, in order."""
        return tuple(sorted(set(self.nodes["variable"][_reads_column(self.nodes)].tolist())))

    @property
    def constants(self) -> np.ndarray:
        """The numbers that fitting may move, in prefix order."""
        return self.nodes["value"][self.nodes["free"]]

    def with_constants(self, constants: np.ndarray) -> Formula:
        """The same formula with other values of `constants`."""
        nodes = self.nodes.copy()
        nodes["value"][nodes["free"]] = constants
        return Formula(nodes)

    def on_columns(self, columns: Sequence[int] | np.ndarray) -> Formula:
        """The same formula, reading `columns[i]` wherever it read column i."""
        nodes = self.nodes.copy()
        reads = _reads_column(nodes)
        nodes["variable"][reads] = np.asarray(columns)[nodes["variable"][reads]]
        return Formula(nodes)

    def fold[T](self, visit: Callable[[np.void, list[T]], T]) -> T:
        """Call `visit(node, results of its operands)` from the leaves up, without recursion."""
        stack: list[T] = []
        for node in self.nodes[::-1]:
            operands = [stack.pop() for _ in range(ARITY[node["op"]])]
            stack.append(visit(node, operands))
        return stack[0]


def _reads_column(nodes: Nodes) -> np.ndarray:
    return (nodes["op"] == Op.VARIABLE) | (nodes["op"] == Op.FACTOR)


def _join(node: tuple[Op, bool, bool, int, float], operands: Sequence[Formula] = ()) -> Formula:
    # Joining bytes is several times quicker than np.concatenate, which promotes record types.
    parts = [np.array([node], NODE), *(operand.nodes for operand in operands)]
    return Formula(np.frombuffer(bytearray().join(part.tobytes() for part in parts), NODE))


def variable(column: int) -> Formula:
    """The value of one column."""
    return _join((Op.VARIABLE, False, False, column, 0.0))


def constant(value: float, free: bool = True) -> Formula:
    """A number. One that is not free is exact, like the 3/2 of an exponent, and is never fitted."""
    return _join((Op.CONSTANT, free, False, 0, value))


def factor(
    operand: Formula, column: int, exponent: float, *, odd: bool = False, free: bool = False
) -> Formula:
    """`operand * |x|**exponent`, times the sign of x if `odd`."""
    return _join((Op.FACTOR, free, odd, column, exponent), [operand])


def apply(op: Op, *operands: Formula) -> Formula:
    """An operator over its operands."""
    if OPERATORS[op].rule is None or len(operands) != ARITY[op]:
        raise ValueError(f"{OPERATORS[op].name} cannot be applied to {len(operands)} operands.")
    return _join((op, False, False, 0, 0.0), operands)


def power(base: Formula, exponent: float) -> Formula:
    """`base` to an exact power, with the operator of that name where there is one."""
    if exponent == 1:
        return base
    if exponent in NAMED_POWERS:
        return apply(NAMED_POWERS[exponent], base)
    return apply(Op.POW, base, constant(exponent, free=False))


def subtree_size(nodes: Nodes) -> int:
    """The length of the subtree that these nodes start with."""
    return int(np.argmax(np.cumsum(ARITY[nodes["op"]] - 1) < 0)) + 1
