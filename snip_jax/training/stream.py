"""This host's share of a stage's batches, from the pool or a corpus, through tf.data or not."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

import jax
from ml_collections import ConfigDict

from snip_jax.data.generator import Batch
from snip_jax.data.pool import Pool
from snip_jax.model.network import Network
from snip_jax.training.corpus import Corpus
from snip_jax.training.stages import Stage

PREFETCHED = 2  # batches; the pool runs further ahead by itself


def check_stream(config: ConfigDict, network: Network) -> None:
    """Raise ValueError now if the stream would fail to open."""
    if config.loader == "tf.data" and not find_spec("tensorflow"):
        raise ValueError(
            "The tf.data loader needs TensorFlow. Install snip-jax[train], "
            "or train without it: --config.loader=pool."
        )
    if config.corpus:
        Corpus(config.corpus, network.data)


@contextmanager
def open_stream(
    config: ConfigDict, network: Network, stage: Stage, step: int
) -> Iterator[Iterator[Batch]]:
    """The batches from `step` on. Each depends on the seed, the stage and its step alone."""
    hosts = jax.process_count()
    place = config.seed, stage.index, step, stage.batch_size, jax.process_index(), hosts
    with ExitStack() as stack:
        batches: Iterator[Batch]
        if config.corpus:
            batches = Corpus(config.corpus, network.data).batches(*place)
        else:
            batches = stack.enter_context(Pool(network.data, *place, count_workers(config.workers)))
        if config.loader == "tf.data":
            shapes = network.batch_shapes(stage.batch_size // hosts)
            batches = stack.enter_context(_through_tf_data(batches, shapes))
        yield batches


def count_workers(workers: int, beside_training: bool = True) -> int:
    """`workers`, or for -1 every core but the one that feeds the devices."""
    if workers >= 0:
        return workers
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    spare = (cores or 1) - 1
    # On a CPU the step needs the cores, and one worker keeps up with about eight of them.
    crowded = beside_training and jax.default_backend() == "cpu"
    return min(spare, 1 + spare // 8) if crowded else spare


@contextmanager
def _through_tf_data(
    batches: Iterator[Batch], shapes: dict[str, jax.ShapeDtypeStruct]
) -> Iterator[Iterator[Batch]]:
    import tensorflow as tf  # optional, and slow to import

    tf.config.set_visible_devices([], "GPU")  # or it would take the memory that JAX needs
    closing, errors = threading.Event(), []

    def source() -> Iterator[Batch]:
        try:
            while not closing.is_set():
                yield next(batches)
        except Exception as error:  # TensorFlow would print it, and raise one of its own
            errors.append(error)

    def results() -> Iterator[Batch]:
        yield from prefetched
        raise errors[0]

    signature = {name: tf.TensorSpec(x.shape, x.dtype) for name, x in shapes.items()}
    dataset = tf.data.Dataset.from_generator(source, output_signature=signature)
    prefetched = dataset.prefetch(PREFETCHED).as_numpy_iterator()
    try:
        yield results()
    finally:
        closing.set()
        for _ in prefetched:  # TensorFlow's thread must leave the pool before the pool closes
            pass
