"""The one training loop, for the contrastive stage and both decoder stages."""

from __future__ import annotations

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import jax
from jax.sharding import Mesh
from ml_collections import ConfigDict

from snip_jax.data.generator import Batch
from snip_jax.data.pool import BLOCK_PAIRS, WorkerError
from snip_jax.model.compilation import use_compilation_cache
from snip_jax.model.network import Network
from snip_jax.model.weights import FILE_NAME
from snip_jax.training import mesh as meshes
from snip_jax.training.checkpoints import Checkpoints, saved_steps
from snip_jax.training.errors import TrainingError, first_line
from snip_jax.training.export import ENCODERS_NAME, export_weights, first_params
from snip_jax.training.objectives import Arrays
from snip_jax.training.optimizers import learning_rate
from snip_jax.training.reporting import Reporter, open_reporter
from snip_jax.training.settings import check_config, claim_folder, network_of
from snip_jax.training.signals import deferred_signals
from snip_jax.training.stages import Stage, plan_stages
from snip_jax.training.step import State, make_stepper
from snip_jax.training.stream import check_stream, open_stream
from snip_jax.training.validation import Validation

_log = logging.getLogger(__name__)
_NO_DATA = 1000  # above every signal's number


class Outcome(NamedTuple):
    """The step that a run has reached and saved, and the signal that stopped it early, or 0."""

    step: int
    signal: int


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> Outcome:
    """Train into `workdir`, going on from its newest checkpoint if it has one.

    Raises:
        ValueError: The config is unsound, or contradicts the folder's.
        TrainingError: A worker died, the disk is full or the loss is not finite.
    """
    check_config(config)
    network, stages = network_of(config), plan_stages(config)
    check_stream(config, network)
    meshes.join_hosts(config.hosts)
    mesh = meshes.make_mesh(config.parameter_shards)
    _check_devices(config, network, mesh)
    if not stages[-1].decodes and not config.init_from:
        _log.warning("config.steps ends the run in the contrastive stage: no decoder is trained.")
    use_compilation_cache()
    workdir = Path(workdir).expanduser().resolve()
    try:
        with ExitStack() as stack:
            run = _Run.open(config, network, mesh, workdir, stack)
            for stage in stages:
                if run.step < stage.stop and (signal := run.train_stage(stage)):
                    return Outcome(run.step, signal)
            return Outcome(run.step, 0)
    except OSError as error:
        raise TrainingError(
            f"Cannot write to {workdir}: {error}. Check that the disk has room."
        ) from error
    except jax.errors.JaxRuntimeError as error:
        cure = "If memory ran out, set config.compute.remat or lower config.batch_size."
        raise TrainingError(f"A device or a host failed: {first_line(error)}. {cure}") from error


def _check_devices(config: ConfigDict, network: Network, mesh: Mesh) -> None:
    hosts = jax.process_count()
    unit = math.lcm(mesh.size, BLOCK_PAIRS * hosts)
    for name in ("batch_size", "decoder_batch_size"):
        if config[name] % unit:
            raise ValueError(
                f"config.{name} is {config[name]}: use a multiple of {unit}, so that it divides "
                f"among {mesh.size} device(s) on {hosts} host(s)."
            )
    even = not any(n % 2 for n in (config.data.points, config.data.max_tokens, config.model.memory))
    if network.compute.fused_attention and not (even and jax.default_backend() == "gpu"):
        raise ValueError(
            "config.compute.fused_attention needs an NVIDIA GPU, and even data.points, "
            "data.max_tokens and model.memory. Turn it off otherwise."
        )


@dataclass
class _Pace:
    """The time since the last logged step, and how much of it the devices waited for data."""

    step: int
    began: float = field(default_factory=time.perf_counter)
    waited: float = 0.0

    def measure(self, step: int, batch_size: int) -> dict[str, float]:
        seconds = time.perf_counter() - self.began
        pairs = (step - self.step) * batch_size
        return {"pairs_per_second": pairs / seconds, "data_wait": self.waited / seconds}


@dataclass
class _Run:
    """An open training folder, and the state after `step` steps."""

    config: ConfigDict
    network: Network
    mesh: Mesh
    workdir: Path
    checkpoints: Checkpoints
    validation: Validation
    reporter: Reporter | None  # only the first host has one
    signals: list[int]
    state: State
    step: int
    saved: int

    @classmethod
    def open(
        cls, config: ConfigDict, network: Network, mesh: Mesh, workdir: Path, stack: ExitStack
    ) -> _Run:
        """Resume or start. What can be refused is refused before anything is written."""
        steps = saved_steps(workdir / "checkpoints")
        if not steps:
            params = first_params(network, config.seed, config.init_from)
            step, state = 0, State(meshes.place_state(mesh, params), ())
        validation = Validation(network, mesh, config.validation_batches, config.batch_size)
        stack.enter_context(claim_folder(workdir, config, steps))
        checkpoints = Checkpoints(workdir / "checkpoints", config.checkpoints_kept)
        stack.callback(checkpoints.close)

        def abstract_state(step: int) -> State:
            stage = next(stage for stage in plan_stages(config) if step <= stage.stop)
            return make_stepper(config, mesh, stage).abstract_state()

        if steps:
            step, state = checkpoints.restore(abstract_state)
            _log.info("Resuming %s from step %d.", workdir, step)
        reporter = None
        if jax.process_index() == 0:
            reporter = stack.enter_context(open_reporter(workdir, step, config.steps))
        signals = stack.enter_context(deferred_signals())
        parts = checkpoints, validation, reporter, signals
        return cls(config, network, mesh, workdir, *parts, state, step, saved=step)

    def train_stage(self, stage: Stage) -> int:
        """Train to the stage's end and return 0, or save at a signal and return its number."""
        config, stepper = self.config, make_stepper(self.config, self.mesh, stage)
        with open_stream(config, self.network, stage, self.step) as batches:
            shapes = self.network.batch_shapes(stage.batch_size)
            # The last stage's optimiser stays until this one steps, in case a signal comes first.
            state = stepper.begin(self.state.params) if self.step == stage.start else self.state
            take_step = stepper.jit(state).lower(state, shapes).compile()
            pace, metrics = _Pace(self.step), None
            while self.step < stage.stop:
                batch, signal = self._fetch(batches, pace, metrics)
                self._check(metrics)  # one step late, so that fetching overlaps computing
                if signal:
                    self._save(stage)
                    return signal
                state, metrics = take_step(state, batch)
                self.state, self.step = state, self.step + 1
                last = self.step == stage.stop
                validating = last or self.step % config.validate_every == 0
                if validating or self.step % config.log_every == 0:
                    self._report(stage, metrics, pace, validating)
                    pace = _Pace(self.step)
                if last or self.step % config.checkpoint_every == 0:
                    self._check(metrics)
                    self._save(stage)
        return 0

    def _fetch(
        self, batches: Iterator[Batch], pace: _Pace, metrics: Arrays | None
    ) -> tuple[Arrays, int]:
        """The next batch, or the signal at which all hosts stop."""
        began, batch, failure = time.perf_counter(), {}, None
        try:
            batch = meshes.place_batch(self.mesh, next(batches))
        except WorkerError as error:
            failure = error
        # If the last step is still running, the devices have not waited at all.
        if metrics is None or metrics["loss"].is_ready():  # type: ignore[attr-defined]
            pace.waited += time.perf_counter() - began
        # A signal to the whole group kills a worker that is still starting, which is no fault.
        signal = meshes.highest(self.signals[0] if self.signals else _NO_DATA if failure else 0)
        if signal == _NO_DATA:
            raise TrainingError(str(failure or "A data worker of another host died."))
        return batch, signal

    def _check(self, metrics: Arrays | None) -> None:
        if metrics and not all(map(math.isfinite, jax.device_get(metrics).values())):
            raise TrainingError(
                f"The loss or its gradient is NaN or infinite at step {self.step}. Lower the "
                "learning rate, in a new --workdir with --config.init_from to keep the progress."
            )
        if self.reporter:
            self.reporter.advance(self.step)

    def _report(self, stage: Stage, metrics: Arrays, pace: _Pace, validating: bool) -> None:
        self._check(metrics)
        self.checkpoints.check()
        rate = learning_rate(self.config.optimizer, stage)(self.step - 1 - stage.start)
        row = {"step": self.step, "stage": stage.name, **pace.measure(self.step, stage.batch_size)}
        row |= {name: float(value) for name, value in metrics.items()}
        row |= {"learning_rate": float(rate)}
        if validating:
            row |= self.validation(self.state.params)
        if self.reporter:
            self.reporter.write(row)

    def _save(self, stage: Stage) -> None:
        """Export before the checkpoint, so that a run that counts as finished has its weights."""
        if self.step == self.saved:
            return
        params = meshes.gather(self.mesh, self.state.params)
        if jax.process_index() == 0:
            export_weights(self.workdir / FILE_NAME, self.network, params, self.step)
            if not stage.decodes and not self.config.joint.contrastive_weight:
                # The last stage will move the numeric encoder away from the symbolic one.
                encoders = {part: params[part] for part in stage.trained}
                export_weights(self.workdir / ENCODERS_NAME, self.network, encoders, self.step)
        self.checkpoints.save(self.step, self.state)
        self.saved = self.step
