import jax
import numpy as np
import pytest

from civlearn.neural import cache

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Stands in for the user's cache folder, with no cache configured for JAX itself."""
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path / name)
    before = jax.config.values["jax_compilation_cache_dir"]
    cache._configure({"jax_compilation_cache_dir": None})
    yield tmp_path / "civlearn"
    cache._configure({"jax_compilation_cache_dir": before})


def compile_and_run():
    with cache.persistent_cache():
        assert jax.jit(lambda x: 3 * x + 1)(np.float32(2)) == 7  # a new function, so not cached in memory


def test_a_program_is_stored_and_read_back(folder, capfd):
    events = []

    def record(event, **_):
        events.append(event)

    compile_and_run()
    jax.monitoring.register_event_listener(record)
    compile_and_run()
    jax.monitoring.unregister_event_listener(record)
    assert "/jax/compilation_cache/cache_hits" in events
    assert jax.config.values["jax_compilation_cache_dir"] is None
    assert capfd.readouterr() == ("", "")


def test_a_corrupt_cache_is_silent(folder, capfd):
    compile_and_run()
    (entry,) = folder.rglob("*-cache")
    entry.write_bytes(b"damaged")
    compile_and_run()
    assert capfd.readouterr() == ("", "")


def test_an_unwritable_cache_is_silent(folder, capfd):
    folder.write_text("a file where the folder should be, which stops even root")
    compile_and_run()
    assert capfd.readouterr() == ("", "")


def test_the_users_own_cache_is_respected(folder, tmp_path):
    cache._configure({"jax_compilation_cache_dir": str(tmp_path / "theirs")})
    compile_and_run()
    assert not folder.exists()
    assert jax.config.values["jax_compilation_cache_dir"] == str(tmp_path / "theirs")
