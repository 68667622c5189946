"""The `snip` command. Each subcommand imports what it needs, so that `--help` is instant."""

import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

BAD_INPUT = 2
INTERRUPTED = 130
PLOT_FORMATS = (".png", ".pdf", ".svg")

app = typer.Typer(
    help="Find the formula behind a table.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

TablePath = Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV, .xlsx or Parquet file.")]
Decimal = Annotated[
    Literal[".", ","] | None, Option(help="The decimal mark, where the file leaves it open.")
]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.  [default: the first]")]


@contextmanager
def _reporting_bad_input() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from None


def _check_output(path: Path | None, *others: Path | None) -> None:
    """Refuse before the search what would fail, or do harm, after it."""
    if path is None:
        return
    if any(other is not None and other.resolve() == path.resolve() for other in others):
        raise ValueError(f"Writing {path} would overwrite another file of this command: rename it.")
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: name a file in a folder that exists.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission denied. Choose another place.")


@app.command()
def fit(
    path: TablePath,
    target: Annotated[str | None, Option(help="The column to predict.  [required]")] = None,
    inputs: Annotated[list[str] | None, Option(help="Use only these columns: a,b,c.")] = None,
    ignore: Annotated[list[str] | None, Option(help="Leave out these columns: a,b,c.")] = None,
    max_time: Annotated[float, Option(help="Seconds to search for, at most.")] = 10.0,
    max_evaluations: Annotated[int | None, Option(help="Candidates to fit, at most.")] = None,
    seed: Annotated[int, Option(help="Seeds the search.")] = 0,
    model: Annotated[str, Option(help="Shipped weights, a path to yours, or none.")] = "small",
    method: Annotated[
        Literal["default", "paper"], Option(help="paper is Algorithm 1 of the SNIP paper.")
    ] = "default",
    n_jobs: Annotated[int, Option(help="Threads; -1 is one for each core.")] = -1,
    out: Annotated[Path | None, Option(help="Save the law here, for snip predict.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the fit here: .png, .pdf or .svg.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object instead.")] = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Search for the formula that gives one column of a table from the others."""
    from snip_jax.law.discovery import Discovery, Options
    from snip_jax.law.storage import save_law
    from snip_jax.law.terminal import live_progress, print_front, print_json, say
    from snip_jax.tables.naming import symbol_names
    from snip_jax.tables.reading import read_table
    from snip_jax.tables.selection import select

    with _reporting_bad_input():
        weights = None if model.lower() == "none" else model
        options = Options(max_time, max_evaluations, seed, weights, method, n_jobs)
        _check_output(out, path)
        _check_output(plot, path, out)
        if plot and plot.suffix.lower() not in PLOT_FORMATS:
            raise ValueError(f"Cannot draw {plot}: end its name in {' or '.join(PLOT_FORMATS)}.")
        expected = [target] if target else []
        data = select(
            read_table(path, expected, decimal, sheet), target, inputs or (), ignore or ()
        )
        for note in data.notes:
            say(note)
        started = time.monotonic()
        discovery = Discovery(data.X, data.y, data.inputs, data.target, options, say, started)
        interrupted = False
        try:
            with live_progress(symbol_names(data.inputs), max_time) as show:
                discovery.run(show)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            if (law := discovery.law) is not None:
                (print_json if as_json else print_front)(law, time.monotonic() - discovery.started)
                if out:
                    save_law(law, out)
        if law is not None and plot:
            from snip_jax.law.plot import plot_fit

            plot_fit(law, data.X, data.y, plot)
    if interrupted or law is None:
        say("Interrupted." if law is None else "Interrupted: this is the best formula so far.")
        raise typer.Exit(INTERRUPTED)
    if not law.equation.formula.variables and data.y.min() < data.y.max():
        say(f"Nothing was found: no formula explains {law.target!r} better than a constant does.")


@app.command()
def predict(
    law_path: Annotated[Path, Argument(metavar="LAW", help="What snip fit --out saved.")],
    path: TablePath,
    out: Annotated[Path | None, Option(help="Write the CSV here, and print nothing.")] = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Apply a saved law to a table: print its rows as CSV, with the prediction last."""
    from snip_jax.law.prediction import with_predictions
    from snip_jax.law.storage import load_law
    from snip_jax.tables.reading import read_table

    with _reporting_bad_input():
        _check_output(out, path, law_path)
        law = load_law(law_path)
        table = read_table(path, law.columns, decimal, sheet)
        with warnings.catch_warnings(record=True, action="always") as caught:
            rows = with_predictions(law, table)
        for note in [*table.notes, *(warning.message for warning in caught)]:
            print(note, file=sys.stderr)
        if out:
            rows.to_csv(out, index=False)
    if not out:
        rows.to_csv(sys.stdout, index=False, lineterminator="\n")


def main() -> None:
    """Run the command, and end the process."""
    # A header that the console's encoding lacks must not cost the result.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="snip")
    except SystemExit as done:
        # Python would wait for a network that is still loading, and then unload JAX and LLVM.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(int(done.code or 0))
