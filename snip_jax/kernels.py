"""How functions become Numba kernels, and where their machine code is kept."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import binding

_PACKAGE = Path(__file__).parent
# Infinities and NaNs carry meaning, so of the fast-math flags only fused multiply-add is on.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_INNER = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


@functools.cache
def cache_folder(subpackage: Path) -> Path:
    """The folder for the compiled kernels of one subpackage.

    Numba notices a change only in a kernel's own file, and takes no lock. So the folder is named
    for every source that a kernel may read, and for the processor and compiler that built it.
    """
    build = (binding.get_host_cpu_features().flatten(), numba.__version__, sys.version, _PACKAGE)
    digest = hashlib.sha256(repr(build).encode())
    sources = {Path(__file__), *_PACKAGE.glob("formula/*.py"), *subpackage.glob("*.py")}
    for source in sorted(sources):
        digest.update(source.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("snip-jax", appauthor=False)
    return Path(root, "kernels", digest.hexdigest()[:16])


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    if numba.config.DISABLE_JIT:
        return function
    users_folder = numba.config.CACHE_DIR
    folder = cache_folder(Path(inspect.getfile(function)).parent)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        numba.config.CACHE_DIR = str(folder)
        compiled.enable_caching()
    except (OSError, RuntimeError):
        pass  # Nowhere to write: each process compiles for itself.
    finally:
        numba.config.CACHE_DIR = users_folder
    return compiled


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It counts no references, so cannot allocate."""
    return numba.njit(**_INNER)(function)


def scalar[F: Callable[..., Any]](function: F) -> F:
    """An `inner` function that is always inlined, so that the loop around it vectorises."""
    return numba.njit(forceinline=True, **_INNER)(function)


def reduction[F: Callable[..., Any]](function: F) -> F:
    """An `inner` function whose sums may be reordered, so that they vectorise."""
    return numba.njit(**_INNER | {"fastmath": {"contract", "reassoc", "nsz"}})(function)
