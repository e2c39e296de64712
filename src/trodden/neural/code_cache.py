"""The folder in which our compiled code is kept between runs.

JAX has one cache for the whole process, so it points here only while our own code compiles.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import RLock
from typing import Any

from platformdirs import user_cache_path

_FOLDER, _RAISE = "jax_compilation_cache_dir", "jax_raise_persistent_cache_errors"
_WORTH_KEEPING = 0.05  # seconds of compiling
_lent = RLock()


@contextmanager
def own_cache() -> Iterator[Path | None]:
    """Yields the folder; or None if it is unsafe, or the user has set JAX's cache or turned it off.

    Within the block a damaged entry is an error. JAX would otherwise warn, and never rewrite it.
    """
    import jax

    with _lent:
        theirs = jax.config.values
        free = theirs[_FOLDER] is None and theirs["jax_enable_compilation_cache"]
        if not (free and (folder := _private_folder())):
            yield None
            return
        ours = {
            _FOLDER: str(folder),
            _RAISE: True,
            "jax_persistent_cache_min_compile_time_secs": _WORTH_KEEPING,
        }
        before = {name: theirs[name] for name in ours}
        try:
            _configure(ours)
            yield folder
        finally:
            _configure(before)


def discard(folder: Path, function: str) -> None:
    """After an error within `own_cache`: removes a function's entries, for a second try."""
    for entry in folder.glob(f"jit_{function}-*"):
        entry.unlink(missing_ok=True)
    _configure({_RAISE: False})  # a full disk should not stop a fit


def _configure(settings: dict[str, Any]) -> None:
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    for name, value in settings.items():
        jax.config.update(name, value)
    reset_cache()  # or it keeps to the first folder that it used


def _private_folder() -> Path | None:
    """JAX runs the code that it finds there, so nobody else may write to it, or swap it."""
    with suppress(OSError):  # on a read-only home, each run compiles
        folder = (user_cache_path("trodden") / "jax").resolve()
        for each in (folder.parent, folder):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
        exposed = os.name == "posix" and (
            _others_can_write(folder.stat()) or any(map(_others_can_rename_in, folder.parents))
        )
        if os.access(folder, os.W_OK) and not exposed:
            return folder
    return None


def _others_can_rename_in(folder: Path) -> bool:
    found = folder.stat()
    like_tmp = found.st_mode & stat.S_ISVTX and found.st_uid in (0, os.getuid())
    return _others_can_write(found) and not like_tmp


def _others_can_write(found: os.stat_result) -> bool:
    return bool(
        found.st_uid not in (0, os.getuid())
        or found.st_mode & stat.S_IWOTH
        or (found.st_mode & stat.S_IWGRP and not _is_own_group(found.st_gid))
    )


def _is_own_group(number: int) -> bool:
    """Many systems give each user a group of one, which may write to all their folders."""
    import grp
    import pwd

    with suppress(KeyError):
        group = grp.getgrgid(number)
        return {group.gr_name, *group.gr_mem} == {pwd.getpwuid(os.getuid()).pw_name}
    return False
