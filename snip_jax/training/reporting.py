"""Where a run's metrics go: the terminal, metrics.jsonl and TensorBoard."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from snip_jax.model.weights import write_whole

type Row = dict[str, Any]


class Reporter:
    """The record of a run that goes on from `step`. Rows past that step are dropped."""

    def __init__(self, workdir: Path, step: int, steps: int, progress: Progress) -> None:
        self._path = workdir / "metrics.jsonl"
        kept = [row for row in read_metrics(workdir) if row["step"] <= step]
        write_whole(self._path, "".join(json.dumps(row) + "\n" for row in kept).encode())
        # SummaryWriter writes on a thread, and blocks for ever once a full disk has killed it.
        (workdir / "tensorboard").mkdir(exist_ok=True)
        self.events = EventsWriter(str(workdir / "tensorboard" / "events"))
        self._event(step + 1, session_log=SessionLog(status=SessionLog.START))
        self._progress = progress
        self._task = progress.add_task("compiling", total=steps, completed=step)

    def advance(self, step: int) -> None:
        """Move the progress bar."""
        self._progress.update(self._task, completed=step)

    def write(self, row: Row) -> None:
        """Record one logged step."""
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")
        values = [
            Summary.Value(tag=name, simple_value=value)
            for name, value in row.items()
            if isinstance(value, float)
        ]
        self._event(row["step"], summary=Summary(value=values))
        text = f"{row['stage']}: loss {row['loss']:.4f}, {row['pairs_per_second']:,.0f} pairs/s"
        self._progress.update(self._task, description=text)
        if "validation_retrieval" in row:
            text += f", retrieval {row['validation_retrieval']:.1%}"
            text += f", recovered {row['validation_recovered']:.1%}"
        if "validation_retrieval" in row or self._progress.disable:
            self._progress.console.print(f"step {row['step']:,} {text}", soft_wrap=True)

    def _event(self, step: int, **content: Any) -> None:
        self.events.write_event(Event(wall_time=time.time(), step=step, **content))
        self.events.flush()


@contextmanager
def open_reporter(workdir: Path, step: int, steps: int) -> Iterator[Reporter]:
    """A reporter with a progress bar, or with a line a logged step where no one is watching."""
    console = Console(stderr=True, highlight=False)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    watched = console.is_terminal or console.is_jupyter
    with Progress(*columns, console=console, disable=not watched, refresh_per_second=2) as progress:
        reporter = Reporter(workdir, step, steps, progress)
        try:
            yield reporter
        finally:
            reporter.events.close()


def read_metrics(workdir: str | Path) -> list[Row]:
    """The rows of a run's metrics.jsonl, without a last one that a crash cut short."""
    path = Path(workdir) / "metrics.jsonl"
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]
