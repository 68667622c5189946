"""Training from a fixed corpus of pairs. `corpus_builder` writes one."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from snip_jax.data.config import DataConfig
from snip_jax.data.features import FEATURE_VERSION
from snip_jax.data.generator import Batch
from snip_jax.model.weights import describe_data

CORPUS_VERSION = "1.0.0"
CORPUS_NAME = "snip_pairs"


def describe_corpus(data: DataConfig) -> dict[str, Any]:
    """What a corpus and the run that reads it must agree on."""
    return describe_data(data) | {"feature_version": FEATURE_VERSION}


class Corpus:
    """The pairs in a tensorflow-datasets folder, checked against the config that reads them."""

    def __init__(self, data_dir: str, data: DataConfig) -> None:
        folder = Path(data_dir).expanduser() / CORPUS_NAME / CORPUS_VERSION
        if not (folder / "dataset_info.json").is_file():
            raise ValueError(
                f"There is no corpus of version {CORPUS_VERSION} in {data_dir}. "
                "Write one with snip_jax.training.corpus_builder.write_corpus."
            )
        try:
            import tensorflow_datasets as tfds  # optional, and slow to import
        except ModuleNotFoundError:
            raise ValueError(
                "A corpus needs tensorflow-datasets: install snip-jax[train]."
            ) from None
        builder = tfds.builder_from_directory(folder)
        stored = builder.info.metadata
        differences = [
            f"{name} is {stored.get(name)!r} there and {value!r} here"
            for name, value in describe_corpus(data).items()
            if stored.get(name) != value
        ]
        if differences:
            raise ValueError(
                f"The corpus in {data_dir} does not match config.data: {'; '.join(differences)}."
            )
        self._pairs = builder.as_data_source(split="train")

    def batches(
        self, seed: int, stage: int, first_step: int, batch_size: int, host: int = 0, hosts: int = 1
    ) -> Iterator[Batch]:
        """This host's share of each global batch, in an order that is drawn anew each epoch."""
        size, share = len(self._pairs), batch_size // hosts

        @functools.lru_cache(maxsize=1)
        def order(epoch: int) -> np.ndarray:
            return np.random.default_rng([seed, stage, epoch]).permutation(size)

        for step in itertools.count(first_step):
            start = step * batch_size + host * share
            places = [int(order(i // size)[i % size]) for i in range(start, start + share)]
            pairs = self._pairs.__getitems__(places)
            yield {name: np.stack([pair[name] for pair in pairs]) for name in pairs[0]}
