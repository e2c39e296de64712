"""Temporary files that do not outlive the process, however it ends."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trodden._core.errors import InputError

_OPEN_FILES = Path("/proc/self/fd")


def scratch_file(owner: object) -> Path:
    """An empty file that lasts as long as `owner`. Write it in place, and do not unlink it.

    On Linux it has no name in the temporary folder, so not even SIGKILL leaves it there.
    """
    descriptor, name = tempfile.mkstemp(prefix="trodden-")
    if _OPEN_FILES.is_dir():
        os.unlink(name)
        weakref.finalize(owner, os.close, descriptor)
        return _OPEN_FILES / str(descriptor)
    os.close(descriptor)
    weakref.finalize(owner, Path(name).unlink, missing_ok=True)
    return Path(name)


@contextmanager
def copying(name: str) -> Iterator[None]:
    """Around the writing of a file's temporary copy, for which there may be no room."""
    import duckdb

    try:
        yield
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", None) or "it may be full"
        raise InputError(
            f"{name}: cannot be copied to {tempfile.tempdir or 'a temporary folder'} for reading "
            f"({cause}); make room there, or set TMPDIR to another folder"
        ) from error
