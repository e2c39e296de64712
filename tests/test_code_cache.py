"""The folder of compiled code."""

import os
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from trodden.neural.compiling import compiled

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses modes and XDG_CACHE_HOME")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("trodden.neural.code_cache._WORTH_KEEPING", 0.0)
    return tmp_path / "trodden" / "jax"


@pytest.fixture
def hits():
    found = []

    def note(event, **_):
        found.extend([event] * event.endswith("cache_hits"))

    jax.monitoring.register_event_listener(note)
    yield found
    jax.monitoring.unregister_event_listener(note)


def run():
    """As a new process would, since JAX has not seen this copy of the function."""

    def doubled(x):
        return 2 * x

    with warnings.catch_warnings(action="error"):
        assert compiled()(doubled)(np.ones(2)).tolist() == [2, 2]


def test_a_second_run_uses_the_firsts_code(folder, hits):
    for _ in range(2):
        run()
    assert (len(hits), len(os.listdir(folder)), folder.stat().st_mode & 0o777) == (1, 1, 0o700)


@pytest.mark.parametrize("place", [".", "..", "../.."])
def test_a_folder_that_others_can_write_to_or_swap_is_not_used(folder, hits, place):
    run()
    (folder / place).chmod(0o777)
    run()
    assert not hits
    next(folder.iterdir()).unlink()
    run()
    assert not os.listdir(folder)


@pytest.mark.skipif(sys.platform == "linux" and os.getuid() != 0, reason="gives a folder away")
@pytest.mark.parametrize(("owner", "mode"), [((1234, 0), 0o700), ((0, 4321), 0o770)])
def test_nor_is_another_users_or_a_groups(folder, owner, mode):
    folder.mkdir(parents=True)
    os.chown(folder, *owner)
    folder.chmod(mode)
    run()
    assert not os.listdir(folder)


@pytest.mark.parametrize("size", [0, 100])
def test_a_truncated_entry_is_repaired(folder, hits, size):
    run()
    os.truncate(next(folder.iterdir()), size)
    run()
    assert not hits
    run()
    assert len(hits) == 1


def test_a_fault_in_the_function_costs_no_entries(folder):
    def doubled(x):
        raise ValueError("mine")

    run()
    with pytest.raises(ValueError, match="mine"):
        compiled()(doubled)(1)
    assert len(os.listdir(folder)) == 1


@pytest.fixture
def configure():
    before = jax.config.values
    yield jax.config.update
    for name, value in jax.config.values.items():
        if value != before[name]:
            jax.config.update(name, before[name])
    jax.experimental.compilation_cache.compilation_cache.reset_cache()


def test_the_users_functions_and_settings_are_left_alone(folder, configure):
    configure("jax_persistent_cache_min_compile_time_secs", 0.0)
    before = dict(jax.config.values)
    run()
    assert jax.config.values == before
    jax.jit(lambda x: jnp.sin(x) + 1234)(1.0)
    assert [name.partition("-")[0] for name in os.listdir(folder)] == ["jit_doubled"]


def test_the_users_own_cache_is_used_even_if_set_later(folder, configure, tmp_path):
    run()
    configure("jax_compilation_cache_dir", str(tmp_path / "mine"))
    configure("jax_persistent_cache_min_compile_time_secs", 0.0)
    run()
    assert len(list(tmp_path.glob("mine/jit_doubled-*"))) == 1


def test_a_cache_that_is_turned_off_stays_off(folder, configure):
    configure("jax_enable_compilation_cache", False)
    run()
    assert not folder.exists()
