"""A method kept warm in its own process, on one core, and replaced if it crashes or hangs."""

import json
import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from experiments.benchmark.expressions import Column, Table

ROOT = Path(__file__).resolve().parents[2]
# PySR compiles for minutes.
WARM_UP_PATIENCE = 1200
# Long enough that a search which loads parts of itself late has loaded them all.
WARM_UP_SECONDS = 4


def patience(seconds: float) -> float:
    """When a run counts as a hang. The peers overrun their limit by a few seconds."""
    return 2 * seconds + 20


class Worker:
    """One method's process. `environment` is the prefix of the Python that has a peer installed.

    It takes the lowest core that the calling thread may use. `settings` go with every request.
    """

    def __init__(
        self, method: str, environment: Path | None, model: str | None, log: Path, **settings: Any
    ):
        self.method, self.environment, self.model, self.log = method, environment, model, log
        self.settings = settings
        self.process: subprocess.Popen[str] | None = None

    def run(
        self, X: Table, y: Column, seconds: float, seed: int, blackbox: bool, **known: Any
    ) -> dict[str, Any]:
        """The method's `formula` and `seconds`; or, for a crash or a hang, `miss` and `seconds`."""
        if self.process is None:
            self._start()
        reply = self._ask(X, y, seconds, seed, blackbox, patience(seconds), **known)
        if "miss" in reply:
            self.stop()
        return reply

    def stop(self) -> None:
        """End the process, if there is one."""
        if self.process is not None:
            with suppress(BrokenPipeError), self.process:
                self.process.kill()
            self.process = None

    def _start(self) -> None:
        python = sys.executable if self.environment is None else self.environment / "bin/python"
        core = min(os.sched_getaffinity(0))
        module = ["-m", "experiments.benchmark.methods", self.method]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                ["taskset", "-c", str(core), python, *module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | {"PYTHONPATH": str(ROOT)},
                process_group=0,  # Ctrl-C must not pass for the method's crash.
            )
        X = np.random.default_rng(0).uniform(1, 2, (200, 3))
        y = np.sin(9 * X[:, 0] ** X[:, 1]) + np.abs(X[:, 2] - 1.5) ** X[:, 0]
        if "miss" in self._ask(X, y, WARM_UP_SECONDS, 0, False, WARM_UP_PATIENCE):
            self.stop()
            raise SystemExit(f"{self.method} failed while warming up: see {self.log}")

    def _ask(
        self,
        X: Table,
        y: Column,
        seconds: float,
        seed: int,
        blackbox: bool,
        timeout: float,
        **known: Any,
    ) -> dict[str, Any]:
        request = {"X": X.tolist(), "y": y.tolist(), "seconds": seconds, "seed": seed}
        request |= {"blackbox": blackbox, "model": self.model} | self.settings | known
        start = time.perf_counter()
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], timeout)[0]:
            return {"miss": "hang", "seconds": timeout}
        line = self.process.stdout.readline()
        return (
            json.loads(line) if line else {"miss": "crash", "seconds": time.perf_counter() - start}
        )
