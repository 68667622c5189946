"""Levenberg-Marquardt for the free numbers of a formula: the search's inner loop."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from snip_jax.formula.evaluator import Columns, Tape, backward, forward, make_columns, make_tape
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import NODES, Formula, Nodes
from snip_jax.kernels import inner, reduction, shared

type Vector = Float[np.ndarray, " n"]

# A bolder first step often jumps across a pole.
FIRST_DAMPING = 1e-2
# A fit ends after this many steps in a row that each gain less than its tolerance.
PATIENCE = 3
# A weighted mean squared error that is rounding alone, when the weights make the target about 1.
ROUNDING = 1e-30


class Sample(NamedTuple):
    """Rows to fit. The loss is the mean of `(weights * (y - formula))**2`."""

    columns: Columns
    y: Float[np.ndarray, " rows"]
    weights: Float[np.ndarray, " rows"]


class Workspace(NamedTuple):
    """Room for one fit at a time. Row i of `vectors` is named by the constants below."""

    tape: Tape
    residual: Float[np.ndarray, " rows"]
    jacobian: Float[np.ndarray, "parameters rows"]
    normal: Float[np.ndarray, "parameters parameters"]
    vectors: Float[np.ndarray, "8 nodes"]


CENTRES, SCALES, GRADIENT, DIAGONAL, STEP, SAVED, FAILED_STEP, SAVED_GRADIENT = range(8)


def make_sample(X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Sample:
    """Lay a table out for fitting."""
    weights = np.ones(len(y)) if weights is None else weights
    return Sample(make_columns(X), np.array(y, np.float64), np.array(weights, np.float64))


def make_workspace(nodes: int, parameters: int, rows: int) -> Workspace:
    """Room to fit formulas of up to so many nodes and free numbers."""
    return Workspace(
        make_tape(nodes, rows),
        np.empty(rows),
        np.empty((parameters, rows)),
        np.empty((parameters, parameters)),
        np.empty((8, nodes)),
    )


# Examples, for the signatures of kernels.
SAMPLE, WORKSPACE = make_sample(np.ones((1, 1)), np.ones(1)), make_workspace(1, 1, 1)


@reduction
def dot(a: Vector, b: Vector) -> float:
    """The inner product."""
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@reduction
def _weighted_mean(values: Vector, root_weights: Vector) -> float:
    total = weight = 0.0
    for index in range(len(values)):
        total += root_weights[index] * root_weights[index] * values[index]
        weight += root_weights[index] * root_weights[index]
    return total / weight if 0.0 < weight < math.inf else 0.0


@inner
def measure(nodes: Nodes, sample: Sample, work: Workspace) -> float:
    """Evaluate a formula and its weighted residual. The loss, or infinity if it is undefined."""
    forward(nodes, sample.columns, work.tape)
    residual, values = work.residual, work.tape.values[0]
    for row in range(len(residual)):
        residual[row] = sample.weights[row] * (sample.y[row] - values[row])
    loss = dot(residual, residual) / len(residual)
    return loss if loss < math.inf else math.inf


@inner
def _are_tied(nodes: Nodes, first: int, later: int) -> bool:
    """Whether a node is a later use of a template's named constant: see `Template`."""
    return nodes[later].op == Op.CONSTANT and nodes[later].variable == nodes[first].variable


@shared(NODES, SAMPLE, WORKSPACE, True)
def linearise(nodes: Nodes, sample: Sample, work: Workspace, centred: bool) -> int:
    """After `measure`, fill a row of the Jacobian for each free number, and count them.

    If `centred`, an exponent's row is for the move that also rescales the product's coefficient
    so as to hold it still where it matters most. Without that, columns far from 1 in size make
    a narrow, curved valley. `_move` takes such steps.
    """
    tape = work.tape
    backward(nodes, sample.weights, tape)
    count = first = 0
    for index in range(len(nodes)):
        node = nodes[index]
        if index > 0 and nodes[index - 1].op != Op.FACTOR:
            first = index
        if not node.free:
            continue
        column, centre = work.jacobian[count], 0.0
        if node.op == Op.CONSTANT:
            slope = tape.slopes[index]
            for row in range(len(column)):
                column[row] = slope[row]
            for twin in range(index + 1, len(nodes) if node.variable else 0):
                if _are_tied(nodes, index, twin):
                    for row in range(len(column)):
                        column[row] += tape.slopes[twin, row]
        else:
            slope, value = tape.slopes[first], tape.values[first]
            logs = sample.columns.logs[node.variable]
            for row in range(len(column)):
                column[row] = slope[row] * value[row]
            operand = index
            while nodes[operand].op == Op.FACTOR:
                operand += 1
            if centred and nodes[operand].free:
                centre = _weighted_mean(logs, column)
            for row in range(len(column)):
                column[row] *= logs[row] - centre
        square = dot(column, column)
        if not square < math.inf:  # as at the root of zero: those rows have no say
            for row in range(len(column)):
                column[row] = column[row] if abs(column[row]) < 1e150 else 0.0
            square = dot(column, column)
        work.vectors[CENTRES, count], work.vectors[SCALES, count] = centre, square
        count += 1
    return count


@inner
def _form_normal_equations(nodes: Nodes, work: Workspace, count: int, squares: float) -> None:
    """Scale each parameter, and put the normal matrix in its upper triangle and `DIAGONAL`."""
    vectors, jacobian = work.vectors, work.jacobian
    scales = vectors[SCALES]
    i = 0
    for index in range(len(nodes)):
        if nodes[index].free:
            # An exponent that hardly matters must not be free to take enormous steps.
            square = scales[i] + (squares if nodes[index].op == Op.FACTOR else 0.0)
            scale = 1.0 / math.sqrt(square) if square > 1e-300 else 0.0
            vectors[DIAGONAL, i] = scales[i] * scale * scale
            scales[i] = scale
            i += 1
    for i in range(count):
        vectors[GRADIENT, i] = dot(jacobian[i], work.residual) * scales[i]
        for j in range(i):
            work.normal[j, i] = dot(jacobian[i], jacobian[j]) * scales[i] * scales[j]


@inner
def _solve(normal: np.ndarray, vectors: np.ndarray, count: int, damping: float) -> float:
    """Solve for `STEP` by Cholesky, in the lower triangle. Returns the predicted gain, or NaN."""
    step, gradient = vectors[STEP], vectors[GRADIENT]
    for i in range(count):
        lower = normal[i]
        pivot, right = vectors[DIAGONAL, i] + damping, gradient[i]
        for j in range(i):
            total, upper = normal[j, i], normal[j]
            for k in range(j):
                total -= lower[k] * upper[k]
            lower[j] = total * upper[j]
            pivot -= lower[j] * lower[j]
            right -= lower[j] * step[j]
        lower[i] = 1.0 / math.sqrt(pivot)
        step[i] = right * lower[i]
    gain = 0.0
    for i in range(count - 1, -1, -1):
        step[i] *= normal[i, i]
        for j in range(i):
            step[j] -= normal[i, j] * step[i]
        gain += step[i] * (gradient[i] + damping * step[i])
    return gain


@inner
def _bend(work: Workspace, count: int, damping: float) -> bool:
    """Correct a failed step for the curvature that its residual shows, if that is small.

    This is geodesic acceleration for free, and follows the curved valleys of nested formulas.
    """
    vectors = work.vectors
    gradient, step = vectors[GRADIENT], vectors[STEP]
    for i in range(count):
        vectors[SAVED_GRADIENT, i], vectors[FAILED_STEP, i] = gradient[i], step[i]
        gradient[i] += dot(work.jacobian[i], work.residual) * vectors[SCALES, i] - damping * step[i]
    _solve(work.normal, vectors, count, damping)
    length = correction = 0.0
    for i in range(count):
        gradient[i] = vectors[SAVED_GRADIENT, i]
        length += vectors[FAILED_STEP, i] ** 2
        correction += (step[i] - vectors[FAILED_STEP, i]) ** 2
    return correction < 0.5 * length


@inner
def _move(nodes: Nodes, vectors: np.ndarray, stepping: bool) -> None:
    """Set the free numbers to `SAVED`, plus `STEP` if `stepping`."""
    i, shift = 0, 0.0
    for index in range(len(nodes)):
        node = nodes[index]
        if node.free:
            step = vectors[STEP, i] * vectors[SCALES, i] if stepping else 0.0
            node.value = vectors[SAVED, index] + step
            if node.op == Op.FACTOR:
                shift -= step * vectors[CENTRES, i]
            elif shift != 0.0:
                node.value *= math.exp(shift)
                shift = 0.0
            elif node.variable:
                for twin in range(index + 1, len(nodes)):
                    if _are_tied(nodes, index, twin):
                        nodes[twin].value = node.value
            i += 1


@shared(NODES, SAMPLE, WORKSPACE, 1, 1.0)
def fit(nodes: Nodes, sample: Sample, work: Workspace, steps: int, tolerance: float) -> float:
    """Fit a formula's free numbers in place, and return its loss.

    `steps` bounds the evaluations; `tolerance` is the share of the loss that a step should gain.
    """
    rows = len(sample.y)
    loss, damping, stalls, count = math.inf, FIRST_DAMPING, 0, 0
    predicted, bent = 0.0, False
    for step in range(steps + 1):
        trial = measure(nodes, sample, work) if predicted >= 0.0 else math.inf
        if trial < loss:
            if step > 0:
                stalls = stalls + 1 if trial > loss * (1.0 - tolerance) else 0
                agreement = (loss - trial) / predicted
                damping *= 0.03 if agreement > 0.8 else (0.3 if agreement > 0.3 else 1.0)
                damping = max(damping, 1e-15)
            loss = trial
            if stalls >= PATIENCE or loss < ROUNDING or step == steps:
                return loss
            count = linearise(nodes, sample, work, True)
            _form_normal_equations(nodes, work, count, loss * rows)
            for index in range(len(nodes)):
                work.vectors[SAVED, index] = nodes[index].value
        elif step == 0:
            return math.inf
        elif trial < math.inf and not bent and _bend(work, count, damping):
            bent = True
            _move(nodes, work.vectors, True)
            continue
        else:
            damping = max(damping * 12.0, 1e-9)
        bent = False
        predicted = _solve(work.normal, work.vectors, count, damping) / rows
        if predicted <= 0.02 * tolerance * loss or step == steps:
            break
        _move(nodes, work.vectors, True)
    _move(nodes, work.vectors, False)
    return loss


def fit_sample(
    formula: Formula, sample: Sample, steps: int = 100, tolerance: float = 1e-6
) -> tuple[Formula, float]:
    """A formula with its free numbers fitted to a sample, and its loss."""
    nodes = formula.nodes.copy()
    work = make_workspace(len(nodes), int(nodes["free"].sum()), len(sample.y))
    loss = fit(nodes, sample, work, steps, tolerance)
    return Formula(nodes), loss


def fit_constants(
    formula: Formula, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
) -> tuple[Formula, float]:
    """A formula with its free numbers fitted to a table, and its weighted mean squared error."""
    if max(formula.variables, default=-1) >= X.shape[1]:
        raise ValueError(f"The formula reads a column beyond the table's {X.shape[1]}.")
    size = float(np.abs(y if weights is None else y * weights).max()) or 1.0
    sample = make_sample(X, y, (np.ones(len(y)) if weights is None else weights) / size)
    fitted, loss = fit_sample(formula, sample)
    return fitted, loss * size * size
