import pytest
from filelock import FileLock, Timeout

from snip_jax.search import warmup


def test_only_one_compiles_at_a_time(monkeypatch, tmp_path):
    monkeypatch.setattr(warmup, "cache_folder", lambda _: tmp_path)
    another = FileLock(tmp_path / "lock", timeout=0)
    with warmup.turn_to_compile(), pytest.raises(Timeout):
        another.acquire()
    with another:
        assert another.is_locked


def test_a_cache_that_cannot_be_written_holds_nobody_up(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setattr(warmup, "cache_folder", lambda _: tmp_path / "file" / "cache")
    with warmup.turn_to_compile():
        assert not warmup.is_compiled(None)
