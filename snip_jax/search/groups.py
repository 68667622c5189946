"""Buckingham's dimensionless groups: a table on which no formula can break the units.

A law without dimensional constants is a product with the target's units, times a function of the
groups. There are fewer groups than columns, so the search for that function is far smaller.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from snip_jax.formula.evaluator import evaluate, make_columns
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, factor
from snip_jax.search.exponents import Inputs, describe_inputs
from snip_jax.search.fitting import Sample
from snip_jax.search.problem import Problem
from snip_jax.search.substitution import substitute_products

# Any independent columns can make the others dimensionless. Of so many draws, the plainest wins.
_DRAWS = 2
_FRACTION_COST = 3.0


@dataclass(frozen=True)
class Groups:
    """One choice of groups, with a sample in their terms.

    Attributes:
        products: Each group, as a product of the problem's columns.
        scale: The product that has the target's units.
        offset: What makes the target an absolute temperature.
        projection: Each of the problem's columns in terms of the groups, were the columns that
            make them dimensionless at their typical sizes.
        frozen: The value of each constant column, which has units but stays out of formulas.
    """

    sample: Sample
    inputs: Inputs
    products: dict[int, Formula]
    scale: Formula
    offset: float
    projection: dict[int, Formula]
    frozen: dict[int, Formula]

    def inward(self, formula: Formula) -> Formula:
        """The function of the groups that a lifted formula is, or is nearest to."""
        if self.offset:
            formula = apply(Op.ADD, formula, constant(self.offset))
        return substitute_products(apply(Op.DIV, formula, self.scale), self.projection)

    def outward(self, formula: Formula) -> Formula:
        """The target's formula, from a lifted function of the groups."""
        formula = apply(Op.MUL, self.scale, substitute_products(formula, self.products))
        formula = substitute_products(formula, self.frozen)
        return apply(Op.SUB, formula, constant(self.offset)) if self.offset else formula


def _express(dimensions: np.ndarray, order: np.ndarray) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Independent rows, taken in order; each row's exponents in them; and where those suffice."""
    basis: list[int] = []
    rest = dimensions.copy()
    for row in order:
        if (square := rest[row] @ rest[row]) > 1e-9:
            rest -= np.outer(rest @ rest[row] / square, rest[row])
            basis.append(row)
    exponents = np.linalg.lstsq(dimensions[basis].T, dimensions.T)[0].T
    return basis, np.rint(exponents * 2520) / 2520, np.abs(rest).max(axis=1) < 1e-6


def _oddity(exponents: np.ndarray) -> float:
    return float(np.abs(exponents).sum() + _FRACTION_COST * (exponents % 1 != 0).any(axis=1).sum())


def draw_groups(
    problem: Problem, sample: Sample, inputs: Inputs, rng: np.random.Generator
) -> Groups | None:
    """Groups of the active columns. None if there are none, or the target's units need a constant.

    A column of unknown units is a group by itself.
    """
    target, derived = problem.knowledge.y_unit, problem.derived
    if target is None:
        return None
    constants = [j for j in problem.constant_columns.tolist() if derived.units[j]]
    columns = np.unique([derived.absolute.get(j, j) for j in [*inputs.active, *constants]])
    units = [derived.units[j] for j in columns] + [target]
    dimensions = np.array([u.dimension if u else 0 * np.array(target.dimension) for u in units])
    scales = np.log([unit.scale if unit else 1.0 for unit in units])
    # Nothing can be divided by a column with zeros, and one with signs has no roots.
    usable = np.flatnonzero(problem.X[:, columns].all(axis=0))
    keys = rng.random((_DRAWS, len(usable))) + 0.5 * inputs.signed[columns[usable]]
    choices = [_express(dimensions, usable[np.argsort(each)]) for each in keys]
    basis, exponents, expressed = min(choices, key=lambda choice: _oddity(choice[1]))
    if not (expressed[-1] and (basis or scales.any())):
        return None

    def product(powers: dict[int, float], log_size: float) -> Formula:
        formula = constant(float(np.exp(np.clip(log_size, -700, 700))))
        for column, power in powers.items():
            if power:
                odd = bool(inputs.signed[column] and power % 2 == 1)
                formula = factor(formula, column, power, odd=odd)
        return formula

    # Each group is a pure number, so that an angle in degrees becomes one in radians.
    conversions = scales - exponents @ scales[basis]
    typical = exponents @ inputs.centres[columns[basis]]
    projection = {j: product({}, centre) for j, centre in enumerate(inputs.centres)}
    products = {}
    for group, row in enumerate(np.setdiff1d(np.flatnonzero(expressed[:-1]), basis)):
        powers = {columns[row]: 1.0} | dict(zip(columns[basis], -exponents[row], strict=True))
        products[group] = product(powers, conversions[row])
        size = product({}, typical[row] - conversions[row])
        projection[columns[row]] = factor(size, group, 1.0, odd=True)
    if not products:
        return None
    scale = product(dict(zip(columns[basis], exponents[-1], strict=True)), -conversions[-1])

    with np.errstate(all="ignore"):
        X = sample.columns.values.T
        G, sizes = (
            np.column_stack([evaluate(each, X) for each in products.values()]),
            evaluate(scale, X),
        )
        y, weights = (sample.y + target.offset) / sizes, sample.weights * np.abs(sizes)
        varies = np.ptp(G, axis=0) > 1e-9 * np.abs(G).max(axis=0)
    if not (varies.any() and np.isfinite([*G.T, y, weights]).all()):
        return None
    signed = np.array([each.nodes["odd"].any() for each in products.values()])
    inner = describe_inputs(G, inputs.rules)._replace(active=np.flatnonzero(varies), signed=signed)
    frozen = {j: constant(problem.X[0, j]) for j in problem.constant_columns.tolist()}
    grouped = Sample(make_columns(G), y, weights)
    return Groups(grouped, inner, products, scale, target.offset, projection, frozen)
