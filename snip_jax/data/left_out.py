"""Recognising the benchmarks' formulas by hash, so that the natural prior never trains on them.

The hash is of a shape's values. It ignores coefficients, the overall sign, the order of the columns
and most ways of rewriting a formula. `python -m experiments.left_out` writes the file of hashes.
"""

from __future__ import annotations

import functools
import hashlib
import math
from pathlib import Path

import numpy as np

from snip_jax.formula.evaluator import Columns, Tape, forward
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, Nodes
from snip_jax.kernels import kernel

HASHES = Path(__file__).with_name("left_out.txt")
# Every column has the first value, except for each ordered pair in turn, which has the other two.
_USUAL, _FIRST, _SECOND = 0.6180, 0.3271, 0.8913
# Sizes beyond this many e-folds are zeros and poles, which rounding errors would decide.
_REACH = 12.0


def shape_hash(shape: Formula) -> str:
    """The hash of a formula in the form of `normal_forms.shape`."""
    columns, total = _fingerprint(shape.nodes)
    return hashlib.blake2b(f"{columns} {total:.7f}".encode(), digest_size=8).hexdigest()


@functools.cache
def left_out() -> frozenset[str]:
    """The hashes of the benchmarks' formulas."""
    return frozenset(HASHES.read_text(encoding="ascii").split())


@kernel
def _fingerprint(nodes: Nodes) -> tuple[int, float]:
    """How many columns a formula reads, and a sum over its values that no order of them changes."""
    reads = [node.variable for node in nodes if node.op == Op.VARIABLE]
    used = np.unique(np.array(reads))
    rows = len(used) ** 2 + 2
    inputs = np.full((used[-1] + 1 if len(used) else 0, rows), _USUAL)
    for i, first in enumerate(used):
        for j, second in enumerate(used):
            inputs[second, i * len(used) + j] = _SECOND
            inputs[first, i * len(used) + j] = _FIRST
    inputs[:, -1] = 1.0 + _SECOND
    size = len(nodes)
    tape = Tape(np.empty((size, rows)), np.empty((size, rows)), np.empty(size, np.int64))
    forward(nodes, Columns(inputs, inputs, inputs), tape)
    total = 0.0
    for value in tape.values[0]:
        logarithm = math.log(abs(value))
        if abs(logarithm) < _REACH:
            total += math.sqrt(2 * _REACH + logarithm)
    return len(used), total
