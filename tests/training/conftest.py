import os
import subprocess
import sys

import pytest

from snip_jax.training.loop import train
from snip_jax.training.presets import get_config

# Ten steps of the joint stage, which has both losses: one small program to compile.
SHORT = {
    "steps": 10,
    "contrastive.steps": 0,
    "decoder.steps": 0,
    "batch_size": 16,
    "checkpoint_every": 4,
    "validation_batches": 0,
    "loader": "pool",
    "workers": 0,
    "optimizer.schedule": "rsqrt",
}


@pytest.fixture(scope="session")
def short_config():
    """Makes the config of a short run, with changes such as `**{"model.width": 8}`."""

    def make(**changes):
        config = get_config("smoke")
        config.update_from_flattened_dict(SHORT | changes)
        return config

    return make


@pytest.fixture(scope="session")
def short_run(short_config, tmp_path_factory):
    """The folder of a finished, unbroken short run."""
    folder = tmp_path_factory.mktemp("short")
    train(short_config(), folder)
    return folder


@pytest.fixture
def start():
    """Starts a short run from the command line, in a process group of its own."""
    started = []

    def start(workdir, *, launcher=("-m", "snip_jax.train"), devices=1, **changes):
        flags = [f"--config.{name}={value}" for name, value in (SHORT | changes).items()]
        process = subprocess.Popen(
            [sys.executable, *launcher, "--config=smoke", f"--workdir={workdir}", *flags],
            env=os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)},
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()
