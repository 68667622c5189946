"""A batch as Slurm job arrays, through submitit."""

import math
import shlex
import signal
from collections.abc import Sequence
from itertools import batched

from experiments.batch.runner import Batch, Run
from experiments.benchmark.worker import ROOT, WARM_UP_PATIENCE, patience

# Slurm's default MaxArraySize allows 1,001.
MAX_ARRAY = 1000
MEMORY = "4G"
# For reading a table and judging a formula.
SECONDS_BESIDE_A_FIT = 60


def submit(
    batch: Batch, runs: Sequence[Run], seconds: float, runs_per_task: int, options: dict[str, str]
) -> list[str]:
    """Queue runs of `seconds` each, and return the arrays' ids. `options` are sbatch's."""
    import submitit

    try:
        executor = submitit.SlurmExecutor(batch.folder / "slurm" / "%j")
    except RuntimeError:
        raise ValueError("Slurm's srun is not on the PATH: use --processes, or --shard.") from None
    longest = WARM_UP_PATIENCE + runs_per_task * (patience(seconds) + SECONDS_BESIDE_A_FIT)
    executor.update_parameters(
        job_name="snip",
        time=math.ceil(longest / 60),
        cpus_per_task=1,
        mem=MEMORY,
        array_parallelism=MAX_ARRAY,
        setup=[f"export PYTHONPATH={shlex.quote(str(ROOT))}"],
        additional_parameters=options,
    )
    arrays = []
    for tasks in batched(batched(runs, runs_per_task), MAX_ARRAY):
        try:
            jobs = executor.map_array(_task, [batch] * len(tasks), tasks, range(len(tasks)))
        except submitit.core.utils.FailedJobError as error:
            raise ValueError(f"sbatch refused, after queueing {arrays}: {error}") from None
        arrays.append(jobs[0].job_id.partition("_")[0])
    return arrays


def _task(batch: Batch, runs: Sequence[Run], place: int) -> None:
    # submitit outlives a SIGTERM, and would then record the cancelled run as a crash.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    batch.work(runs, place=place)
