"""Runs that are cut off, in real processes."""

import os
import signal
import sys
import time

import pytest

from snip_jax.model.weights import read_weights
from snip_jax.training.checkpoints import saved_steps
from snip_jax.training.loop import train
from snip_jax.training.reporting import read_metrics

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals and limits")

FATAL_PRIOR = """
import itertools, multiprocessing, os
from snip_jax.data.natural_prior import natural_prior
draws = itertools.count()
def prior(*arguments):
    if multiprocessing.parent_process() and next(draws) == 300:
        os.kill(os.getpid(), 9)
    return natural_prior(*arguments)
"""
# After step 4 is saved, files can grow to the size of the weights but not of a checkpoint.
SHRINKING_DISK = """
import os, resource, runpy
from snip_jax.training.checkpoints import Checkpoints
save = Checkpoints.save
def save_then_fill_the_disk(self, step, state):
    save(self, step, state)
    if step == 4:
        self.wait()
        size = os.path.getsize(self._folder.parent / "weights.safetensors") + 1000
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
Checkpoints.save = save_then_fill_the_disk
runpy.run_module("snip_jax.train", run_name="__main__")
"""


def wait_for_step(process, folder, step):
    while len(read_metrics(folder)) < step:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def test_a_killed_run_ends_like_an_unbroken_one(start, short_config, tmp_path):
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    process = start(broken, steps=10_000, workers=1)
    wait_for_step(process, broken, 2)
    os.killpg(process.pid, signal.SIGTERM)
    _, errors = process.communicate(timeout=120)
    stopped = read_metrics(broken)[-1]["step"]
    assert process.returncode == 128 + signal.SIGTERM and f"Stopped at step {stopped}" in errors
    assert saved_steps(broken / "checkpoints")[-1] == stopped

    process = start(broken, steps=10_000, checkpoint_every=1)  # so the kill lands in a save
    wait_for_step(process, broken, stopped + 3)
    process.kill()
    process.wait()

    config = short_config(steps=len(read_metrics(broken)) + 3, checkpoint_every=100)
    train(config, broken)
    train(config, unbroken)
    first, second = ([(r["step"], r["loss"]) for r in read_metrics(f)] for f in (broken, unbroken))
    assert first == second
    assert not list(broken.glob("checkpoints/*tmp*"))


def test_a_dead_worker_ends_the_run(start, tmp_path):
    pytest.importorskip("tensorflow")
    (tmp_path / "fatal.py").write_text(FATAL_PRIOR)
    prior = {"data.prior": f"{tmp_path / 'fatal.py'}:prior"}
    process = start(tmp_path / "run", steps=100, workers=1, loader="tf.data", **prior)
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 1 and "worker died" in errors and "Traceback" not in errors
    assert saved_steps(tmp_path / "run/checkpoints")[-1] == read_weights(tmp_path / "run").step


def test_a_full_disk_ends_the_run(start, short_config, short_run, tmp_path):
    process = start(tmp_path, launcher=("-c", SHRINKING_DISK))
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 1 and "disk has room" in errors and "Traceback" not in errors
    assert saved_steps(tmp_path / "checkpoints") == [4]
    train(short_config(), tmp_path)
    assert read_metrics(tmp_path)[-1]["loss"] == read_metrics(short_run)[-1]["loss"]
