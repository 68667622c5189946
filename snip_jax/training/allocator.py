"""Keeping a CPU step's scratch memory from one step to the next."""

import ctypes
import platform

import jax

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def keep_scratch_memory() -> None:
    """Speed up training on a Linux CPU. It holds for the whole process, so call it at the start.

    XLA allocates a step's scratch space afresh each time. glibc hands blocks that large back to
    the system, which must then clear and map every page again: a third of a small model's step.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # only the main heap keeps them
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
