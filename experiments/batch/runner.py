"""Work through a list of runs: skip what is finished, and let no failure cost another run."""

import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

from experiments.batch import results
from experiments.batch.results import Record


class Run(Protocol):
    """A dataclass whose fields go into its result."""

    @property
    def file(self) -> str:
        """`LABEL/NAME.json`, where the label stands for the method and its settings."""


class Solver(Protocol):
    """Does runs one after another, and keeps what is slow to start between them."""

    def solve(self, run: Any) -> Record:
        """The result. `failure` says what went wrong, if anything did."""

    def stop(self) -> None:
        """End any process of its own. Another thread may call this."""


@dataclass(frozen=True)
class Batch:
    """An experiment's results folder, and how to do its runs. `retry` repeats those that failed."""

    folder: Path
    make_solver: Callable[[], Solver]
    retry: bool = False

    def is_due(self, run: Run) -> bool:
        """Whether the run is still to be done."""
        path = self.folder / run.file
        return not path.exists() or (self.retry and bool(results.load(path)["failure"]))

    def work(self, runs: Sequence[Run], processes: int = 1, place: int = 0) -> None:
        """Do the runs that are due, in order, on `processes` cores.

        Calls on one machine that differ in `place` take different cores, while there are enough.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        queue, stopping = deque(runs), threading.Event()
        cores = sorted(os.sched_getaffinity(0))
        solvers = [self.make_solver() for _ in range(processes)]

        def lane(index: int) -> None:
            # This binds the thread alone, and the processes that it starts.
            os.sched_setaffinity(0, [cores[(place * processes + index) % len(cores)]])
            try:
                while not stopping.is_set():
                    try:
                        run = queue.popleft()
                    except IndexError:
                        return
                    if self.is_due(run):
                        record = _attempt(solvers[index], run)
                        if not stopping.is_set():
                            self._keep(run, record)
            finally:
                solvers[index].stop()

        with ThreadPoolExecutor(processes) as pool:
            try:
                for done in as_completed([pool.submit(lane, index) for index in range(processes)]):
                    done.result()
            finally:
                stopping.set()
                for solver in solvers:
                    solver.stop()

    def _keep(self, run: Any, record: Record) -> None:
        results.save(self.folder / run.file, asdict(run) | record)
        outcome = record["failure"] or f"R² {record['r2']:.6g} at size {record['size']}"
        sys.stderr.write(f"{run.file}: {outcome}\n")


def _attempt(solver: Solver, run: Run) -> Record:
    try:
        return {"failure": ""} | solver.solve(run)
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
