import os
import subprocess
import sys

import numba
import pytest

from snip_jax.kernels import cache_folder

MODULE = """
from snip_jax.kernels import kernel, shared

@shared(1.0)
def double(x):
    return 2 * x

@kernel
def quadruple(x):
    return double(double(x))

print(quadruple(1.5), len(quadruple.stats.cache_hits))
"""

BESIDE_OTHER_CODE = """
import numba
import numpy as np
from snip_jax.data.config import DataConfig
from snip_jax.data.features import encode_table
from snip_jax.data.regression import factorise

encode_table(np.arange(9.0)[:, None], np.arange(9.0), DataConfig())
lower = np.zeros((1, 1))
numba.njit(lambda *arrays: factorise(*arrays))(np.full((1, 4), 3.0), np.zeros(1), lower)
print(lower[0, 0])
"""


@pytest.fixture
def run(tmp_path):
    def run(cache, module=MODULE):
        if not (tmp_path / "example.py").exists():  # Numba's cache goes by the file's time
            (tmp_path / "example.py").write_text(module)
        paths = os.pathsep.join([str(tmp_path), *sys.path])
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": paths}
        command = [sys.executable, "-c", "import example"]
        return subprocess.check_output(command, env=environment, text=True).split()

    return run


def test_a_cached_caller_finds_its_shared_kernel(run, tmp_path):
    assert run(tmp_path / "cache") == ["6.0", "0"]
    assert run(tmp_path / "cache") == ["6.0", "1"]
    for stale in (tmp_path / "cache").rglob("*.double-*"):
        stale.unlink()
    assert run(tmp_path / "cache") == ["6.0", "1"]


def test_other_numba_code_never_gets_a_kernels_own_copy_of_a_function(run, tmp_path):
    assert run(tmp_path / "cache", BESIDE_OTHER_CODE) == ["3.0"]


def test_kernels_run_with_nowhere_to_write(run, tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file" / "cache") == ["6.0", "0"]


def test_any_changed_source_moves_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    folders = set()
    for text in ("A = 1", "A = 2"):
        (tmp_path / "constants.py").write_text(text)
        folders.add(cache_folder.__wrapped__(tmp_path))
    assert len(folders) == 2
