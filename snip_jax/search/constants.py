"""Giving a lifted formula the constants that a textbook would: 1, 1/2 and 2*pi where they fit."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, Nodes
from snip_jax.kernels import inner, kernel
from snip_jax.search.buffers import coefficient_of, end_of, is_bracket, parent_of
from snip_jax.search.fitting import Sample, fit_sample
from snip_jax.search.length import EXACT

# The nats by which the data must favour a simple value. At 3, about one constant in a hundred
# that is not simple passes for one.
_EVIDENCE = 3.0
# No simple value is taken that is three standard errors away.
_LARGEST_CHI_SQUARED = 9.0


@inner
def _unit_term(nodes: Nodes, start: int, stop: int) -> int:
    """The coefficient to make 1 in a bracket: that of x in `x + c`, else the plainest term's."""
    best, least, two_leaves = start, math.inf, stop - start == 4
    while start < stop:
        end = start + 1
        if nodes[start].op != Op.ADD:
            end = end_of(nodes, start)
            size = end - start
            if two_leaves and size == 2 and nodes[start].value == 1.0:
                size = 0
            if size < least:
                best, least = coefficient_of(nodes, start), size
        start = end
    return best


@kernel
def fix_scales(nodes: Nodes) -> None:
    """Move each bracket's scale out to its product, and bring each phase within half a turn."""
    for index in range(len(nodes) - 1, 0, -1):
        if nodes[index].op != Op.ADD:
            continue
        stop, above = end_of(nodes, index), parent_of(nodes, index)
        periodic, bracket = Op.SIN <= nodes[above].op <= Op.COS, is_bracket(nodes, index)
        scale = 1.0
        if bracket:
            unit = nodes[_unit_term(nodes, index, stop)]
            exponent, whole = 1.0, True
            while not (nodes[above].op == Op.MUL and nodes[above + 1].op <= Op.FACTOR):
                if nodes[above].op == Op.POW:
                    power = nodes[end_of(nodes, above + 1)]
                    exponent *= power.value
                    whole &= power.value == np.rint(power.value) and not power.free
                above = parent_of(nodes, above)
            scale = unit.value if whole else abs(unit.value)
            if not 1e-150 < abs(scale) ** max(abs(exponent), 1.0) < 1e150:
                continue
            nodes[coefficient_of(nodes, above)].value *= scale**exponent
            unit.free = False
        term = index
        while term < stop:
            if nodes[term].op == Op.ADD:
                term += 1
                continue
            nodes[coefficient_of(nodes, term)].value /= scale
            if periodic and nodes[term].op == Op.CONSTANT:
                nodes[term].value -= 2 * math.pi * np.rint(nodes[term].value / (2 * math.pi))
            term = end_of(nodes, term)


@functools.cache
def _simple_values() -> tuple[np.ndarray, np.ndarray]:
    """Fractions, some times a power of pi or under a root, and the nats that each costs."""
    pairs = [(p, q) for p in range(1, 65) for q in range(1, 128 // p + 1) if math.gcd(p, q) == 1]
    pairs = [(p, q) for p, q in pairs if q % 5 or p == 1]  # 3.2 reads better than 16/5
    top, bottom = np.array(pairs, float).T
    kinds = [(1.0, 0, 0), (1, 1, 2), (1, -1, 2), (1, 2, 4), (1, -2, 4)]
    kinds += [(0.5, 0, 4), (0.5, 1, 5), (0.5, -1, 4)]
    values = np.concatenate([(top / bottom * math.pi**pis) ** root for root, pis, _ in kinds])
    costs = np.concatenate([2 * np.log(top * bottom) + extra for *_, extra in kinds])
    costs[0] = -1.5  # a coefficient of 1 is likelier than all the other values together
    return values, costs


def _nearest_simple(value: float, precision: float) -> tuple[float, float, float]:
    """The likeliest simple value for a constant, its cost, and its relative distance."""
    values, costs = _simple_values()
    distances = np.abs(np.log(values) - math.log(abs(value) or 1e-300))
    best = np.argmin(costs + np.log(distances + precision) + distances / (30 * precision))
    return math.copysign(values[best], value), costs[best], distances[best]


def _with_value(formula: Formula, index: int, value: float, free: bool) -> Formula:
    nodes = formula.nodes.copy()
    nodes["value"][index], nodes["free"][index] = value, free
    return Formula(nodes)


def simplify_constants(
    formula: Formula, sample: Sample, accepts: Callable[[Formula], bool] = lambda _: True
) -> Formula:
    """A lifted formula with its brackets' scales taken out, and its constants snapped."""
    nodes = formula.nodes.copy()
    fix_scales(nodes)
    return snap_constants(Formula(nodes), sample, accepts)


def snap_constants(formula: Formula, sample: Sample, accepts: Callable[[Formula], bool]) -> Formula:
    """Fix each constant that the data says is simple, where the caller `accepts` the result."""
    nodes = formula.nodes
    formula, loss = fit_sample(formula, sample)
    rows = len(sample.y) - len(formula.constants)
    if rows < 1 or not loss < math.inf or (len(formula) == 1 and loss > EXACT):
        return formula

    untried = np.flatnonzero(nodes["free"] & (nodes["op"] == Op.CONSTANT)).tolist()
    while untried:
        precision = math.sqrt(max(loss, EXACT) / rows)
        nearest = {i: _nearest_simple(formula.nodes["value"][i], precision) for i in untried}
        index = min(untried, key=lambda i: nearest[i][2])
        untried.remove(index)
        value, cost, distance = nearest[index]
        if loss > EXACT and distance > 3 * math.exp(-cost - _EVIDENCE):  # too far for any error
            continue
        if not accepts(trial := _with_value(formula, index, value, False)):
            continue
        trial, trial_loss = fit_sample(trial, sample, steps=20)
        chi_squared = rows * (max(trial_loss, EXACT) / max(loss, EXACT) - 1)
        if abs(chi_squared) < 1e-4 and distance > 1e3 * precision:  # others can stand in for it
            one = _with_value(formula, index, math.copysign(1.0, value), False)
            trial, trial_loss = fit_sample(one, sample)
            if max(trial_loss, EXACT) < max(loss, EXACT) * (1 + 1e-6):
                formula, loss = trial, trial_loss
            continue
        error = distance / math.sqrt(chi_squared) if chi_squared > 1e-4 else 0.0
        odds = cost + 0.5 * chi_squared + _EVIDENCE + math.log(max(error, precision))
        if chi_squared < _LARGEST_CHI_SQUARED and odds < 0:
            formula, loss = trial, trial_loss
    return _fewest_digits(formula, loss, sample) if loss <= EXACT else formula


def _fewest_digits(formula: Formula, loss: float, sample: Sample) -> Formula:
    """An exact fit without its rounding errors: 6.674e-11, not 6.674000000000007e-11."""
    bar = max(4 * loss, 0.01 * EXACT)
    for index in np.flatnonzero(formula.nodes["free"]).tolist():
        for digits in (4, 7, 10, 13):
            value = float(f"{formula.nodes['value'][index]:.{digits}g}")
            trial = _with_value(formula, index, value, True)
            if fit_sample(trial, sample, steps=0)[1] <= bar:
                formula = trial
                break
    return formula
