import shutil
import socket

import pytest

from snip_jax.training.reporting import read_metrics

# The CPU's collectives would listen on whatever address the machine's name has.
ON_LOOPBACK = """
import functools, runpy
from jax._src.lib import _jax
gloo = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
_jax.make_gloo_tcp_collectives = gloo
runpy.run_module("snip_jax.train", run_name="__main__")
"""


def assert_same_losses(processes, folder, reference):
    for process in processes:
        _, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
    actual, expected = ([row["loss"] for row in read_metrics(f)] for f in (folder, reference))
    assert len(actual) == 10
    assert actual == pytest.approx(expected, abs=1e-3)


def test_eight_devices_agree_with_one(start, short_run, tmp_path):
    assert_same_losses([start(tmp_path, devices=8)], tmp_path, short_run)


def test_a_run_resumes_with_sharded_parameters(start, short_run, tmp_path):
    shutil.copytree(short_run, tmp_path, dirs_exist_ok=True)
    for step in ("8", "10"):
        shutil.rmtree(tmp_path / "checkpoints" / step)
    process = start(tmp_path, devices=8, parameter_shards=4)
    assert_same_losses([process], tmp_path, short_run)
    assert "parameter" in next(tmp_path.glob("checkpoints/10/state/_sharding")).read_text()


def test_two_hosts_agree_with_one(start, short_run, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        coordinator = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = {"hosts.coordinator": coordinator, "hosts.count": 2, "parameter_shards": 2}
    processes = [
        start(tmp_path, launcher=("-c", ON_LOOPBACK), **flags, **{"hosts.index": index})
        for index in range(2)
    ]
    assert_same_losses(processes, tmp_path, short_run)
