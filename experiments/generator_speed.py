"""Finished training pairs a second, in this process and from worker pools.

python -m experiments.generator_speed [--workers 1 --workers 2] [--seconds 5]
"""

import itertools
import time
from collections.abc import Callable
from typing import Annotated

import typer

from snip_jax.data.config import DataConfig
from snip_jax.data.pool import Pool

BATCH = 256
CONFIGS = {
    "paper": DataConfig("paper", 10, 200, 200, "tokens", "digits", scale_target=True),
    "natural": DataConfig(),
}


def pairs_per_second(
    config: DataConfig, workers: int, seconds: float, clock: Callable[[], float]
) -> float:
    """The rate of a pool once all of its workers have started."""
    with Pool(config, 0, 0, 0, BATCH, workers=workers) as pool:
        for _ in range(3 * workers + 1):
            next(pool)
        start = clock()
        for batches in itertools.count(1):
            next(pool)
            if clock() - start > seconds and batches % max(workers, 1) == 0:
                break
        return batches * BATCH / (clock() - start)


def main(
    workers: Annotated[list[int] | None, typer.Option(help="Pool sizes to time.")] = None,
    seconds: Annotated[float, typer.Option(help="The length of each timing.")] = 5.0,
) -> None:
    """Print the rate per core-second, and that of each pool by the wall clock."""
    for name, config in CONFIGS.items():
        rate = pairs_per_second(config, 0, seconds, time.process_time)
        print(f"{name}: {rate:,.0f} pairs a core-second")
        for count in workers or ():
            rate = pairs_per_second(config, count, seconds, time.perf_counter)
            print(f"{name}: {rate:,.0f} pairs a second from {count} worker(s)")


if __name__ == "__main__":
    typer.run(main)
