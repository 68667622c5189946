"""Which columns and rows of a table go into a fit, and a line on each that does not."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float

from snip_jax.tables.naming import symbol_names, without_units
from snip_jax.tables.reading import Table

MIN_ROWS = 2
MAX_LISTED = 40

_ERROR_WORDS = {"err", "error", "errors", "errorbar", "unc", "uncert", "uncertainty"}
_ERROR_WORDS |= {"sd", "std", "stdev", "stddev", "stderr", "deviation", "sem"}
# These mean an error bar only when joined to the target's name: sigma and u are also quantities.
_ERROR_AFFIXES = ("sigma", "sig", "σ", "se", "e", "u", "d", "delta", "δ", "ci", "err", "error")
_ROW_NUMBER = re.compile(
    r"(column|unnamed:) \d+|#|n[°º]|(.*[ _])?(id|index|idx|no|nr)\.?"
    r"|(row|run|trial|sample|obs|observation|record|line)[ _]?(#|num|number|id)?"
)


@dataclass(frozen=True)
class Selection:
    """The numbers to fit, and what the user should know about how they were chosen."""

    X: Float[np.ndarray, "rows columns"]
    y: Float[np.ndarray, " rows"]
    inputs: tuple[str, ...]
    target: str
    notes: tuple[str, ...]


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
    table: Table, target: str | None, inputs: Sequence[str] = (), ignore: Sequence[str] = ()
) -> Selection:
    """The target, the inputs and their complete rows. Names may be listed with commas."""
    columns = list(table.cells.columns)
    target = find_column(target, columns, "--target")
    named, ignored = _find_all(inputs, columns, "--inputs"), _find_all(ignore, columns, "--ignore")
    if target in named:
        raise ValueError(
            f"{target!r} is the target, so it cannot be an input: drop it from --inputs."
        )
    candidates = [name for name in named or columns if name != target and name not in ignored]
    numbers = pd.DataFrame({name: table.numbers(name) for name in [*candidates, target]})
    for name in [*named, target]:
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

    finite = np.isfinite(numbers[[*chosen, target]])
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
    X, y = numbers.loc[complete, chosen].to_numpy(), numbers.loc[complete, target].to_numpy()
    return Selection(X, y, tuple(chosen), target, (*table.notes, *notes))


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
        return "it looks like error bars"
    return ""


def _names_error_bars(name: str, target: str) -> bool:
    def words(text: str) -> list[str]:
        return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())

    own, stem = words(without_units(name)), "".join(words(without_units(target)))
    joined = {form for affix in _ERROR_AFFIXES for form in (affix + stem, stem + affix)}
    # `rated` and `type` are not the error bars of `rat` and `typ`.
    joined -= {stem + affix for affix in _ERROR_AFFIXES if len(affix) < 3 and len(own) == 1}
    return bool(re.search(r"±|\+/-", name) or _ERROR_WORDS & set(own) or "".join(own) in joined)
