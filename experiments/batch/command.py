"""The flags that the long experiments share, and what they do."""

import argparse
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from experiments.batch import slurm
from experiments.batch.fitting import Method
from experiments.batch.runner import Batch, Run, Solver
from snip_jax.model.weights import DEFAULT_NAME, read_weights


def positive[T: (int, float)](kind: Callable[[str], T]) -> Callable[[str], T]:
    """An argument type: a finite number above 0."""

    def number_above_0(text: str) -> T:
        if not 0 < kind(text) < math.inf:
            raise ValueError
        return kind(text)

    return number_above_0


def whole(text: str) -> int:
    """An argument type: a seed."""
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError("use a whole number from 0 to 2**32 - 1")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d+)/0*([1-9]\d*)", text)
    if not parts or int(parts[1]) > int(parts[2]):
        raise argparse.ArgumentTypeError("write I/N, with I from 1 to N or from 0 to N - 1")
    return int(parts[1]) % int(parts[2]), int(parts[2])


def _option(text: str) -> tuple[str, str]:
    if not re.fullmatch(r"[\w-]+=.+", text):
        raise argparse.ArgumentTypeError("write KEY=VALUE, such as partition=cpu")
    key, _, value = text.partition("=")
    return key, value


def make_parser(description: str | None, name: str) -> argparse.ArgumentParser:
    """The flags for where results go, and for which machines make them."""
    parser = argparse.ArgumentParser(
        f"python -m experiments.{name}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument_group("the batch").add_argument
    add("--out", type=Path, default=Path("results", name), help="the results folder: %(default)s")
    add("--report", action="store_true", help="run nothing, and report on what is finished")
    add("--retry", action="store_true", help="repeat the runs that are recorded as failures")
    add("--shard", type=_shard, default=(0, 1), metavar="I/N", help="only the I-th of N parts")
    add("--processes", type=positive(int), default=1, help="runs at once, each on its own core")
    add("--slurm", type=_option, nargs="*", metavar="KEY=VALUE", help="queue, with sbatch options")
    add("--runs-per-task", type=positive(int), default=10, help="in a Slurm array: %(default)s")
    return parser


def add_method_flags(parser: argparse.ArgumentParser) -> None:
    """The flags that `chosen_method` reads."""
    add = parser.add_argument_group("the regressor").add_argument
    add("--method", choices=["default", "paper"], default="default")
    add("--model", help="weights, or none; by default small, or paper_small for paper")
    add("--max-time", type=positive(float), default=10.0, help="seconds a run: %(default)s")
    add("--max-evaluations", type=positive(int), help="a limit that no machine's speed changes")


def chosen_method(arguments: argparse.Namespace) -> Method:
    """The regressor's settings, with its weights verified."""
    model = arguments.model or ("paper_small" if arguments.method == "paper" else DEFAULT_NAME)
    if model.lower() != "none":
        read_weights(model)
    elif arguments.method == "paper":
        raise ValueError("The paper's method needs weights: leave out --model none.")
    else:
        model = None
    return Method(arguments.method, model, arguments.max_time, arguments.max_evaluations)


def execute(
    arguments: argparse.Namespace,
    runs: Sequence[Run],
    make_solver: Callable[[], Solver],
    seconds: float,
) -> bool:
    """Do this shard's runs of at most `seconds` each, or queue them. True if they are done."""
    batch = Batch(arguments.out.absolute(), make_solver, arguments.retry)
    index, count = arguments.shard
    own = runs[index::count]
    due = [run for run in own if batch.is_due(run)]
    print(f"{len(own) - len(due)} of {len(own)} runs are finished already.", file=sys.stderr)
    if arguments.slurm is not None and due:
        arrays = slurm.submit(batch, due, seconds, arguments.runs_per_task, dict(arguments.slurm))
        print(f"Queued {len(due)} runs as {', '.join(arrays)}. --report shows what is finished.")
        return False
    if arguments.processes > (cores := len(os.sched_getaffinity(0))):
        raise ValueError(f"Each process needs a core to itself: use --processes {cores} or fewer.")
    batch.work(due, arguments.processes, index)
    return bool(own)


@contextmanager
def plain_errors(parser: argparse.ArgumentParser) -> Iterator[None]:
    """Bad input and Ctrl-C end the command with one line."""
    try:
        yield
    except (ValueError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Stopped. The same command goes on from here.\n")
