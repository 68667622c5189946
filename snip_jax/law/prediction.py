"""A saved law applied to a table's rows, as `snip predict` writes them."""

import numpy as np
import pandas as pd

from snip_jax.law.fitted import Law
from snip_jax.tables.reading import Table

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_LIVE_CELL = r"^(\s*[-=+@])"


def with_predictions(law: Law, table: Table) -> pd.DataFrame:
    """The table with one more column. It needs only the columns that the formula reads."""
    X = np.zeros((len(table.cells), len(law.columns)))
    headers = list(table.cells.columns)
    for column in law.equation.formula.variables:
        name = law.columns[column]
        # A law in T is not to be fed t, nor one in `mass` a column in other units.
        if name not in headers:
            raise ValueError(f"The law needs a column named {name!r}. The table has {headers}.")
        X[:, column] = table.numbers(name)
    rows = table.cells.copy()
    for name in rows.select_dtypes(exclude="number"):
        numbers = table.numbers(name)
        rows[name] = _inert(rows[name]).astype(object).where(numbers.isna(), numbers)
    rows.insert(len(headers), f"predicted {law.target}", law.predict(X), allow_duplicates=True)
    return rows.set_axis(list(_inert(pd.Series(rows.columns))), axis=1)


def _inert(cells: pd.Series) -> pd.Series:
    return cells.astype("string").str.replace(_LIVE_CELL, r"'\1", regex=True)
