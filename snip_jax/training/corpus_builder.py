"""The generator's pairs as a tensorflow-datasets builder."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from ml_collections import ConfigDict

from snip_jax.data.pool import Pool
from snip_jax.training.corpus import CORPUS_NAME, CORPUS_VERSION, describe_corpus
from snip_jax.training.settings import network_of
from snip_jax.training.stream import count_workers

_BATCH = 256  # pairs asked of a worker at a time
_STREAM = 3  # the stages of a run draw streams 0 to 2


class SnipPairs(tfds.core.GeneratorBasedBuilder):
    """A fixed number of (table, formula) pairs, ready for the networks."""

    name = CORPUS_NAME
    VERSION = tfds.core.Version(CORPUS_VERSION)

    def __init__(self, *, run: ConfigDict, pairs: int, **options: Any) -> None:
        self._run, self._network, self._pairs = run, network_of(run), pairs
        super().__init__(file_format="array_record", **options)

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            name: tfds.features.Tensor(shape=x.shape[1:], dtype=x.dtype.type, encoding="bytes")
            for name, x in self._network.batch_shapes(1).items()
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=SnipPairs.__doc__,
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(describe_corpus(self._network.data)),
            disable_shuffling=True,  # the pairs are independent draws
        )

    def _split_generators(self, dl_manager: object) -> dict[str, Iterator[Any]]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        workers = count_workers(self._run.workers, beside_training=False)
        with Pool(self._network.data, self._run.seed, _STREAM, 0, _BATCH, workers=workers) as pool:
            pairs = (
                {name: rows[i] for name, rows in batch.items()}
                for batch in pool
                for i in range(_BATCH)
            )
            yield from enumerate(itertools.islice(pairs, self._pairs))


def write_corpus(config: ConfigDict, data_dir: str | os.PathLike[str], pairs: int) -> None:
    """Write `pairs` draws of `config.data`, for a run with `config.corpus = data_dir`."""
    data_dir = Path(data_dir).expanduser()
    if pairs < 1:
        raise ValueError(f"A corpus needs at least one pair, not {pairs}.")
    if (data_dir / CORPUS_NAME / CORPUS_VERSION).exists():
        raise ValueError(f"{data_dir} holds a corpus already: choose another folder.")
    builder = SnipPairs(run=config, pairs=pairs, data_dir=data_dir)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
