"""What `snip fit` shows: progress on standard error, and the result on standard output."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text
from sympy import Symbol

from snip_jax.formula.symbolic import to_sympy
from snip_jax.law.equation import Verdict
from snip_jax.law.fitted import Law
from snip_jax.law.printing import as_text, with_decimals
from snip_jax.law.report import HEADINGS, as_record, front_cells, r2_text, summary, verdict_line
from snip_jax.search.result import Progress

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
    due, shown, columns = interval, None, list(map(Symbol, symbols))

    def show(progress: Progress) -> None:
        nonlocal due, shown
        if progress.seconds < due or (not console.is_terminal and progress.formula == shown):
            return
        due, shown = progress.seconds + interval, progress.formula
        left = f"{max(0, max_time - progress.seconds):.0f} s left, " * math.isfinite(max_time)
        line = (
            f"{left}{progress.evaluations:,} tried, R² {r2_text(progress.r2)}: "
            f"{as_text(with_decimals(to_sympy(progress.formula, columns)))}"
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


def print_law(law: Law, seconds: float | None, as_json: bool) -> None:
    """The front as a table, and then the summary; or else one JSON object."""
    if as_json:
        print(json.dumps(as_record(law, seconds), indent=2))
        if law.equation.verdict is Verdict.NOTHING:
            say(verdict_line(law))
        return
    table = Table(box=None)
    for heading in HEADINGS[:-1]:
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column(HEADINGS[-1], overflow="fold")
    for index, cells in enumerate(front_cells(law)):
        table.add_row(*map(Text, cells), style="bold" if index == law.chosen else None)
    print_table(table)
    print("", summary(law, seconds), sep="\n")


def print_table(table: Table) -> None:
    """Print with no spaces at the ends of lines."""
    # A file or a pipe has no width to fold formulas at.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n")
