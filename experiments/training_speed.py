"""How fast a config trains on this machine: a CPU, a GPU or the chips of one TPU host.

    python -m experiments.training_speed --config=PRESET [--config.FIELD=VALUE ...]

It takes the training command's flags. First it times each stage's step alone, beside the machine's
rate of matrix multiplication. Then it trains for config.steps (here 300 by default) in a temporary
folder, and reports the pairs a second, the wait for data, and the memory as the run goes.
"""

# Every data worker imports this module, so JAX is imported only when it runs.
from __future__ import annotations

import math
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

if TYPE_CHECKING:
    from ml_collections import ConfigDict

    from snip_jax.model.network import Network
    from snip_jax.training.stages import Stage

DEFAULT_STEPS = 300
TIMED_SECONDS = 3.0


def seconds_a_call(call: Callable[[], Any]) -> float:
    """The median of at least five calls, after one that warms up."""
    import jax

    times: list[float] = []
    while len(times) < 6 or sum(times[1:]) < TIMED_SECONDS:
        began = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def matmul_rate(dtype: str) -> float:
    """The FLOPs a second of large square products of random numbers, on all devices together."""
    import jax

    side = 2048 if jax.default_backend() == "cpu" else 8192
    matrix = jax.numpy.asarray(np.random.default_rng(0).normal(size=(side, side)), dtype)
    product = jax.jit(lambda a, b: a @ b)
    return jax.device_count() * 2 * side**3 / seconds_a_call(lambda: product(matrix, matrix))


def flops_a_pair(network: Network, stage: Stage) -> float:
    """The matrix products of the forward and backward pass, without remat's or the optimiser's."""
    import jax

    from snip_jax.model.network import Network
    from snip_jax.training.objectives import stage_loss

    def loss(trained: dict, params: dict, batch: dict) -> jax.Array:
        return stage_loss(Network(network.config, network.data), stage, params | trained, batch)[0]

    params = network.parameter_shapes()
    trained = {part: params[part] for part in stage.trained}
    program = jax.make_jaxpr(jax.grad(loss))(
        trained, params, network.batch_shapes(stage.batch_size)
    )
    return _matmul_flops(program) / stage.batch_size


def _matmul_flops(program: Any) -> int:
    flops = 0
    for equation in program.eqns:
        if equation.primitive.name == "dot_general":
            (contracted, _), _ = equation.params["dimension_numbers"]
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted)
            flops += 2 * depth * equation.outvars[0].aval.size
        flops += sum(_matmul_flops(v) for v in equation.params.values() if hasattr(v, "eqns"))
    return flops


def time_step(config: ConfigDict, stage: Stage, peak: float) -> None:
    """Print the speed and memory of one stage's step, on a batch that is on the devices already."""
    from snip_jax.data.generator import generate
    from snip_jax.training.mesh import make_mesh, place_batch, place_state
    from snip_jax.training.settings import network_of
    from snip_jax.training.step import make_stepper

    network, mesh = network_of(config), make_mesh(config.parameter_shards)
    stepper = make_stepper(config, mesh, stage)
    state = stepper.begin(place_state(mesh, network.init(0)))
    batch = place_batch(mesh, generate(network.data, (0,), stage.batch_size))
    take_step = stepper.jit(state).lower(state, batch).compile()

    def call() -> Any:
        nonlocal state
        state, metrics = take_step(state, batch)
        return metrics

    pairs, flops = stage.batch_size / seconds_a_call(call), flops_a_pair(network, stage)
    memory = take_step.memory_analysis()
    print(
        f"{stage.name} step, batch {stage.batch_size}: {pairs:,.1f} pairs/s, "
        f"{flops / 1e9:.3g} GFLOP a pair, {pairs * flops / peak:.0%} of the matmul rate; a device "
        f"holds {memory.argument_size_in_bytes / 1e9:.2f} GB of state and batch "
        f"and {memory.temp_size_in_bytes / 1e9:.2f} GB of scratch"
    )


def time_run(config: ConfigDict) -> None:
    """Train for real, and print each stage's speed and the trainer's resident memory."""
    from snip_jax.training.loop import train
    from snip_jax.training.reporting import read_metrics

    memory: dict[int, int] = {}
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(0.25):
            if rows := read_metrics(folder):
                memory[rows[-1]["step"]] = psutil.Process().memory_info().rss

    with tempfile.TemporaryDirectory() as folder:
        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            train(config, folder)
        finally:
            finished.set()
            watcher.join()
        rows = read_metrics(folder)
    for stage in dict.fromkeys(row["stage"] for row in rows):
        own = [row for row in rows if row["stage"] == stage]
        own = own[1:] or own  # the first row holds the workers' start
        seconds = [1 / row["pairs_per_second"] for row in own]
        wait = np.average([row["data_wait"] for row in own], weights=seconds)
        print(f"{stage} run: {1 / np.mean(seconds):,.1f} pairs/s, {wait:.1%} waiting for data")
    steps = sorted(memory)
    shown = [*steps[:: len(steps) // 8 + 1], *steps[-1:]]
    print("MB by step:", ", ".join(f"{s}: {memory[s] / 1e6:,.0f}" for s in dict.fromkeys(shown)))


def main(argv: list[str]) -> None:
    """Measure the config that the flags name."""
    import jax

    from snip_jax.model.compilation import use_compilation_cache
    from snip_jax.training.allocator import keep_scratch_memory
    from snip_jax.training.flags import parse_flags
    from snip_jax.training.settings import check_config
    from snip_jax.training.stages import plan_stages

    config, _ = parse_flags(argv, __doc__)
    if not any(flag.startswith("--config.steps") for flag in argv):
        config.steps = DEFAULT_STEPS
    config.log_every = max(config.steps // 30, 1)
    check_config(config)
    keep_scratch_memory()
    use_compilation_cache()
    peak = matmul_rate(config.compute.dtype)
    devices = f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    print(f"{devices}: {peak / 1e9:,.0f} GFLOP/s of {config.compute.dtype} matrix multiplication")
    for stage in plan_stages(config):
        time_step(config, stage, peak)
    time_run(config)


if __name__ == "__main__":
    try:
        main(sys.argv)
    except ValueError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
