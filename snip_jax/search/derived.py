"""Derived columns, such as `a - b` or `cos(a)`, which an episode may treat as plain ones.

A power product over them is then one leaf, so that a repeated sub-term costs one edit. They are
chosen by regressing log|y| on their logarithms, in which each zero of a factor leaves a spike.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.parser import parse
from snip_jax.formula.tree import NODE, Formula, apply, constant, variable

_ROWS = 250
# Templates in the columns a, b and c. Those of the first kind are the same in any order.
_SYMMETRIC = (
    *("1 + a", "1 - a", "1 + a**2", "1 - a**2", "log(a)", "exp(a)", "exp(a) - 1"),
    *("sin(a)", "cos(a)", "sin(a/2)", "cos(a/2)"),
    *("a + b", "a - b", "a**2 + b**2", "a**2 - b**2", "1 + a*b", "1 - a*b", "log(a/b)"),
    *("sin(a*b)", "cos(a*b)", "sin(a - b)", "cos(a - b)", "cos(a + b)", "exp(a*b)", "a + b + c"),
)
_ORDERED = ("a + b**2", "a - b**2", "exp(a/b)", "a**b", "a + b*c", "a - b*c", "a + b - c")
_ORIGINS = np.linspace(0.1, 0.9, 9)  # quantiles of a column, to try as its origin
# Each node of a template costs this share of what it explains.
_NODE_COST = 0.04
_LOG_RANGE = 40.0


@dataclass(frozen=True)
class Dictionary:
    """Candidate columns: feature i is `templates[i]` on `columns[i]`."""

    rows: int
    templates: list[Formula]
    columns: list[Sequence[int]]
    logs: Float[np.ndarray, "features rows"]
    basis: Float[np.ndarray, "rank rows"]

    def choose(self, target: np.ndarray, count: int, rng: np.random.Generator) -> list[Formula]:
        """Features that explain log|target| beyond the plain columns: greedily, with some luck."""
        target, logs = _logs(target[: self.rows]), self.logs
        target = target - self.basis.T @ (self.basis @ target)
        luck = rng.gumbel(size=len(logs)) * rng.uniform(0, 0.3)
        bias = np.exp(luck - _NODE_COST * np.array([len(each) for each in self.templates]))
        lengths = np.einsum("ij,ij->i", logs, logs)
        chosen, axes = [], np.empty((0, self.rows))
        for _ in range(count):
            gains = np.where(lengths > 1e-9, (logs @ target) ** 2 / np.maximum(lengths, 1e-9), 0)
            best = int(np.argmax(gains * bias))
            if not gains[best] > 1e-12:
                break
            chosen.append(self.templates[best].on_columns(self.columns[best]))
            axis = logs[best] - axes.T @ (axes @ logs[best])
            axis /= np.linalg.norm(axis)
            axes, target = np.vstack([axes, axis]), target - (axis @ target) * axis
            lengths -= (logs @ axis) ** 2
        return chosen


def _logs(values: np.ndarray) -> np.ndarray:
    """Logarithms of sizes along the last axis, bounded so that a zero has no undue weight."""
    sizes = np.abs(values)
    floor = np.maximum(sizes.max(axis=-1, keepdims=True) * np.exp(-_LOG_RANGE), 1e-300)
    return np.log(np.maximum(sizes, floor))


@functools.cache
def _template(text: str) -> Formula:
    return parse(text, "abc")


def make_dictionary(X: Float[np.ndarray, "rows columns"], active: np.ndarray) -> Dictionary:
    """Every template on every choice of the active columns, seen on the table's first rows."""
    X = X[:_ROWS]
    templates: list[Formula] = []
    columns: list[Sequence[int]] = []
    values = []
    for text in (*_SYMMETRIC, *_ORDERED):
        template = _template(text)
        choices = itertools.combinations if text in _SYMMETRIC else itertools.permutations
        groups = list(choices(active.tolist(), len(template.variables)))
        if "b*c" in text or "b - c" in text:  # two of the three commute
            pair = slice(1, 3) if "b*c" in text else slice(0, 2)
            groups = [group for group in groups if list(group[pair]) == sorted(group[pair])]
        if groups:
            stacked = X[:, groups].transpose(1, 0, 2).reshape(-1, len(groups[0]))
            values.append(evaluate(template, stacked).reshape(len(groups), len(X)))
            templates += [template] * len(groups)
            columns += groups
    for column in active:
        origins = np.quantile(X[:, column], _ORIGINS)
        origins = np.unique([*origins, *np.rint(origins)])
        values.append(X[:, column] - origins[:, None])
        templates += [apply(Op.SUB, variable(0), constant(origin)) for origin in origins]
        columns += [[column]] * len(origins)

    features = np.vstack(values)
    features[~np.isfinite(features).all(axis=1)] = 1.0
    basis = np.linalg.qr(np.vstack([np.ones(len(X)), _logs(X[:, active].T)]).T)[0].T
    logs = _logs(features)
    return Dictionary(len(X), templates, columns, logs - logs @ basis.T @ basis, basis)


def substitute(formula: Formula, features: Sequence[Formula], signed: np.ndarray) -> Formula:
    """A lifted formula with the features, its last columns, written out."""
    first = len(signed) - len(features)
    parts = []
    for node in formula.nodes:
        op, free, odd, column, exponent = node.item()
        if op != Op.FACTOR or column < first:
            parts.append(np.array([node], NODE))
            continue
        feature = base = features[column - first]
        factors = []
        if signed[column] and (free or exponent % 2 != odd):
            base = apply(Op.ABS, feature)
            factors, exponent = [feature] * odd, exponent - odd
        for each in (*factors, apply(Op.POW, base, constant(exponent, free))):
            parts += [np.array([(Op.MUL, False, False, 0, 0.0)], NODE), each.nodes]
    return Formula(np.concatenate(parts, dtype=NODE))
