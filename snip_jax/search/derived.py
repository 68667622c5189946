"""Columns that the search adds to the table: absolute temperatures, and free parts' arguments."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from snip_jax.formula.evaluator import evaluate
from snip_jax.formula.operators import Op
from snip_jax.formula.tree import Formula, apply, constant, variable
from snip_jax.knowledge import Knowledge
from snip_jax.search.substitution import abbreviate, substitute


class Derived:
    """The added columns, which follow the user's.

    Attributes:
        formulas: Each added column, as a formula of the user's.
        absolute: For each column in Celsius or Fahrenheit, the added one that starts from 0 K.
        units: The unit of every column, or None.
        template: The user's, with absolute temperatures.
        arguments: The columns that each of its free parts may read.
    """

    def __init__(self, knowledge: Knowledge, columns: int):
        self.formulas: dict[int, Formula] = {}
        self.units = list(knowledge.x_units or [None] * columns)
        self._offsets = {
            j: constant(unit.offset, free=False)
            for j, unit in enumerate(self.units)
            if unit and unit.offset
        }
        self._shifted = {j: apply(Op.ADD, variable(j), by) for j, by in self._offsets.items()}
        self.absolute = {j: self._column(each) for j, each in self._shifted.items()}
        for j, added in self.absolute.items():
            self.units[added] = self.units[j]

        self.template, self.arguments = knowledge.template, []
        if self.template is not None:
            for part in self.template.arguments:
                read = [self._column(self.made_absolute(each)) for each in part]
                self.arguments.append(np.unique(read))
            skeleton = self.made_absolute(self.template.skeleton)
            self.template = replace(self.template, skeleton=skeleton)

    def _column(self, formula: Formula) -> int:
        if formula.op == Op.VARIABLE:
            return formula.variables[0]
        if formula not in self.formulas.values():
            self.formulas[len(self.units)] = formula
            self.units.append(None)
        return next(j for j, each in self.formulas.items() if each == formula)

    def made_absolute(self, formula: Formula) -> Formula:
        """With temperatures from 0 K, except the terms of a sum: `T - T0` means what it says."""

        def visit(node: np.void, operands: list[Formula]) -> Formula:
            if not operands:
                return Formula(np.array([node], node.dtype))
            op = Op(node["op"])
            return apply(op, *(operands if op in (Op.ADD, Op.SUB) else map(shifted, operands)))

        def shifted(each: Formula) -> Formula:
            return substitute(each, self._shifted) if len(each) == 1 else each

        return shifted(formula.fold(visit))

    def extend(self, X: np.ndarray) -> np.ndarray:
        """The table with the added columns."""
        if not self.formulas:
            return X
        X = np.column_stack([X, *(evaluate(each, X) for each in self.formulas.values())])
        if not np.isfinite(X).all():
            raise ValueError(
                "An argument of the template's free parts is undefined on some rows. "
                "Change the argument, or leave those rows out."
            )
        return X

    def abbreviate(self, formula: Formula) -> Formula:
        """A formula of the user's columns, with the added column for each `T + 273.15`."""
        for j, added in self.absolute.items():
            for spelling in (self._shifted[j], apply(Op.ADD, self._offsets[j], variable(j))):
                formula = abbreviate(formula, spelling, variable(added))
        return formula

    def spell_out(self, formula: Formula) -> Formula:
        """A formula without factors, in the user's columns alone."""
        return substitute(formula, self.formulas)
