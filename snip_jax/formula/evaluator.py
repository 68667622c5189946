"""The one evaluator: values on the way up the tree, derivatives on the way down."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from snip_jax.formula.elementary import exp
from snip_jax.formula.operators import ARITY, NAMED_POWERS, OPERATORS, Op
from snip_jax.formula.tree import NODES, Formula, Nodes
from snip_jax.kernels import inner, scalar, shared

# Stands for log 0: its exponential is 0, and yet zero times it is a number.
LOG_ZERO = -800.0
# Rows evaluated at once: enough to hide the call from Python, few enough to stay in the cache.
BLOCK_ROWS = 4000


class Columns(NamedTuple):
    """Inputs, a column to a row. Only factors read `logs` and `signs`."""

    values: Float[np.ndarray, "columns rows"]
    logs: Float[np.ndarray, "columns rows"]
    signs: Float[np.ndarray, "columns rows"]


class Tape(NamedTuple):
    """What an evaluation leaves behind for each node.

    Attributes:
        values: The node's value; row 0 is the formula's. A run of factors has it in its first.
        slopes: The derivative by the node: of its parent after `forward`, and of the whole
            formula after `backward`.
        ends: The index just past the node's subtree.
    """

    values: Float[np.ndarray, "nodes rows"]
    slopes: Float[np.ndarray, "nodes rows"]
    ends: Int[np.ndarray, " nodes"]


def make_columns(X: Float[np.ndarray, "rows columns"]) -> Columns:
    """Lay a table out for `forward`."""
    values = np.array(X.T, dtype=np.float64, order="C")
    with np.errstate(divide="ignore"):
        logs = np.maximum(np.log(np.abs(values)), LOG_ZERO)
    return Columns(values, logs, np.where(values < 0, -1.0, 1.0))


def make_tape(nodes: int, rows: int) -> Tape:
    """Room to evaluate a formula of up to `nodes` nodes."""
    return Tape(np.empty((nodes, rows)), np.empty((nodes, rows)), np.empty(nodes, np.int64))


_NAMED_POWERS = tuple((exponent, int(op)) for exponent, op in NAMED_POWERS.items())
_RULES = {row.op: scalar(row.rule) for row in OPERATORS if row.rule is not None}


@intrinsic
def _apply(typing: Any, op: Any, values: Any, slopes: Any, node: Any, second: Any) -> Any:
    """Run an operator's rule over all rows: a switch with one loop for each row of the table."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        op, value_array, slope_array, node, second = args
        value_rows = context.make_array(values)(context, builder, value_array)
        slope_rows = context.make_array(slopes)(context, builder, slope_array)
        rows = builder.extract_value(value_rows.shape, 1)
        operands = (builder.add(node, node.type(1)), second)

        def cell(array: Any, index: Any, row: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(index, rows), row)])

        done = builder.append_basic_block("done")
        switch = builder.switch(op, done)
        for code, rule in _RULES.items():
            used = operands[: ARITY[code]]
            function = typing.resolve_value_type(rule)
            signature = function.get_call_type(typing, (types.float64,) * len(used), {})
            case = builder.append_basic_block(code.name)
            switch.add_case(op.type(int(code)), case)
            builder.position_at_end(case)
            with cgutils.for_range(builder, rows) as loop:
                inputs = [builder.load(cell(value_rows, index, loop.index)) for index in used]
                result = context.get_function(function, signature)(builder, inputs)
                value, *derivatives = cgutils.unpack_tuple(builder, result)
                builder.store(value, cell(value_rows, node, loop.index))
                for index, derivative in zip(used, derivatives, strict=True):
                    builder.store(derivative, cell(slope_rows, index, loop.index))
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(types.intp, values, slopes, types.intp, types.intp), generate


@inner
def _multiply_factors(nodes: Nodes, first: int, columns: Columns, tape: Tape) -> None:
    """Evaluate the run of factors that starts at `first`, with one exponential for them all."""
    operand = first
    while nodes[operand].op == Op.FACTOR:
        operand += 1
    product, value = tape.slopes[operand], tape.values[first]
    for row in range(len(product)):
        product[row] = 0.0
    for index in range(first, operand):
        exponent, logs = nodes[index].value, columns.logs[nodes[index].variable]
        if exponent != 0.0:
            for row in range(len(product)):
                product[row] += exponent * logs[row]
    for row in range(len(product)):
        product[row] = exp(product[row])
    for index in range(first, operand):
        if nodes[index].odd:
            signs = columns.signs[nodes[index].variable]
            for row in range(len(product)):
                product[row] *= signs[row]
    for row in range(len(product)):
        value[row] = product[row] * tape.values[operand, row]


@shared(NODES, make_columns(np.ones((1, 1))), make_tape(1, 1))
def forward(nodes: Nodes, columns: Columns, tape: Tape) -> None:
    """Evaluate a formula into `tape.values[0]`. The tape has as many rows as the columns."""
    values, ends = tape.values, tape.ends
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        end = index + 1
        for _ in range(ARITY[node.op]):
            end = ends[end]
        ends[index] = end
        if node.op == Op.CONSTANT:
            value = node.value
            for row in range(values.shape[1]):
                values[index, row] = value
        elif node.op == Op.VARIABLE:
            column = columns.values[node.variable]
            for row in range(values.shape[1]):
                values[index, row] = column[row]
        elif node.op != Op.FACTOR:
            second = ends[index + 1]
            op: Any = np.intp(node.op)
            if op == Op.POW and nodes[second].op == Op.CONSTANT and not nodes[second].free:
                for exponent, named in _NAMED_POWERS:  # quicker, and exact
                    op = named if nodes[second].value == exponent else op
                for row in range(values.shape[1]):
                    tape.slopes[second, row] = 0.0
            _apply(op, values, tape.slopes, index, second)
        elif index == 0 or nodes[index - 1].op != Op.FACTOR:
            _multiply_factors(nodes, index, columns, tape)


@inner
def backward(nodes: Nodes, weights: Float[np.ndarray, " rows"], tape: Tape) -> None:
    """After `forward`, turn `tape.slopes` into derivatives of `weights * formula` by each node."""
    slopes = tape.slopes
    for row in range(len(weights)):
        slopes[0, row] = weights[row]
    for index in range(len(nodes)):
        child = index + 1
        if nodes[index].op == Op.FACTOR:
            if index > 0 and nodes[index - 1].op == Op.FACTOR:
                continue
            while nodes[child].op == Op.FACTOR:
                child += 1
        outer = slopes[index]
        for _ in range(ARITY[nodes[index].op]):
            local = slopes[child]
            for row in range(len(weights)):
                local[row] *= outer[row]
            child = tape.ends[child]


def evaluate(formula: Formula, X: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, " rows"]:
    """The formula's value on each row: NaN outside its domain, infinite at a pole."""
    X = np.asarray(X, dtype=np.float64)
    used = list(formula.variables)
    if used and used[-1] >= X.shape[1]:
        raise ValueError(f"The formula reads x{used[-1]}, but there are {X.shape[1]} columns.")
    nodes = formula.on_columns(np.searchsorted(used, np.arange(X.shape[1]))).nodes
    lifted = bool((nodes["op"] == Op.FACTOR).any())
    y = np.empty(len(X))
    for start in range(0, len(X), BLOCK_ROWS):
        block = X[start : start + BLOCK_ROWS, used]
        if lifted:
            columns = make_columns(block)
        else:
            columns = Columns(*[np.ascontiguousarray(block.T)] * 3)
        tape = make_tape(len(nodes), len(block))
        forward(nodes, columns, tape)
        y[start : start + BLOCK_ROWS] = tape.values[0]
    return y
