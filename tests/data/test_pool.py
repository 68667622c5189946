import itertools
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from snip_jax.data.config import DataConfig
from snip_jax.data.pool import Pool, WorkerError

CONFIG = DataConfig()


def take(count, config=CONFIG, seed=0, stage=0, first_step=0, **options):
    with Pool(config, seed, stage, first_step, 8, **options) as pool:
        return np.array([batch["points"] for batch in itertools.islice(pool, count)])


def test_the_stream_is_the_same_for_any_workers_hosts_and_start():
    whole = take(5)
    np.testing.assert_array_equal(take(4, first_step=1, workers=2), whole[1:])
    np.testing.assert_array_equal(np.hstack([take(5, host=h, hosts=2) for h in (0, 1)]), whole)
    assert not multiprocessing.active_children()


def test_no_pair_comes_twice():
    pairs = np.concatenate([*take(3), *take(3, seed=1), *take(3, stage=1)])
    assert len(np.unique(pairs, axis=0)) == len(pairs) == 72


def test_a_prior_that_cannot_be_imported_reaches_the_workers_and_so_does_its_error():
    def prior(rng, _, rows):
        if multiprocessing.parent_process() and next(calls) == 8:
            raise KeyError("my mistake")
        return "x0**2", rng.random((rows, 1))

    calls = iter(range(100))
    with Pool(DataConfig(prior), 0, 0, 0, 8, workers=1) as pool:
        np.testing.assert_array_equal(next(pool)["points"], take(1, DataConfig(prior))[0])
        with pytest.raises(WorkerError, match="my mistake"):
            next(pool)


def test_a_dead_worker_raises():
    def prior(rng, _, rows):
        if multiprocessing.parent_process():
            os._exit(7)
        return "x0", rng.random((rows, 1))

    with pytest.raises(WorkerError, match="exit code 7"):
        take(1, DataConfig(prior), workers=1)


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_workers_end_with_their_parent(ending):
    script = f"""
import multiprocessing, os, time
from snip_jax.data.pool import DataConfig, Pool
def prior(rng, _, rows):
    if multiprocessing.parent_process() and next(calls) == 4:
        time.sleep(200)
    return "x0", rng.random((rows, 1))
calls = iter(range(9))
pool = Pool(DataConfig(prior), 0, 0, 0, 4, workers=1)
print(len(next(pool)["tokens"]), flush=True)
{ending}
"""
    # The worker shares the parent's output, which stays open for as long as either lives.
    root = Path(__file__).parents[2]
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=root, capture_output=True, timeout=150
    )
    assert done.stdout.split() == [b"4"], done.stderr


def test_hosts_need_whole_blocks():
    with pytest.raises(ValueError, match="multiple of 12"):
        Pool(CONFIG, 0, 0, 0, 16, hosts=3)


def test_data_needs_no_jax():
    script = "import sys, snip_jax.data.pool; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=True)
