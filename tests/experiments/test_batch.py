"""The runner, its result files and Slurm, with runs that cost nothing."""

import json
import os
import pickle
import signal
import sys
from dataclasses import dataclass

import pytest

from experiments.batch import command, results, slurm
from experiments.batch.fitting import binary_size
from experiments.batch.runner import Batch
from experiments.benchmark.expressions import read, size

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the batch binds cores")


@dataclass(frozen=True)
class Run:
    index: int

    @property
    def file(self):
        return f"test/{self.index}.json"


class Solver:
    def __init__(self, done, broken=None):
        self.done, self.broken = done, broken or {}

    def solve(self, run):
        self.done.append(run.index)
        if run.index in self.broken:
            raise self.broken[run.index]
        return {"r2": 1.0, "size": 1, "cores": sorted(os.sched_getaffinity(0))}

    def stop(self):
        pass


RUNS = [Run(index) for index in range(7)]


def execute(folder, done, *flags, runs=RUNS):
    arguments = command.make_parser("", "test").parse_args(["--out", str(folder), *flags])
    return command.execute(arguments, runs, lambda: Solver(done), 10)


def test_a_failure_is_recorded_costs_no_other_run_and_is_repeated_only_on_request(tmp_path):
    done = []
    Batch(tmp_path, lambda: Solver(done, {2: OSError("no table")})).work(RUNS)
    runs = results.finished(tmp_path)
    assert list(runs["failure"]) == ["", "", "OSError: no table", "", "", "", ""]
    assert runs["r2"][2] == -float("inf")
    execute(tmp_path, done)
    assert done == list(range(7))
    execute(tmp_path, done, "--retry")
    assert done[7:] == [2] and not results.finished(tmp_path)["failure"].any()


def test_an_interrupted_run_is_not_recorded(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        Batch(tmp_path, lambda: Solver([], {2: KeyboardInterrupt()})).work(RUNS)
    assert list(results.finished(tmp_path)["index"]) == [0, 1]


@pytest.mark.parametrize("first", [0, 1])
def test_shards_part_the_runs_whether_counted_from_0_or_1(tmp_path, first):
    done = []
    for shard in range(first, first + 3):
        execute(tmp_path / str(shard), done, "--shard", f"{shard}/3")
    assert sorted(done) == list(range(7))


def test_processes_do_each_run_once_on_one_core_each(tmp_path):
    done, before = [], os.sched_getaffinity(0)
    Batch(tmp_path, lambda: Solver(done)).work(RUNS, processes=3)
    assert sorted(done) == list(range(7)) and os.sched_getaffinity(0) == before
    assert set(results.finished(tmp_path)["cores"].map(len)) == {1}


def test_a_write_that_dies_leaves_the_old_result_whole(tmp_path, monkeypatch):
    path = tmp_path / "test/0.json"
    results.save(path, {"r2": 0.5})
    monkeypatch.setattr(os, "fsync", lambda _: sys.exit())
    with pytest.raises(SystemExit):
        results.save(path, {"r2": 1.0})
    assert list(results.finished(tmp_path)["r2"]) == [0.5]


@pytest.mark.parametrize("text", ["{", "[]", '{"version": 0}'])
def test_a_foreign_file_is_named(tmp_path, text):
    results.write_atomically(tmp_path / "test/odd.json", text.encode())
    with pytest.raises(ValueError, match="odd.json is no result"):
        results.finished(tmp_path)


def test_binary_size_counts_each_sign_of_a_sum_or_product():
    expression = read("2*x*y + x + sin(y)", ["x", "y"])
    assert (size(expression), binary_size(expression)) == (8, 10)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """An sbatch that keeps the scripts it is given, and numbers them from 1."""
    queue, programs = tmp_path / "queue", tmp_path / "bin"
    queue.mkdir()
    programs.mkdir()
    for name in ("sbatch", "srun"):
        (programs / name).write_text(
            f'#!/bin/sh\nid=$(($(ls {queue} | wc -l) + 1))\ncp "$1" {queue}/$id\n'
            'echo "Submitted batch job $id"\n'
        )
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    return queue


def test_slurm_gets_the_unfinished_runs_in_arrays_of_at_most_1000(tmp_path, cluster, monkeypatch):
    out, runs = tmp_path / "out", [Run(index) for index in range(2005)]
    results.save(out / runs[0].file, {"failure": ""})
    flags = "--runs-per-task", "2", "--slurm", "partition=short"
    assert not execute(out, [], *flags, runs=runs)
    first, second = (script.read_text() for script in sorted(cluster.iterdir()))
    assert "--array=0-999%" in first and "--array=0-1%" in second
    assert "--partition=short" in first and "--cpus-per-task=1" in first

    tasks = [pickle.loads(path.read_bytes()) for path in out.glob("slurm/*/*_submitted.pkl")]
    assert sorted(run.index for task in tasks for run in task.args[1]) == list(range(1, 2005))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    tasks[0].result()
    for run in tasks[0].args[1]:
        assert json.loads((out / run.file).read_text())["r2"] == 1


def test_slurms_absence_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ValueError, match="--processes"):
        slurm.submit(Batch(tmp_path, lambda: Solver([])), RUNS, 10, 1, {})
