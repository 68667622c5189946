"""What `snip fit` shows: progress on standard error, and the result on standard output."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from snip_jax.law.fitted import Law, rounded_text
from snip_jax.search.result import Progress
from snip_jax.tables.naming import parsable

# Printing a formula takes SymPy a few milliseconds, which the search waits for.
TERMINAL_SECONDS = 0.25
LOG_SECONDS = 2.0


def say(message: object) -> None:
    """Print a line that is not part of the result."""
    print(message, file=sys.stderr)


@contextmanager
def live_progress(
    symbols: tuple[str, ...], max_time: float
) -> Iterator[Callable[[Progress], None]]:
    """A callback that shows the best formula so far: in place on a terminal, else line by line."""
    console = Console(stderr=True)
    interval = TERMINAL_SECONDS if console.is_terminal else LOG_SECONDS
    due, shown = interval, None

    def show(progress: Progress) -> None:
        nonlocal due, shown
        if progress.seconds < due or (not console.is_terminal and progress.formula == shown):
            return
        due, shown = progress.seconds + interval, progress.formula
        left = f"{max(0, max_time - progress.seconds):.0f} s left, " * math.isfinite(max_time)
        line = (
            f"{left}{progress.evaluations:,} tried, R² {_r2(progress.r2)}: "
            f"{rounded_text(progress.formula, symbols)}"
        )
        if console.is_terminal:
            live.update(Text(line, no_wrap=True, overflow="ellipsis"), refresh=True)
        else:
            say(line)

    live = Live(console=console, auto_refresh=False, transient=True)
    if console.is_terminal:
        live.start()
    try:
        yield show
    finally:
        live.stop()


def print_front(law: Law, seconds: float) -> None:
    """The front as a table, and then the chosen formula on a line of its own."""
    table = Table(box=None)
    table.add_column("")
    for heading in ("size", "loss", "R²"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("formula", overflow="fold")
    for index, row in enumerate(law.front):
        chosen = index == law.chosen
        cells = (
            ">" * chosen,
            str(row.complexity),
            f"{row.loss:.3g}",
            _r2(row.r2),
            law.rounded(index),
        )
        table.add_row(*map(Text, cells), style="bold" if chosen else None)
    # A file or a pipe has no width to fold formulas at.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n")
    print(f"\n{law.target} = {law.rounded()}")
    for column in law.equation.formula.variables:
        if law.symbols[column] != law.columns[column]:
            print(f"  {law.symbols[column]} is the column {law.columns[column]!r}")
    print(f"R² = {_r2(law.equation.r2)} on {law.rows:,} rows, in {seconds:.1f} s")


def print_json(law: Law, seconds: float) -> None:
    """One JSON object, with constants at full precision."""

    def finite(record: dict[str, Any]) -> dict[str, Any]:
        # JSON has no infinity, which the loss of a target near 1e200 would be.
        return {
            key: None if value in (math.inf, -math.inf) else value for key, value in record.items()
        }

    front = [finite(record) for record in law.records()]
    report = {
        "formula": front[law.chosen]["formula"],
        "latex": law.latex(),
        "target": law.target,
        "variables": dict(zip(map(parsable, law.symbols), law.columns, strict=True)),
        "r2": front[law.chosen]["r2"],
        "complexity": law.equation.complexity,
        "rows": law.rows,
        "seconds": seconds,
        "front": front,
    }
    print(json.dumps(report, indent=2))


def _r2(r2: float) -> str:
    return f"{r2:z.6f}"
