"""Which columns and rows of a table go into a fit, and a line on each that does not."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float

from snip_jax.tables.naming import symbol_names, without_units
from snip_jax.tables.reading import Table
from snip_jax.units import read_unit, unit_in_header

MIN_ROWS = 2
MAX_LISTED = 40

_ERROR_BARS = "it looks like error bars"
_ERROR_WORDS = {"err", "error", "errors", "errorbar", "unc", "uncert", "uncertainty"}
_ERROR_WORDS |= {"sd", "std", "stdev", "stddev", "stderr", "deviation", "sem"}
# These mean an error bar only when joined to the target's name: sigma and u are also quantities.
_ERROR_AFFIXES = ("sigma", "sig", "σ", "se", "e", "u", "d", "delta", "δ", "ci", "err", "error")
_ROW_NUMBER = re.compile(
    r"(column|unnamed:) \d+|#|n[°º]|(.*[ _])?(id|index|idx|no|nr)\.?"
    r"|(row|run|trial|sample|obs|observation|record|line|entry|item|case|point|measurement|test"
    r"|experiment|replicate|specimen|subject|patient|tube|vial|well)[ _]?(#|num|number|id)?"
)


@dataclass(frozen=True)
class Selection:
    """The numbers to fit, and what the user should know about how they were chosen.

    `units` are those that the file gives in its cells, or in a row of their own.
    """

    X: Float[np.ndarray, "rows columns"]
    y: Float[np.ndarray, " rows"]
    inputs: tuple[str, ...]
    target: str
    notes: tuple[str, ...]
    errors: Float[np.ndarray, " rows"] | None
    weights: Float[np.ndarray, " rows"] | None
    units: Mapping[str, str]


def find_column(name: str | None, columns: Sequence[str], purpose: str) -> str:
    """The column of that name; failing that, the only one but for case, units or punctuation."""
    if name in columns:
        return str(name)
    listed = ", ".join(map(repr, columns[:MAX_LISTED])) + (", ..." * (len(columns) > MAX_LISTED))
    if name is None:
        raise ValueError(f"Name a column with {purpose}. The columns are {listed}.")
    forms = [{column, without_units(column), symbol} for column, symbol in _with_symbols(columns)]
    for fold in (str, str.casefold):
        wanted = fold(" ".join(name.split()))
        matches = [c for c, form in zip(columns, forms, strict=True) if wanted in map(fold, form)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(f"{name!r} could be any of {matches}: write it in full for {purpose}.")
    raise ValueError(f"There is no column {name!r} for {purpose}. The columns are {listed}.")


def select(
    table: Table,
    target: str | None,
    inputs: Sequence[str] = (),
    ignore: Sequence[str] = (),
    errors: str | None = None,
    weights: str | None = None,
) -> Selection:
    """The target, the inputs and their complete rows. Names may be listed with commas.

    `errors` and `weights` name the columns of the target's error bars and of the rows' weights.
    """
    columns = list(table.cells.columns)
    target = find_column(target, columns, "--target")
    errors = errors and find_column(errors, columns, "--errors")
    weights = weights and find_column(weights, columns, "--weights")
    named, ignored = _find_all(inputs, columns, "--inputs"), _find_all(ignore, columns, "--ignore")
    roles = [name for name in (target, errors, weights) if name]
    if target in named:
        raise ValueError(
            f"{target!r} is the target, so it cannot be an input: drop it from --inputs."
        )
    if len(set(roles)) < len(roles) or set(roles) & set(named):
        raise ValueError("--errors and --weights each need a column that has no other use.")
    candidates = [name for name in named or columns if name not in roles + ignored]
    read = {name: table.column(name) for name in [*candidates, *roles]}
    numbers = pd.DataFrame({name: each.values for name, each in read.items()})
    for name in [*named, *roles]:
        if name in numbers and not numbers[name].count():
            raise ValueError(f"Column {name!r} {_no_numbers(table.cells[name])}: choose another.")
    reasons = (
        {} if named else {name: _why_unfit(table, numbers, name, target) for name in candidates}
    )
    notes = [f"Left out the column {name!r}: {why}." for name, why in reasons.items() if why]
    chosen = [name for name in candidates if not reasons.get(name)]
    if not chosen:
        cure = f"No column is left to predict {target!r} from. Name some with --inputs."
        raise ValueError(" ".join([*notes, cure]))
    if notes:
        notes.append("--inputs and --ignore choose the columns.")
    if not errors and _ERROR_BARS in reasons.values():
        notes.append(
            "--errors COLUMN weighs the rows by the target's error bars, and tests the fit."
        )

    numbers = numbers.loc[_complete_rows(table, numbers[[*chosen, *roles]], notes)]
    units = {name: unit for name in chosen + roles if (unit := typed_unit(name, read[name].unit))}
    y, bars = numbers[target].to_numpy(), None
    if errors:
        bars = _positive(table, numbers[errors], "Error bars must be above 0", numbers[errors] > 0)
        own, wanted = (units.get(name) or unit_in_header(name) for name in (errors, target))
        bars = bars * _error_scale(own, wanted, y)
    elif (typed := read[target].errors) is not None:
        if (typed[numbers.index] > 0).all():
            bars = typed[numbers.index].to_numpy()
        notes.append(
            f"Ignored the error bars in the cells of {target!r}, as some rows have none."
            if bars is None
            else f"Read the error bars in the cells of {target!r}."
        )
    shares = None
    if weights:
        shares = _positive(
            table, numbers[weights], "Weights must be 0 or more", numbers[weights] >= 0
        )
    X = numbers[chosen].to_numpy()
    return Selection(X, y, tuple(chosen), target, (*table.notes, *notes), bars, shares, units)


def typed_unit(name: str, text: str | None) -> str | None:
    """What was typed in or above a column's cells, if it is a unit."""
    return text and unit_in_header(f"{name} [{text}]")


def is_error_bars(name: str, target: str) -> bool:
    """Whether a header can hardly mean anything but the error bars of this target."""
    own, stem = _words(without_units(name)), "".join(_words(without_units(target)))
    rest = "".join(word for word in own if word not in {*_ERROR_WORDS, "sigma", "σ"})
    return _names_error_bars(name, target) and rest in ("", stem)


def _complete_rows(table: Table, numbers: pd.DataFrame, notes: list[str]) -> pd.Series:
    finite = np.isfinite(numbers)
    complete = finite.all(axis=1)
    if not complete.all():
        row = complete.idxmin()
        name = finite.loc[row].idxmin()
        notes.append(
            f"Left out {(~complete).sum():,} of {len(complete):,} rows that lack a number "
            f"(in {name!r}, {_describe(table.cells[name], row)})."
        )
    if complete.sum() < MIN_ROWS:
        raise ValueError(" ".join([*notes, f"A fit needs at least {MIN_ROWS} complete rows."]))
    return complete


def _positive(table: Table, values: pd.Series, rule: str, usable: pd.Series) -> np.ndarray:
    if not usable.all():
        cell = _describe(table.cells[values.name], usable.idxmin())
        raise ValueError(
            f"{rule}, but in {values.name!r}, {cell}. Mend the row, or empty the cell."
        )
    return values.to_numpy()


def _error_scale(own: str | None, wanted: str | None, y: np.ndarray) -> np.ndarray | float:
    """What puts error bars in the target's unit. Percentages are of the target's value."""
    if own is None or own == wanted:
        return 1.0
    if own in ("%", "percent"):
        return np.abs(y) / 100
    if wanted is None:
        return 1.0
    source, target = read_unit(own), read_unit(wanted)
    if source is None or target is None or source.dimension != target.dimension:
        raise ValueError(
            f"The error bars are in {own} and the target is in {wanted}: use one unit."
        )
    return source.scale / target.scale


def _with_symbols(columns: Sequence[str]) -> zip[tuple[str, str]]:
    return zip(columns, symbol_names(columns), strict=True)


def _find_all(lists: Sequence[str], columns: Sequence[str], purpose: str) -> list[str]:
    names = [name for each in lists for name in ([each] if each in columns else each.split(","))]
    return list(dict.fromkeys(find_column(name, columns, purpose) for name in names))


def _describe(cells: pd.Series, row: object) -> str:
    return (
        f"row {row} is empty" if pd.isna(cells[row]) else f"row {row} is {str(cells[row])[:40]!r}"
    )


def _no_numbers(cells: pd.Series) -> str:
    row = cells.first_valid_index()
    return "is empty" if row is None else f"holds no numbers ({_describe(cells, row)})"


def _why_unfit(table: Table, numbers: pd.DataFrame, name: str, target: str) -> str:
    """Why a column is not an input by default; empty if it is one."""
    values = numbers[name].dropna()
    if 2 * len(values) <= numbers[target].count():
        return "it is mostly not numbers" if len(values) else f"it {_no_numbers(table.cells[name])}"
    if _ROW_NUMBER.fullmatch(name.casefold()) and values.is_unique and (values % 1 == 0).all():
        return "it numbers the rows"
    if re.fullmatch(r"(.*[ _])?(date|datum|datetime)", name.casefold()):
        return "it holds dates"
    if _names_error_bars(name, target) and (values >= 0).all():
        return _ERROR_BARS
    return ""


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _names_error_bars(name: str, target: str) -> bool:
    own, stem = _words(without_units(name)), "".join(_words(without_units(target)))
    joined = {form for affix in _ERROR_AFFIXES for form in (affix + stem, stem + affix)}
    # `rated` and `type` are not the error bars of `rat` and `typ`.
    joined -= {stem + affix for affix in _ERROR_AFFIXES if len(affix) < 3 and len(own) == 1}
    return bool(re.search(r"±|\+/-", name) or _ERROR_WORDS & set(own) or "".join(own) in joined)
