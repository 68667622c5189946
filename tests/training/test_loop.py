import math
import shutil

import numpy as np
import pytest

import snip_jax
from snip_jax.model.weights import read_weights
from snip_jax.training.checkpoints import saved_steps
from snip_jax.training.errors import TrainingError
from snip_jax.training.loop import train
from snip_jax.training.presets import get_config
from snip_jax.training.reporting import read_metrics
from snip_jax.training.settings import claim_folder


def losses(folder):
    return [row["loss"] for row in read_metrics(folder)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def changed_parts(old, new):
    return {
        name.partition("/")[0]
        for name, array in old.arrays.items()
        if not np.array_equal(array, new.arrays[name])
    }


def test_the_papers_stages_freeze_their_parts_and_keep_the_aligned_encoders(tmp_path):
    config = get_config("paper_small")
    config.model.update(get_config("smoke").model, cosine=False, pre_norm=False, biases=True)
    config.data.update(max_variables=1, points=8, max_tokens=64)
    config.update(batch_size=8, loader="pool", workers=0, validation_batches=0)
    config.optimizer.update(name="adam", schedule="rsqrt", first_learning_rate=1e-2)
    config.compute.dtype = "float32"
    config.contrastive.steps = config.decoder.steps = 2
    weights = []
    for config.steps in (2, 4, 6):
        assert train(config, tmp_path) == (config.steps, 0)
        weights.append(read_weights(tmp_path))
    assert changed_parts(*weights[:2]) == {"decoder"}
    assert changed_parts(*weights[1:]) == {"numeric", "decoder"}
    assert not changed_parts(read_weights(tmp_path / "encoders.safetensors"), weights[0])
    with pytest.raises(ValueError, match="only encoders"):
        snip_jax.load(tmp_path / "encoders.safetensors").decode(np.ones(32))


def test_a_damaged_checkpoint_gives_way_to_the_one_before(short_config, short_run, tmp_path):
    shutil.copytree(short_run, tmp_path, dirs_exist_ok=True)
    files = [path for path in (tmp_path / "checkpoints/10").rglob("*") if path.is_file()]
    max(files, key=lambda path: path.stat().st_size).unlink()
    (tmp_path / "weights.safetensors").unlink()
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 11, "lo')
    train(short_config(), tmp_path)
    assert losses(tmp_path) == losses(short_run)
    assert not changed_parts(read_weights(tmp_path), read_weights(short_run))


def test_a_contradicting_config_changes_nothing(short_config, short_run):
    before = contents(short_run)
    with pytest.raises(ValueError, match="another config") as refusal:
        train(short_config(seed=1, log_every=7, **{"model.width": 16}), short_run)
    assert "model.width: 32 in the folder, 16 now" in str(refusal.value)
    assert "seed" in str(refusal.value) and "log_every" not in str(refusal.value)
    with pytest.raises(ValueError, match="at step 10 already"):
        train(short_config(steps=5), short_run)
    assert contents(short_run) == before


def test_a_folder_that_is_in_use_or_foreign_is_refused(short_config, tmp_path):
    with claim_folder(tmp_path / "busy", short_config(), []):
        with pytest.raises(ValueError, match="Another run"):
            train(short_config(), tmp_path / "busy")
    (tmp_path / "config.json").write_text('{"theirs": 1}')
    with pytest.raises(ValueError, match="holds other files"):
        train(short_config(), tmp_path)
    assert (tmp_path / "config.json").read_text() == '{"theirs": 1}'


def test_a_loss_that_turns_nan_leaves_the_last_good_checkpoint(short_config, tmp_path, monkeypatch):
    from snip_jax.training import mesh

    place_batch, steps = mesh.place_batch, iter(range(1, 11))

    def spoil_the_eighth(devices, batch):
        factor = math.nan if next(steps) == 8 else 1.0
        return place_batch(devices, batch | {"points": batch["points"] * factor})

    monkeypatch.setattr(mesh, "place_batch", spoil_the_eighth)
    with pytest.raises(TrainingError, match="NaN or infinite at step 8"):
        train(short_config(log_every=3), tmp_path)
    assert saved_steps(tmp_path / "checkpoints") == [4]
    assert read_weights(tmp_path).step == 4


def test_init_from_fine_tunes_on_an_own_prior(short_config, short_run, tmp_path):
    def prior(rng, max_variables, rows):
        return "x0 * sin(x1)", rng.uniform(1, 2, (rows, 2))

    config = short_config(init_from=str(short_run), steps=1, **{"data.prior": prior})
    train(config, tmp_path)
    start, tuned = read_weights(short_run), read_weights(tmp_path)
    assert tuned.data.prior == "prior" and "decoder" in changed_parts(start, tuned)
    for name, array in start.arrays.items():
        np.testing.assert_allclose(tuned.arrays[name], array, atol=1e-3)
    config.model.latent = 16
    with pytest.raises(ValueError, match=r"--config\.model\.latent=32"):
        train(config, tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_tensorboard_has_the_logged_losses(short_run):
    tf = pytest.importorskip("tensorflow")
    (path,) = (short_run / "tensorboard").iterdir()
    records = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    events = map(tf.compat.v1.Event.FromString, records)
    logged = [v.simple_value for event in events for v in event.summary.value if v.tag == "loss"]
    assert logged == losses(short_run)
