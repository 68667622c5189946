import os
import subprocess
import sys

import pytest

SCRIPT = """
import jax
from snip_jax.model.compilation import use_compilation_cache
use_compilation_cache()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
assert jax.jit(lambda x: 2 * x)(3.0) == 6
"""


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the cache on Linux")
def test_an_entry_that_a_crash_cut_short_is_replaced(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    command = [sys.executable, "-W", "error::UserWarning", "-c", SCRIPT]
    subprocess.run(command, env=environment, check=True)
    (entry,) = tmp_path.rglob("jit__lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:20])
    next(tmp_path.rglob("jit__lambda*-atime")).unlink()
    subprocess.run(command, env=environment, check=True)
    assert entry.stat().st_size > 20
