"""Keeping compiled code between runs."""

from contextlib import suppress
from functools import cache

import jax
from platformdirs import user_cache_path


@cache
def use_cache() -> None:
    """In a folder that only this user can write to, unless JAX has been given one already."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    with suppress(OSError):  # on a read-only home, each run compiles
        folder = user_cache_path("trodden") / "jax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
