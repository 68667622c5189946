"""Checking a config, alone and against the one that a training folder was started with."""

import hashlib
import json
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import filelock
import jax
from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict

from snip_jax.data.config import DataConfig
from snip_jax.data.features import FEATURE_VERSION
from snip_jax.model.config import ComputeConfig, ModelConfig
from snip_jax.model.network import Network
from snip_jax.model.weights import FILE_NAME, describe_data, write_whole

FOLDER_VERSION = 1  # of config.json and the checkpoints beside it

# These say where a run ends and how it is computed and watched, so they may change on resuming.
FREE_FIELDS = (
    *("steps", "compute", "parameter_shards", "hosts", "loader", "workers", "log_every"),
    *("validate_every", "validation_batches", "checkpoint_every", "checkpoints_kept"),
)
_CHOICES = {
    "loader": ("tf.data", "pool"),
    "optimizer.name": ("adam", "muon"),
    "optimizer.schedule": ("rsqrt", "linear"),
}
_AT_LEAST_ONE = (
    *("steps", "batch_size", "parameter_shards", "hosts.count", "log_every"),
    *("validate_every", "checkpoint_every", "checkpoints_kept"),
)
_SHARES = ("optimizer.cooldown", "joint.symbolic_share", "joint.hinted_share", "data.near_misses")


def check_config(config: ConfigDict) -> None:
    """Raise ValueError on a value that cannot be meant."""
    for name, value in flatten_dict(config.to_dict(), sep=".").items():
        if name in _CHOICES and value not in _CHOICES[name]:
            raise ValueError(f"config.{name} is {value!r}: use {' or '.join(_CHOICES[name])}.")
        if isinstance(value, int | float):
            least = 1 if name in _AT_LEAST_ONE else -1 if name == "workers" else 0
            most = 1 if name in _SHARES else math.inf
            if not (least <= value <= most and math.isfinite(value)):
                limits = f"{least} or more" if most == math.inf else f"{least} to {most}"
                raise ValueError(f"config.{name} is {value}: use {limits}.")


def network_of(config: ConfigDict) -> Network:
    """The networks that a config describes."""
    model, compute = ModelConfig(**config.model), ComputeConfig(**config.compute)
    return Network(model, DataConfig(**config.data), compute)


@contextmanager
def claim_folder(workdir: Path, config: ConfigDict, saved_steps: list[int]) -> Iterator[None]:
    """Hold a folder and record the config, unless it would spoil what the folder has."""
    path = workdir / "config.json"
    record = config.to_dict() | {"data": describe_data(network_of(config).data)}
    record |= {"version": FOLDER_VERSION, "feature_version": FEATURE_VERSION}
    cure = "choose another --workdir (with --config.init_from to start from these weights)"
    if saved_steps:
        if differences := _differences(_read(path), record):
            raise ValueError(
                f"{workdir} holds a run with another config:\n  " + "\n  ".join(differences) + "\n"
                f"Nothing was changed. Use the folder's values to resume, or {cure}."
            )
        if saved_steps[-1] > config.steps:
            raise ValueError(
                f"{workdir} is at step {saved_steps[-1]} already, past config.steps="
                f"{config.steps}. Raise that, or {cure}."
            )
    elif workdir.exists() and not _is_unused(workdir, record):
        raise ValueError(f"{workdir} holds other files, and no checkpoint to resume from: {cure}.")
    with _lock(workdir) if jax.process_index() == 0 else nullcontext():
        if jax.process_index() == 0:
            workdir.mkdir(parents=True, exist_ok=True)
            write_whole(path, json.dumps(record, indent=2).encode())
        yield


def _is_unused(workdir: Path, record: dict[str, Any]) -> bool:
    """Whether starting afresh loses nothing. A run may have died before its first checkpoint."""
    if not workdir.is_dir():
        return False
    if not (workdir / "config.json").exists():
        return not any((workdir / name).exists() for name in (FILE_NAME, "metrics.jsonl"))
    stored = _read(workdir / "config.json")
    if "feature_version" not in stored:
        return False
    return not (workdir / FILE_NAME).exists() or not _differences(stored, record)


@contextmanager
def _lock(workdir: Path) -> Iterator[None]:
    # The lock lies on the local disk, as Drive and cluster file systems may have no locks.
    name = f"snip-jax-{hashlib.sha256(bytes(workdir)).hexdigest()[:16]}.lock"
    try:
        held = filelock.FileLock(Path(tempfile.gettempdir()) / name).acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(
            f"Another run is training in {workdir}. Stop it, or choose another --workdir."
        ) from None
    with held:
        yield


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Cannot read {path} ({error}). Restore it, or choose another --workdir."
        ) from None


def _differences(stored: dict[str, Any], given: dict[str, Any]) -> list[str]:
    old, new = flatten_dict(stored, sep="."), flatten_dict(given, sep=".")
    return [
        f"{name}: {old.get(name)!r} in the folder, {new.get(name)!r} now"
        for name in sorted(old.keys() | new.keys())
        if name.partition(".")[0] not in FREE_FIELDS and old.get(name) != new.get(name)
    ]
