"""Keeping compiled networks on disk, so that only the first run on a machine compiles them."""

from __future__ import annotations

import hashlib
import os
import platform
from contextlib import suppress
from pathlib import Path

import jax
import llvmlite.binding
import platformdirs

MAX_BYTES = 2**28  # with a limit, JAX also locks the folder while it reads and writes


def cache_folder() -> Path:
    """A folder for each kind of processor: machines that share a home cannot share machine code."""
    features = llvmlite.binding.get_host_cpu_features().flatten()
    processor = f"{platform.machine()}-{hashlib.sha256(features.encode()).hexdigest()[:12]}"
    return platformdirs.user_cache_path("snip-jax") / "jax" / processor


def use_compilation_cache() -> None:
    """Turn on JAX's persistent cache, unless the user has set it up or it cannot be written."""
    if jax.config.jax_compilation_cache_dir is not None:
        return
    folder = cache_folder()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            return
        _drop_torn_entries(folder)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _drop_torn_entries(folder: Path) -> None:
    """JAX never replaces an entry that a crash cut short. It writes a time stamp after each."""
    for entry in folder.glob("*-cache"):
        if not entry.with_name(entry.name.removesuffix("-cache") + "-atime").exists():
            entry.unlink(missing_ok=True)
