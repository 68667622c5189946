"""SRBench's Feynman, Strogatz and black-box problems, and the paper's Figures 6 and 12 to 14.

    python -m experiments.srbench --smoke
    python -m experiments.srbench --data ../shared/srbench/pmlb --processes 2
    python -m experiments.srbench --full --slurm partition=cpu

The same command goes on where it stopped. docs/srbench.md has the protocol. Linux only.
"""

import argparse
import math
import re
from functools import partial
from pathlib import Path

import platformdirs

from experiments.batch import command, results
from experiments.srbench import datasets, protocol, report

SMOKE_SECONDS = 2.0


def noise_level(text: str) -> float:
    """An argument type."""
    if not 0 <= float(text) < math.inf:
        raise ValueError
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    """The command line."""
    parser = command.make_parser(__doc__, "srbench")
    command.add_method_flags(parser)
    add = parser.add_argument_group("the problems").add_argument
    add("--smoke", action="store_true", help="three invented problems, with no download")
    add("--full", action="store_true", help="SRBench's ten seeds at all four noise levels")
    add("--data", type=Path, help="a PMLB folder; by default the paper's sets are downloaded")
    add("--groups", nargs="+", choices=datasets.GROUPS, default=datasets.GROUPS)
    add("--only", default="", metavar="REGEX", help="only data sets whose name matches")
    add("--seeds", nargs="+", type=command.whole, default=protocol.SEEDS[:1], metavar="SEED")
    add("--noise", nargs="+", type=noise_level, default=[0.0], help="as shares of the RMS of y")
    add("--published", type=Path, help="by default, the published.csv beside --data, if any")
    return parser


def parse_arguments(parser: argparse.ArgumentParser, argv: list[str] | None) -> argparse.Namespace:
    """--smoke and --full only change defaults, so that other flags still hold beside them."""
    arguments = parser.parse_args(argv)
    if arguments.smoke:
        parser.set_defaults(out=Path("results/srbench-smoke"), max_time=SMOKE_SECONDS)
    if arguments.full:
        parser.set_defaults(seeds=protocol.SEEDS, noise=protocol.NOISE_LEVELS)
    if arguments.data and (beside := arguments.data.absolute().parent / "published.csv").exists():
        parser.set_defaults(published=beside)
    return parser.parse_args(argv)


def gather(arguments: argparse.Namespace) -> tuple[Path, list[str]]:
    """The data's folder, and the chosen sets in it, made or downloaded if need be."""
    try:
        pattern = re.compile(arguments.only)
    except re.error as error:
        raise ValueError(f"--only is no regular expression: {error}.") from None

    def chosen(names: list[str]) -> list[str]:
        return [n for n in names if datasets.group(n) in arguments.groups and pattern.search(n)]

    if arguments.smoke:
        data = arguments.data or arguments.out / "pmlb"
        if not arguments.data:
            datasets.make_up(data)
        names = chosen(datasets.in_folder(data))
        firsts = {datasets.group(name): name for name in reversed(protocol.fair_order(names))}
        return data, list(firsts.values())
    if arguments.data:
        return arguments.data, chosen(datasets.in_folder(arguments.data))
    data = platformdirs.user_cache_path("snip-jax", appauthor=False) / "pmlb"
    names = chosen(datasets.in_paper())
    datasets.download(data, names)
    return data, names


def main(argv: list[str] | None = None) -> None:
    """Run what is missing, then report on all that is finished."""
    parser = make_parser()
    arguments = parse_arguments(parser, argv)
    with command.plain_errors(parser):
        published = arguments.published and report.read_published(arguments.published)
        if not arguments.report:
            method = command.chosen_method(arguments)
            data, names = gather(arguments)
            runs = protocol.plan(names, arguments.seeds, arguments.noise, method)
            if not runs:
                raise ValueError("No run matches --only, --groups and --noise: widen them.")
            solver = partial(protocol.Solver, method, arguments.out.absolute(), data.absolute())
            if not command.execute(arguments, runs, solver, method.max_time):
                return
        print(report.write(results.finished(arguments.out), published, arguments.out))


if __name__ == "__main__":
    main()
