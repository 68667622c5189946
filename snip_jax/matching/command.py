"""What `snip match` does and prints."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from rich.table import Table as Grid
from rich.text import Text

from snip_jax.law.equation import MIN_DIGITS
from snip_jax.law.report import r2_text
from snip_jax.law.terminal import print_table, say
from snip_jax.matching.entries import read_library
from snip_jax.matching.library import Library
from snip_jax.tables.reading import Table
from snip_jax.tables.selection import select

_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d+(e[+-]?\d+)?")


def run_match(
    table: Table,
    formulas: Path,
    target: str | None,
    inputs: Sequence[str],
    ignore: Sequence[str],
    top: int,
    model: str,
    as_json: bool,
) -> None:
    """Match a file of formulas against a table, and print the best."""
    if target is None:
        target = str(table.cells.columns[-1])
        say(f"The target is the last column, {target!r}. --target chooses another.")
    data = select(table, target, inputs, ignore, None, None)
    library = Library(read_library(formulas), model)
    for note in data.notes:
        say(note)
    if unread := library.unread:
        say(
            f"Left out {len(unread):,} formula(s) too large for the model, such as {unread[0].text}"
        )
    X = pd.DataFrame(data.X, columns=list(data.inputs))
    matches = library.match(X, data.y, top).dropna(subset="similarity").head(top)
    if matches.empty:
        raise ValueError(
            f"Every formula has more variables than the table's {X.shape[1]} input(s). "
            "Name the variables, as in rate(S) = V*S/(K + S): the other names are then fitted."
        )
    _print_matches(matches, as_json)


def _print_matches(matches: pd.DataFrame, as_json: bool) -> None:
    """The rows of `Library.match`, as a table with rounded constants or as a list in JSON."""
    if as_json:
        print(f'{{"matches": {matches.to_json(orient="records", double_precision=15)}}}')
        return
    table = Grid(box=None)
    for heading in ("R²", "similarity", "latent rank"):
        table.add_column(heading, justify="right", no_wrap=True)
    for heading in ("formula", "fitted"):
        table.add_column(heading, overflow="fold")
    for row in matches.to_dict("records"):
        r2, fitted = "", "no fit"
        if isinstance(row["fitted"], str):
            r2 = r2_text(row["r2"])
            fitted = _DECIMAL.sub(lambda it: f"{float(it[0]):.{MIN_DIGITS}g}", row["fitted"])
        known = f"{row['name']} = " * bool(row["name"]) + row["formula"]
        cells = r2, f"{row['similarity']:.3f}", str(row["latent_rank"]), known, fitted
        table.add_row(*map(Text, cells))
    print_table(table)
