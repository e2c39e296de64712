"""Writing a file so that a failure half way leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from trodden._core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            yield target  # a pipe or a device cannot be replaced, and a folder fails below
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
