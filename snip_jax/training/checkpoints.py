"""Asynchronous Orbax checkpoints of the training state."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from orbax.checkpoint import v1 as ocp

from snip_jax.training.errors import TrainingError, first_line
from snip_jax.training.step import State

_log = logging.getLogger(__name__)


def saved_steps(folder: Path) -> list[int]:
    """The steps of the finished checkpoints in a folder, oldest first."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


class Checkpoints:
    """The newest few states of a run. A save counts only once all of it is on disk."""

    def __init__(self, folder: Path, kept: int) -> None:
        self._folder, self._saving = folder, None
        if jax.process_index() == 0:  # Colab's Orbax cannot be asked to clear what a kill left
            for unfinished in folder.glob("*.orbax-checkpoint-tmp*"):
                shutil.rmtree(unfinished)
        self._checkpointer = ocp.training.Checkpointer(
            folder,
            preservation_policy=ocp.training.preservation_policies.LatestN(kept),
        )

    def restore(self, abstract_state: Callable[[int], State]) -> tuple[int, State]:
        """The newest state that can be read, laid out as `abstract_state(step)` says."""
        for step in reversed(saved_steps(self._folder)):
            target = {"state": abstract_state(step)._asdict()}
            try:
                state = self._checkpointer.load_checkpointables(step, target)["state"]
            except Exception as error:  # Orbax and TensorStore raise many kinds
                _log.warning("Checkpoint %d cannot be read: %s", step, first_line(error))
            else:
                return step, State(**state)
        raise ValueError(
            f"No checkpoint in {self._folder} can be read. Restore the folder, or choose another "
            "--workdir, with --config.init_from to start from this run's weights."
        )

    def save(self, step: int, state: State) -> None:
        """Start saving. The state may be consumed as soon as this returns."""
        self.wait()
        self._saving = self._guard(
            lambda: self._checkpointer.save_checkpointables_async(
                step, {"state": state._asdict()}, force=True, overwrite=True
            )
        )

    def wait(self) -> None:
        """Finish the save in progress, if there is one."""
        saving, self._saving = self._saving, None
        if saving is not None:
            self._guard(saving.result)

    def check(self) -> None:
        """Raise now if the last save has failed, and not only at the next."""
        if not self._checkpointer.is_saving_in_progress():
            self.wait()

    def close(self) -> None:
        """Finish saving and release the threads."""
        try:
            self.wait()
        finally:
            self._guard(self._checkpointer.close)

    def _guard(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:  # TensorStore reports a full disk as a ValueError
            raise TrainingError(
                f"Cannot write a checkpoint in {self._folder}: {first_line(error)}. "
                "Check that the disk has room."
            ) from error
