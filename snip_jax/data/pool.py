"""The stream of training batches, made by worker processes.

Each block of pairs is seeded by (seed, stage, step, its place in the global batch), and hosts take
whole blocks. So the stream is the same for any number of workers and hosts, and to resume it is
to name the step.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import multiprocessing
import os
import signal
import threading
import traceback
import weakref
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, Self

import cloudpickle
import numpy as np

from snip_jax.data.config import DataConfig
from snip_jax.data.generator import Batch, generate, generate_blocks

# Small, so that any likely batch divides among any likely number of hosts.
BLOCK_PAIRS = 4


class WorkerError(RuntimeError):
    """A worker process died, or its prior raised."""


class _Share(NamedTuple):
    """One host's part of the stream."""

    config: DataConfig
    seed: int
    stage: int
    blocks: range

    def batch(self, step: int) -> Batch:
        seeds = [(self.seed, self.stage, step, block) for block in self.blocks]
        return generate_blocks(self.config, seeds, BLOCK_PAIRS)


class _Worker(NamedTuple):
    """A process, the memory that holds its finished batch, and the pipe that says whose turn it is.

    A pipe would be too slow for the batches themselves.
    """

    process: BaseProcess
    pipe: Connection
    shelf: Any


class Pool:
    """An endless iterator over this host's share of each global batch, from `first_step` on.

    With `workers=0` the batches are made in this process, when asked for.
    """

    def __init__(
        self,
        config: DataConfig,
        seed: int,
        stage: int,
        first_step: int,
        batch_size: int,
        host: int = 0,
        hosts: int = 1,
        workers: int = 0,
    ) -> None:
        if workers < 0 or not 0 <= host < hosts:
            raise ValueError(f"There cannot be {workers} workers on host {host} of {hosts}.")
        blocks, spare = divmod(batch_size, BLOCK_PAIRS * hosts)
        if spare or blocks < 1:
            raise ValueError(
                f"A batch of {batch_size} pairs does not divide into blocks of {BLOCK_PAIRS} "
                f"on {hosts} host(s): use a multiple of {BLOCK_PAIRS * hosts}."
            )
        self._share = _Share(config, seed, stage, range(host * blocks, (host + 1) * blocks))
        self._first_step = self._step = first_step
        self._workers: list[_Worker] = []
        self._stop = weakref.finalize(self, _kill, self._workers)
        # A faulty prior fails here, and the kernels compile once and not in every worker.
        self._example = generate(config, (seed,), 1)
        size = sum(array.nbytes for array in self._example.values()) * blocks * BLOCK_PAIRS
        context = multiprocessing.get_context("spawn")
        for index in range(workers):
            ours, theirs = context.Pipe()
            shelf = context.RawArray("B", size)
            task = (cloudpickle.dumps(self._share), first_step + index, workers, theirs, shelf)
            process = context.Process(target=_work, args=task, daemon=True)
            process.start()
            theirs.close()
            self._workers.append(_Worker(process, ours, shelf))
        # Registered last, so that it runs before multiprocessing waits for its children.
        atexit.register(self._stop)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        if not self._stop.alive:
            raise StopIteration
        batch = self._receive() if self._workers else self._share.batch(self._step)
        self._step += 1
        return batch

    def _receive(self) -> Batch:
        process, pipe, shelf = self._workers[(self._step - self._first_step) % len(self._workers)]
        try:
            message = pipe.recv()
        except (EOFError, OSError):
            if not self._stop.alive:
                raise StopIteration from None
            self.close()
            raise WorkerError(
                f"A data worker died with exit code {process.exitcode}. If memory ran out, use "
                "fewer workers; a script that starts them needs `if __name__ == '__main__':`."
            ) from None
        if isinstance(message, str):
            self.close()
            raise WorkerError(f"A data worker failed at step {self._step}:\n{message}")
        rows = len(self._share.blocks) * BLOCK_PAIRS
        batch = {name: view.copy() for name, view in _views(shelf, self._example, rows).items()}
        with contextlib.suppress(OSError):  # A death shows at the worker's next turn.
            pipe.send(None)
        return batch

    def close(self) -> None:
        """End the workers. The iterator then stops."""
        self._stop()
        atexit.unregister(self._stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _views(shelf: Any, like: Batch, rows: int) -> Batch:
    """A batch of `rows` pairs, laid out in a worker's shared memory."""
    views, start = {}, 0
    for name, array in like.items():
        views[name] = np.ndarray((rows, *array.shape[1:]), array.dtype, shelf, start)
        start += views[name].nbytes
    return views


def _kill(workers: list[_Worker]) -> None:
    for worker in workers:
        worker.process.kill()
    for worker in workers:
        worker.process.join()


def _work(share: bytes, first_step: int, stride: int, pipe: Connection, shelf: Any) -> None:
    # Ctrl-C and a scheduler's SIGTERM reach the whole group. The trainer still needs its batches
    # until it has saved.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        make_batch = cloudpickle.loads(share).batch
        for step in itertools.count(first_step, stride):
            batch = make_batch(step)
            if step != first_step:
                pipe.recv()
            for name, view in _views(shelf, batch, len(batch["tokens"])).items():
                view[:] = batch[name]
            pipe.send(None)
    except Exception:
        with contextlib.suppress(OSError):
            pipe.send(traceback.format_exc())


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
