"""Arrays and DataFrames as `SNIPRegressor` is given them, checked column by column."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.utils import check_array

from snip_jax.tables.selection import find_column

FLOATS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": False}


def require_numbers(X: Any) -> None:
    """Name a DataFrame's column of text or dates, as scikit-learn's own message does not."""
    if isinstance(X, pd.DataFrame):
        for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
            if (
                column.dtype.kind in "mM"
                or pd.to_numeric(column, "coerce").count() < column.count()
            ):
                raise ValueError(f"Column {name!r} is not all numbers: convert it or drop it.")


def require_finite(values: Float[np.ndarray, "rows columns"], names: Any) -> None:
    """Name the first cell that is NaN or infinite."""
    if not (finite := np.isfinite(values)).all():
        row, column = np.unravel_index(finite.argmin(), finite.shape)
        value = "NaN" if np.isnan(values[row, column]) else "infinity"
        raise ValueError(
            f"Column {names[column]!r} holds {value} in row {row} (counting from 0). Drop or fill "
            f"the rows that are not finite: there are {(~finite.all(axis=1)).sum():,}."
        )


def read_targets(
    y: Any, inputs: Collection[str] = ()
) -> tuple[Float[np.ndarray, "rows targets"], list[str]]:
    """One column for each target, and their names, which differ from those of the `inputs`."""
    if y is None:
        raise ValueError("SNIPRegressor requires y to be passed, but the target y is None.")
    require_numbers(y)
    values = check_array(y, ensure_2d=False, input_name="y", **FLOATS)
    values = values.reshape(len(values), -1)
    names: list[Any] = (
        list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    )
    # A Series that was computed from a column keeps its header, but not its meaning or its unit.
    if not all(isinstance(name, str) and name not in inputs for name in names):
        names = ["y"] if values.shape[1] == 1 else [f"y{j}" for j in range(values.shape[1])]
        while any(name in inputs for name in names):
            names = [f"{name}_fit" for name in names]
    require_finite(values, names)
    return values, names


def error_bars(y_err: Any, shape: tuple[int, ...]) -> Sequence[Any]:
    """Each target's error bars, from one number, one for each row, or one for each cell of y."""
    if np.ndim(y_err) < 2:
        return [y_err] * shape[1]
    if np.shape(y_err) != shape:
        raise ValueError(f"y_err has the shape {np.shape(y_err)}, and y has {shape}.")
    return list(np.asarray(y_err).T)


def units_by_name(units: Any, names: Sequence[str], purpose: str) -> dict[str, str | None]:
    """From a dict over some of the names, a list for all of them, or one unit for all."""
    if units is None:
        return {}
    if isinstance(units, Mapping):
        return {find_column(str(name), names, purpose): unit for name, unit in units.items()}
    listed = [units] * len(names) if isinstance(units, str) else units
    if np.shape(np.array(listed, object)) != (len(names),):
        raise ValueError(f"{purpose} must list a unit, or None, for each of {len(names)} columns.")
    return dict(zip(names, listed, strict=True))
