"""Writing a file so that a failure half way leaves the old one whole."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from trodden._core.errors import InputError, listing

PathLike: TypeAlias = str | os.PathLike[str]


_MARKER = ".trodden-output"


def claim(folder: Path, names: Iterable[str]) -> None:
    """Before a demo or study writes files whose names a user's own might have."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; -o takes the name of a folder")
    marker = folder / _MARKER
    ours = marker.read_text(errors="replace").splitlines() if marker.is_file() else []
    new = [name for name in names if name not in ours]
    if taken := [name for name in new if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {listing(taken)}; choose another folder with -o")
    with replacing(marker) as draft:
        draft.write_text("".join(f"{name}\n" for name in ours + new))


def check_writable(path: PathLike) -> None:
    """Before long work, so that its result is not lost to a slip in the name."""
    target = Path(path)
    try:
        if not target.exists() or target.is_file():
            folder = next(parent for parent in target.resolve().parents if parent.exists())
            tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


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
        draft = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.part")
        try:
            yield draft
            with draft.open("rb+") as written:  # or a power cut could leave the new name empty
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
