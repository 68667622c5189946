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
Sheet = Annotated[
    str | None, Option(help="The sheet of a workbook.  [default: the first that fits]")
]
LawPath = Annotated[Path, Argument(metavar="LAW", help="What snip fit --out saved.")]
Row = Annotated[int | None, Option(help="A row of the front.  [default: the chosen one]")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object instead.")]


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


def _pairs(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in texts or ()]
    if not all(name.strip() for name, _, _ in pairs):
        raise ValueError(f"Write {option} as a name, = and a value: {option} {example}")
    return {name.strip(): value.strip() for name, _, value in pairs}


@app.command()
def fit(
    path: TablePath,
    target: Annotated[str | None, Option(help="The column to predict.  [required]")] = None,
    inputs: Annotated[list[str] | None, Option(help="Use only these columns: a,b,c.")] = None,
    ignore: Annotated[list[str] | None, Option(help="Leave out these columns: a,b,c.")] = None,
    errors: Annotated[str | None, Option(help="The column of the target's error bars.")] = None,
    weights: Annotated[str | None, Option(help="The column of the rows' weights.")] = None,
    unit: Annotated[list[str] | None, Option(help="A column's unit: T=degC. Repeatable.")] = None,
    operators: Annotated[str | None, Option(help="Use only these: '+,*,exp'.")] = None,
    max_complexity: Annotated[int | None, Option(help="The largest size of a formula.")] = None,
    guess: Annotated[list[str] | None, Option(help="A formula to start from. Repeatable.")] = None,
    template: Annotated[str | None, Option(help="The answer's form: 'A*exp(-k*t)*f(c)'.")] = None,
    constant: Annotated[
        list[str] | None, Option(help="A known value in the template: 'g=9.81 m/s^2'. Repeatable.")
    ] = None,
    loss: Annotated[
        Literal["squared", "robust"], Option(help="robust sets outliers aside.")
    ] = "squared",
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
    as_json: AsJson = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Search for the formula that gives one column of a table from the others."""
    from snip_jax.law.discovery import Discovery, Options
    from snip_jax.law.observations import Observations
    from snip_jax.law.storage import save_laws
    from snip_jax.law.terminal import live_progress, print_law, say
    from snip_jax.tables.reading import read_table
    from snip_jax.tables.selection import find_column, select

    with _reporting_bad_input():
        network = None if model.lower() == "none" else model
        constants = _pairs(constant, "--constant", "R=8.314")
        known = operators, max_complexity, guess, template, constants, loss
        options = Options(max_time, max_evaluations, seed, network, method, n_jobs, *known)
        _check_output(out, path)
        _check_output(plot, path, out)
        if plot and plot.suffix.lower() not in PLOT_FORMATS:
            raise ValueError(f"Cannot draw {plot}: end its name in {' or '.join(PLOT_FORMATS)}.")
        table = read_table(path, [target] if target else [], decimal, sheet)
        data = select(table, target, inputs or (), ignore or (), errors, weights)
        units = dict(data.units) | {
            find_column(name, list(table.cells), "--unit"): None if text == "none" else text
            for name, text in _pairs(unit, "--unit", "T=degC").items()
        }
        del table
        for note in data.notes:
            say(note)
        rows = Observations(
            data.X, data.y, data.inputs, data.target, data.weights, data.errors, units
        )
        discovery = Discovery(rows, options, say, time.monotonic())
        interrupted = False
        try:
            with live_progress(discovery.symbols, max_time) as on_progress:
                discovery.run(on_progress)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            if (law := discovery.law) is not None:
                print_law(law, time.monotonic() - discovery.started, as_json)
                if out:
                    save_laws([law], out)
        if law is not None and plot:
            from snip_jax.law.plot import plot_fit

            plot_fit(law, data.X, data.y, data.errors).savefig(plot)
    if interrupted or law is None:
        say("Interrupted." if law is None else "Interrupted: this is the best formula so far.")
        raise typer.Exit(INTERRUPTED)


@app.command()
def match(
    path: TablePath,
    formulas: Annotated[Path, Argument(metavar="FORMULAS", help="A text file, one on each line.")],
    target: Annotated[
        str | None, Option(help="The column to explain.  [default: the last]")
    ] = None,
    inputs: Annotated[list[str] | None, Option(help="Use only these columns: a,b,c.")] = None,
    ignore: Annotated[list[str] | None, Option(help="Leave out these columns: a,b,c.")] = None,
    top: Annotated[int, Option(min=1, help="How many of the nearest to fit and show.")] = 10,
    model: Annotated[str, Option(help="Shipped weights, or a path to yours.")] = "small",
    as_json: AsJson = False,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Rank known formulas against a table by their latents, and fit the nearest."""
    from snip_jax.matching.command import run_match
    from snip_jax.tables.reading import read_table

    with _reporting_bad_input():
        table = read_table(path, [target] if target else [], decimal, sheet)
        run_match(table, formulas, target, inputs or (), ignore or (), top, model, as_json)


@app.command()
def show(law_path: LawPath, row: Row = None, as_json: AsJson = False) -> None:
    """Print a saved law again, or the same report on another row of its front."""
    from snip_jax.law.storage import load_laws
    from snip_jax.law.terminal import print_law

    with _reporting_bad_input():
        for law in load_laws(law_path):
            print_law(law.choose(row), None, as_json)


@app.command()
def predict(
    law_path: LawPath,
    path: TablePath,
    row: Row = None,
    out: Annotated[Path | None, Option(help="Write the CSV here, and print nothing.")] = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Apply a saved law to a table: print its rows as CSV, with the prediction last."""
    from snip_jax.law.prediction import with_predictions
    from snip_jax.law.storage import load_laws
    from snip_jax.tables.reading import read_table

    with _reporting_bad_input():
        _check_output(out, path, law_path)
        laws = [law.choose(row) for law in load_laws(law_path)]
        table = read_table(path, laws[0].columns, decimal, sheet)
        with warnings.catch_warnings(record=True, action="always") as caught:
            rows = with_predictions(laws, table)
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
