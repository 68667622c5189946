import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from snip_jax.data.config import DataConfig
from snip_jax.model import weights as module
from snip_jax.model.config import ModelConfig
from snip_jax.model.weights import Weights, read_weights, write_weights

ARRAYS = {"a/kernel": np.arange(600.0).reshape(20, 30).T / 4, "b": np.float32(-2.5)}
WEIGHTS = Weights(ModelConfig(width=32), DataConfig(max_variables=3), ARRAYS, step=7)


@pytest.fixture
def path(tmp_path):
    write_weights(tmp_path / "weights.safetensors", WEIGHTS)
    return tmp_path / "weights.safetensors"


def test_weights_come_back_from_a_file_or_its_folder(path):
    for read in map(read_weights, (path, str(path.parent))):
        assert (read.model, read.data, read.step) == (WEIGHTS.model, WEIGHTS.data, 7)
        np.testing.assert_equal(read.arrays, ARRAYS)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-10],
        lambda content: content[:-10] + b"\xff" + content[-9:],
        lambda content: content.replace(b'heads\\": 16', b'heads\\": 32'),
        lambda content: content.replace(b"[30,20]", b"[20,30]"),
        lambda content: b"a,b\n1,2\n" * 50,
    ],
)
def test_damage_is_noticed(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="is damaged"):
        read_weights(path)


def test_missing_and_foreign_files_are_named(tmp_path):
    with pytest.raises(ValueError, match=r"no weights at .*weights\.safetensors"):
        read_weights(tmp_path)
    safetensors.numpy.save_file({"x": np.ones(2)}, tmp_path / "other.safetensors")
    with pytest.raises(ValueError, match="holds no snip-jax model"):
        read_weights(tmp_path / "other.safetensors")


@pytest.mark.parametrize("version", ["FORMAT_VERSION", "FEATURE_VERSION"])
def test_other_versions_are_refused(path, monkeypatch, version):
    monkeypatch.setattr(module, version, 99)
    with pytest.raises(ValueError, match="not 99"):
        read_weights(path)


@pytest.mark.parametrize("value", [np.nan, 1e6])
def test_diverged_weights_do_not_replace_good_ones(path, value):
    with pytest.raises(ValueError, match="diverged"):
        write_weights(path, Weights(WEIGHTS.model, WEIGHTS.data, {"b": np.float32(value)}))
    assert read_weights(path).step == 7


def test_reading_does_not_import_jax(path):
    script = (
        "import sys; from snip_jax.model.weights import read_weights;"
        "read_weights(sys.argv[1]); sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 0
