"""Time and memory of whole fits: start-up, a million rows, threads and a long search. Linux only.

python -m experiments.startup [warm] [first] [rows] [cores] [memory] [--minutes M]
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd

from snip_jax import SNIPRegressor

BASELINE = [sys.executable, "-c", "import flax.linen, numba, pandas, sympy"]
REPEATS = 5
SECONDS = 10
MEMORY_SAMPLES = 6


def lawless(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """An exact table with no short law, so that a search of it uses all its time."""
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (rows, columns))
    return X, np.tanh((X - 2) @ rng.normal(size=(columns, 12))) @ rng.normal(size=12)


def process_seconds(command: list[str], **variables: str) -> float:
    """The wall-clock time of a whole process, with Python's bytecode cache on."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def easy_fit(folder: str, model: str) -> list[str]:
    """The command that fits a pendulum's period."""
    length, gravity = np.random.default_rng(0).uniform(1, 10, (2, 100))
    table = {"L": length, "g": gravity, "period": 2 * np.pi * np.sqrt(length / gravity)}
    pd.DataFrame(table).to_csv(path := f"{folder}/pendulum.csv", index=False)
    return [sys.executable, "-m", "snip_jax", "fit", path, "--target", "period", "--model", model]


def estimator(arguments: argparse.Namespace, **settings: float) -> SNIPRegressor:
    """A regressor whose compilation, and whose network's, is behind it."""
    model = None if arguments.model == "none" else arguments.model
    warmed = SNIPRegressor(max_time=SECONDS / 2, random_state=0, model=model).fit(*lawless(200, 3))
    return warmed.set_params(**{"max_time": SECONDS} | settings)


def warm(arguments: argparse.Namespace) -> str:
    """`snip fit` on an easy law, against importing the libraries."""
    with tempfile.TemporaryDirectory() as folder:
        commands = easy_fit(folder, arguments.model), BASELINE
        times = [[process_seconds(command) for command in commands] for _ in range(REPEATS + 1)]
    fit, imports = map(statistics.median, zip(*times[1:], strict=True))
    return f"{fit:.2f} s, which is {fit / imports:.2f} times the imports' {imports:.2f} s"


def first(arguments: argparse.Namespace) -> str:
    """The same on an empty compilation cache."""
    with tempfile.TemporaryDirectory() as folder:
        command = easy_fit(folder, arguments.model)
        return f"{process_seconds(command, XDG_CACHE_HOME=folder, NUMBA_CACHE_DIR=folder):.1f} s"


def rows(arguments: argparse.Namespace) -> str:
    """A million rows by ten columns. The peak is that of this whole process."""
    regressor, table = estimator(arguments), lawless(1_000_000, 10)
    start = time.perf_counter()
    regressor.fit(*table)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{seconds:.2f} s of {SECONDS}, with a peak of {peak / 1e9:.2f} GB"


def cores(arguments: argparse.Namespace) -> str:
    """Evaluations a second on two threads, against one."""
    regressor, table, rates = estimator(arguments), lawless(1000, 5), []
    for jobs in (1, 2):
        start = time.perf_counter()
        regressor.set_params(n_jobs=jobs).fit(*table)
        rates.append(regressor.evaluations_ / (time.perf_counter() - start))
    return (
        f"{rates[0]:,.0f} a second on one, {rates[1]:,.0f} on two: {rates[1] / rates[0]:.2f} times"
    )


def memory(arguments: argparse.Namespace) -> str:
    """Resident memory at even intervals of a long search."""
    regressor = estimator(arguments, max_time=60 * arguments.minutes)
    search = threading.Thread(target=regressor.fit, args=lawless(1000, 5))
    search.start()
    start, samples = time.perf_counter(), []
    while search.is_alive():
        search.join(regressor.max_time / (MEMORY_SAMPLES - 0.5))
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        megabytes = pages * resource.getpagesize() / 1e6
        samples.append(f"{megabytes:.0f} MB at {time.perf_counter() - start:.0f} s")
    return ", ".join(samples)


FIGURES = {figure.__name__: figure for figure in (warm, first, rows, cores, memory)}


def main() -> None:
    """Measure the figures that are named, or else all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="*", choices=FIGURES)
    parser.add_argument("--minutes", type=float, default=30, help="the length of the long search")
    parser.add_argument("--model", default="small", help="weights, or none")
    arguments = parser.parse_args()
    for name in arguments.figures or FIGURES:
        print(f"{name}: {FIGURES[name](arguments)}", flush=True)


if __name__ == "__main__":
    main()
