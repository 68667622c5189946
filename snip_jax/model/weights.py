"""Weight files: safetensors in half precision, with a version, the configs and a checksum."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from snip_jax.data.config import DataConfig
from snip_jax.data.features import FEATURE_VERSION
from snip_jax.model.config import ModelConfig

FORMAT_VERSION = 1
DEFAULT_NAME = "small"
SHIPPED = Path(__file__).parents[1] / "weights"
FILE_NAME = "weights.safetensors"  # inside a training folder


@dataclass(frozen=True, eq=False)
class Weights:
    """Parameters by their path, such as "decoder/head/kernel", and what they mean."""

    model: ModelConfig
    data: DataConfig
    arrays: Mapping[str, np.ndarray]
    step: int = 0


def describe_data(data: DataConfig) -> dict[str, Any]:
    """The fields of a data config as JSON can hold them: a function becomes its name."""
    fields = {field.name: getattr(data, field.name) for field in dataclasses.fields(data)}
    if callable(data.prior):
        fields["prior"] = getattr(data.prior, "__name__", type(data.prior).__name__)
    return fields


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a crash or a full disk leaves the old one."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_weights(path: str | os.PathLike[str], weights: Weights) -> None:
    """Store weights in a file that `read_weights` and `snip_jax.load` read."""
    for name, array in weights.arrays.items():
        if not np.all(np.abs(array) <= np.finfo(np.float16).max):
            raise ValueError(f"The weights {name} are NaN or too large: training has diverged.")
    arrays = {name: np.array(x, np.float16, order="C") for name, x in weights.arrays.items()}
    header = json.dumps(
        {
            "version": FORMAT_VERSION,
            "feature_version": FEATURE_VERSION,
            "model": dataclasses.asdict(weights.model),
            "data": describe_data(weights.data),
            "vocabulary": weights.data.vocabulary.tokens,
            "step": weights.step,
        }
    )
    metadata = {"snip_jax": header, "sha256": _checksum(header, arrays)}
    write_whole(Path(path), safetensors.numpy.save(arrays, metadata))


def read_weights(name_or_path: str | os.PathLike[str] | None = None) -> Weights:
    """Read and verify shipped weights by name, a weight file, or a training folder's."""
    path = _locate(DEFAULT_NAME if name_or_path is None else name_or_path)
    return _read_once(path) if path.parent == SHIPPED else _read(path)


def _read(path: Path) -> Weights:
    cure = "Copy it again, or reinstall snip-jax if it came with the package."
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            ours = "snip_jax" in metadata
            arrays = {name: file.get_tensor(name) for name in file.keys()} if ours else {}
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is no weight file ({error}). {cure}") from None
    if not ours:
        raise ValueError(f"{path} holds no snip-jax model. Name a file that its training wrote.")
    if metadata.get("sha256") != _checksum(metadata["snip_jax"], arrays):
        raise ValueError(f"{path} is damaged: its checksum does not match. {cure}")

    header = json.loads(metadata["snip_jax"])
    outdated = "Use the version of snip-jax that wrote it, or train again."
    for field, current in (("version", FORMAT_VERSION), ("feature_version", FEATURE_VERSION)):
        if header[field] != current:
            raise ValueError(f"{path} has {field} {header[field]}, not {current}. {outdated}")
    data = DataConfig(**header["data"])
    if tuple(header["vocabulary"]) != data.vocabulary.tokens:
        raise ValueError(f"{path} was trained with other tokens. {outdated}")
    return Weights(ModelConfig(**header["model"]), data, arrays, header["step"])


# Verifying takes as long as finding an easy law, and the package's own files do not change.
_read_once = functools.cache(_read)


def _locate(name_or_path: str | os.PathLike[str]) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}
    if isinstance(name_or_path, str) and name_or_path in shipped:
        return shipped[name_or_path]
    path = Path(name_or_path).expanduser()
    if path.is_dir():
        path /= FILE_NAME
    if not path.is_file():
        raise ValueError(
            f"There are no weights at {path}. Name a training folder, a .safetensors file, "
            f"or shipped weights ({', '.join(shipped) or 'none are installed'})."
        )
    return path


def _checksum(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
