import itertools

import numpy as np
import pytest

from snip_jax.training.corpus import Corpus
from snip_jax.training.loop import train
from snip_jax.training.reporting import read_metrics
from snip_jax.training.settings import network_of

builder = pytest.importorskip("snip_jax.training.corpus_builder")


@pytest.fixture(scope="module")
def folder(short_config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    builder.write_corpus(short_config(), folder, pairs=24)
    return str(folder)


def points(batches, count):
    return np.stack([batch["points"] for batch in itertools.islice(batches, count)])


def test_each_epoch_has_every_pair_once_for_any_number_of_hosts(folder, short_config):
    corpus = Corpus(folder, network_of(short_config()).data)
    whole = points(corpus.batches(0, 0, 0, 16), 3)
    first, second = ([pair.tobytes() for pair in e] for e in whole.reshape(2, 24, -1))
    assert len(set(first)) == 24 and set(first) == set(second) and first != second
    shares = [points(corpus.batches(0, 0, 1, 16, host, 2), 2) for host in range(2)]
    np.testing.assert_array_equal(np.concatenate(shares, axis=1), whole[1:])


def test_training_learns_a_small_corpus_by_heart(folder, short_config, tmp_path):
    train(short_config(corpus=folder, steps=60, checkpoint_every=60, loader="tf.data"), tmp_path)
    rows = read_metrics(tmp_path)
    assert rows[-1]["contrastive_loss"] < rows[0]["contrastive_loss"] / 3


def test_a_corpus_is_neither_overwritten_nor_misread(folder, short_config, tmp_path):
    with pytest.raises(ValueError, match="holds a corpus already"):
        builder.write_corpus(short_config(), folder, pairs=1)
    with pytest.raises(ValueError, match="max_variables is 10 there and 3 here"):
        train(short_config(corpus=folder, **{"data.max_variables": 3}), tmp_path)
    with pytest.raises(ValueError, match="no corpus"):
        train(short_config(corpus=str(tmp_path)), tmp_path)
