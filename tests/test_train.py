import subprocess
import sys

import numpy as np
import pytest

from snip_jax import SNIPRegressor
from snip_jax.train import main
from snip_jax.training import allocator
from snip_jax.training.flags import parse_flags
from snip_jax.training.reporting import read_metrics


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    pytest.importorskip("tensorflow")
    folder = tmp_path_factory.mktemp("smoke")
    flags = ["--config=configs/pretrain.py:smoke", "--workdir", folder]
    subprocess.run([sys.executable, "-m", "snip_jax.train", *flags], check=True)
    return folder


def test_smoke_trains_all_three_stages(smoke):
    rows = read_metrics(smoke)
    assert [row["step"] for row in rows] == list(range(1, 61))
    assert [row["stage"] for row in rows[::20]] == ["contrastive", "decoder", "joint"]
    assert all(row["pairs_per_second"] > 0 and 0 <= row["data_wait"] <= 1 for row in rows)
    untrained, *_, trained = (row["validation_decoder_loss"] for row in rows[19::20])
    assert trained < 0.8 * untrained


@pytest.mark.parametrize("method", ["default", "paper"])
def test_the_regressor_fits_with_what_smoke_wrote(smoke, method):
    X = np.random.default_rng(0).uniform(1, 2, (50, 2))
    y = 3 * X[:, 0] + 1
    estimator = SNIPRegressor(model=smoke, method=method, max_evaluations=300, random_state=0)
    assert estimator.set_params(max_time=120).fit(X, y).score(X, y) > 0.9


def test_flags_override_a_preset():
    flags = ["--config.steps", "7", "--config.compute.remat", "--config.data.prior=a.py:b"]
    config, workdir = parse_flags(["train", "--config=configs/pretrain.py:smoke", *flags], "")
    assert (config.steps, config.compute.remat, config.data.prior) == (7, True, "a.py:b")
    assert (config.model.width, workdir) == (32, "runs/smoke")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "Name a config"),
        (["--config=nowhere.py"], "no config nowhere.py"),
        (["--config", "configs/pretrain.py:tiny"], "no preset 'tiny'"),
        (["--config=smoke", "--config.step=3"], 'Did you mean "steps"'),
        (["--config=smoke", "--config.modle.width=3"], "modle"),
        (["--config=smoke", "--config.steps=many"], "many"),
        (["--config=smoke", "--config.steps=0"], "config.steps is 0"),
        (["--config=smoke", "--config.batch_size=6"], "multiple of 4"),
        (["--config=smoke", "--config.parameter_shards=3"], "divisor"),
        (["--config=smoke", "--config.hosts.count=2"], "coordinator"),
        (["--config=smoke", "--config.optimizer.name=sgd"], "adam or muon"),
        (["--config=smoke", "--config.data.prior=mine.py:prior"], "no file mine.py"),
        (["--config=smoke", "--config.init_from=nowhere"], "no weights at nowhere"),
        (["--config=smoke", "steps=3"], "--config.FIELD=VALUE"),
    ],
)
def test_bad_flags_get_one_message(flags, cause, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(allocator, "keep_scratch_memory", lambda: None)  # it holds for a process
    assert main(["train", *flags, f"--workdir={tmp_path / 'run'}"]) == 2
    message = capsys.readouterr().err
    assert cause in message and len(message.splitlines()) == 1
    assert not (tmp_path / "run").exists()
