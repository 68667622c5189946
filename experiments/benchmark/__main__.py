"""Run methods on the same problems, each on one core, and report what they recover. Linux only.

    python -m experiments.benchmark --suite fresh,classic --methods snip,snip-no-model --time 10

docs/benchmarks.md has the protocol, and how to install the peers.
"""

import argparse
import json
import re
import signal
import sys
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.benchmark import report
from experiments.benchmark.judge import Verdict, judge
from experiments.benchmark.methods import METHODS
from experiments.benchmark.problems import Problem
from experiments.benchmark.suites import SUITES, with_units
from experiments.benchmark.worker import Worker

# SymPy can take for ever over a monstrous formula.
JUDGE_SECONDS = 30
KEY = ("suite", "problem", "method", "time", "noise", "seed", "model", "units")


def some_of(choices: Collection[str]) -> Callable[[str], list[str]]:
    """An argument type: a comma-separated list out of `choices`."""

    def parse(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
        return text.split(",")

    return parse


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--suite", type=some_of(SUITES), default=["fresh"], help=",".join(SUITES))
    add("--methods", type=some_of(METHODS), default=["snip"], help=",".join(METHODS))
    add("--time", type=float, default=10.0, help="seconds for each problem")
    add("--noise", type=float, default=0.0, help="noise on the target, as a share of its RMS")
    add("--seed", type=int, default=0, help="seeds the rows, the methods and the fresh laws")
    add("--only", default="", metavar="REGEX", help="only problems whose name matches")
    add("--every", type=int, default=1, metavar="K", help="only every K-th problem of each suite")
    add("--start", type=int, default=0, metavar="J", help="beginning with problem J")
    add("--model", default="small", help="the weights that snip uses")
    add("--units", action="store_true", help="tell snip the units, which only feynman has")
    add("--data", type=Path, default="../shared", help="the folder with srbench/ and measured/")
    add("--peers", type=Path, help="the folder with an environment named for each peer")
    add("--out", type=Path, help="one JSON line a run; those already in it are not run again")
    arguments = parser.parse_args(argv)
    arguments.out = arguments.out or Path(time.strftime("results/benchmark-%Y%m%d-%H%M%S.jsonl"))
    if set(arguments.suite) - {"fresh", "hard"} and not (arguments.data / "srbench").is_dir():
        parser.error(f"{arguments.data} has no srbench/: give the data's folder as --data")
    if arguments.units and (arguments.suite != ["feynman"] or any(map(is_peer, arguments.methods))):
        parser.error("--units goes with --suite feynman and snip's own methods")
    for method in arguments.methods:
        if is_peer(method) and not (arguments.peers and (arguments.peers / method).is_dir()):
            parser.error(f"{method} needs --peers DIR, with its environment in DIR/{method}")
    return arguments


def is_peer(method: str) -> bool:
    """Whether the method runs in an environment of its own."""
    return not method.startswith("snip")


def judge_in_time(formula: str, problem: Problem) -> Verdict:
    """The verdict; a formula that cannot be read or judged is a miss."""

    def give_up(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(JUDGE_SECONDS)
    try:
        return judge(formula, problem)
    except Exception as error:
        return Verdict(miss=f"not judged: {error!r}")
    finally:
        signal.alarm(0)


def run(worker: Worker, problem: Problem, arguments: argparse.Namespace) -> dict[str, Any]:
    """One method on one problem."""
    y = problem.target(arguments.noise, arguments.seed)
    known = {"units": problem.units} if problem.units else {}
    reply = worker.run(problem.X, y, arguments.time, arguments.seed, problem.law is None, **known)
    verdict = judge_in_time(reply["formula"], problem) if "formula" in reply else Verdict()
    law = None if problem.law is None else str(problem.law)
    return {"kind": problem.kind, "law": law, "formula": None} | asdict(verdict) | reply


def prepare(problem: Problem, arguments: argparse.Namespace) -> Problem:
    """The problem as the methods see it."""
    problem = with_units(problem, arguments.data) if arguments.units else problem
    return problem.shuffled(arguments.seed)


def collect(arguments: argparse.Namespace, workers: list[Worker]) -> list[dict[str, Any]]:
    """Every run that was asked for: from the output file if it is there, or else made now."""
    arguments.out.touch()
    records = map(json.loads, arguments.out.read_text().splitlines())
    done = {tuple(record.get(field, False) for field in KEY): record for record in records}
    settings = arguments.time, arguments.noise, arguments.seed, arguments.model, arguments.units
    runs = []
    for suite in arguments.suite:
        makers = SUITES[suite](arguments.data, arguments.seed)
        names = [name for name in makers if re.search(arguments.only, name)]
        for name in names[arguments.start :: arguments.every]:
            problem = None
            for worker in workers:
                key = suite, name, worker.method, *settings
                if key not in done:
                    problem = problem or prepare(makers[name](), arguments)
                    record = dict(zip(KEY, key, strict=True)) | run(worker, problem, arguments)
                    with arguments.out.open("a") as out:
                        out.write(json.dumps(record) + "\n")
                    outcome = f"{record['seconds']:.2f} s  {record['miss'] or 'ok'}"
                    print(f"{name:32} {worker.method:14} {outcome}", file=sys.stderr)
                    done[key] = record
                runs.append(done[key])
    return runs


def run_all(arguments: argparse.Namespace) -> pd.DataFrame:
    """Start each method's process, and `collect`."""
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        workers = []
        for method in arguments.methods:
            environment = (arguments.peers / method).absolute() if is_peer(method) else None
            workers.append(
                Worker(method, environment, arguments.model, arguments.out.with_suffix(".log"))
            )
            stack.callback(workers[-1].stop)
        runs = pd.DataFrame(collect(arguments, workers))
    if runs.empty:
        raise SystemExit("No problem matches --only, --every and --start.")
    return runs


def main(argv: list[str] | None = None) -> None:
    """Run what is missing, then print and draw the report."""
    arguments = parse_arguments(argv)
    runs = run_all(arguments)
    print(report.misses(runs), end="\n\n")
    if runs["law"].notna().any():
        print(report.by_kind(runs).to_string(), end="\n\n")
    print(report.summary(runs).to_string(float_format="{:.4g}".format, na_rep=""))
    report.draw(runs, arguments.out.with_suffix(".png"))
    print(f"\nRuns are in {arguments.out}, with the plots and the methods' log beside it.")


if __name__ == "__main__":
    main()
