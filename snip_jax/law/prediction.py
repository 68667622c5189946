"""A saved law applied to a table's rows, as `snip predict` writes them."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from snip_jax.law.fitted import Law
from snip_jax.tables.reading import Table
from snip_jax.tables.selection import typed_unit
from snip_jax.units import read_unit

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_LIVE_CELL = r"^(\s*[-=+@])"


def with_predictions(laws: Sequence[Law], table: Table) -> pd.DataFrame:
    """The table with one more column for each law. It needs only the columns that they read."""
    rows = table.cells.copy()
    for name in rows.select_dtypes(exclude="number"):
        numbers, errors, unit = table.column(name)
        rows[name] = _inert(rows[name]).astype(object)
        if errors is None and (unit is None or name in table.units):
            rows[name] = rows[name].where(numbers.isna(), numbers)
    for law in laws:
        X = _inputs(law, table)
        y = law.predict(X)
        if outside := (law.extrapolates(X) & np.isfinite(y)).sum():
            message = f"{outside:,} of {len(y):,} rows are outside the range that was fitted."
            warnings.warn(message, stacklevel=2)
        rows.insert(rows.shape[1], f"predicted {law.target}", y, allow_duplicates=True)
    return rows.set_axis(list(_inert(pd.Series(rows.columns))), axis=1)


def _inputs(law: Law, table: Table) -> np.ndarray:
    X = np.zeros((len(table.cells), len(law.columns)))
    headers = list(table.cells.columns)
    for column in law.equation.formula.variables:
        name = law.columns[column]
        # A law in T is not to be fed t, nor one in `mass` a column in other units.
        if name not in headers:
            raise ValueError(f"The law needs a column named {name!r}. The table has {headers}.")
        X[:, column], _, typed = table.column(name)
        unit, fitted = typed_unit(name, typed), law.units.get(name)
        if unit and fitted and read_unit(unit) != read_unit(fitted):
            raise ValueError(f"The law needs {name!r} in {fitted}, not in {unit}. Convert it.")
    return X


def _inert(cells: pd.Series) -> pd.Series:
    return cells.astype("string").str.replace(_LIVE_CELL, r"'\1", regex=True)
