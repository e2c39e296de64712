"""Writing a file: what it may replace, and so that a failure half way leaves the old one whole."""

import os
import re
import shutil
import stat
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from trodden._core.errors import InputError, listing

PathLike: TypeAlias = str | os.PathLike[str]

MODEL_DOCUMENT = "model.json"
_MARKER = ".trodden-output"
_OPENING = 64  # bytes


class Output(NamedTuple):
    """A kind of file that we write. It replaces only its own kind, so that a slip loses nothing."""

    noun: str
    recognises: Callable[[Path], bool]


def _is_model(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return MODEL_DOCUMENT in archive.namelist()
    return False


def _known_by(opening: bytes, *suffixes: str) -> Callable[[Path], bool]:
    """By its name or, under a name such as out.txt, by the pattern that ours begin with."""

    def recognises(path: Path) -> bool:
        if not {*suffixes}.isdisjoint(map(str.lower, path.suffixes)):
            return True
        with path.open("rb") as file:
            return bool(re.match(opening, file.read(_OPENING)))

    return recognises


MODEL = Output("a trodden model", _is_model)
TABLE = Output("a table", _known_by(rb"[a-z_]+,[a-z_]", ".csv", ".tsv", ".parquet", ".pq", ".npz"))
PAGE = Output("a web page", _known_by(rb"<!doctype html>", ".html", ".htm"))
ONNX = Output("an ONNX file", _known_by(rb"(?s)\x08.\x12\x07trodden", ".onnx"))


def claim(folder: Path, names: Iterable[str]) -> None:
    """Before a demo or study writes files whose names a user's own might have."""
    if folder.is_file():
        raise InputError(f"{folder} is a file; -o takes the name of a folder")
    marker, names = folder / _MARKER, list(names)
    ours = marker.read_text(errors="replace").splitlines() if marker.is_file() else []
    new = [name for name in names if name not in ours]
    if taken := [name for name in new if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {listing(taken)}; choose another folder with -o")
    for file in filter(Path.is_file, map(folder.joinpath, names)):
        _check_not_read_only(file)
    with replacing(marker) as draft:
        draft.write_text("".join(f"{name}\n" for name in ours + new))


def check_writable(path: PathLike, kind: Output | None = None) -> None:
    """Before long work, so that its result is not lost to a slip in the name."""
    target = Path(path)
    with writing(path):
        _check_replaceable(target, kind)
        if not target.exists() or target.is_file():
            folder = next(parent for parent in target.resolve().parents if parent.exists())
            tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def replacing(path: PathLike, kind: Output | None = None) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if the block succeeds.

    With no `kind`, the caller has chosen the file's name or checked it.
    """
    target = Path(path)
    with writing(path):
        if target.exists() and not target.is_file():
            yield target  # a pipe or a device cannot be replaced, and a folder fails below
            return
        _check_replaceable(target, kind)
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        # In a private folder, since the file that it replaces may be private.
        with tempfile.TemporaryDirectory(".part", f".{target.name[:40]}.", target.parent) as folder:
            draft = Path(folder, "draft")
            yield draft
            with draft.open("rb+") as written:  # or a power cut could leave the new name empty
                os.fsync(written.fileno())
            if target.exists():
                _copy_permissions(target, draft)
            draft.replace(target)


@contextmanager
def writing(destination: object) -> Iterator[None]:
    """Words the system's errors, such as a full disk."""
    try:
        yield
    except BrokenPipeError:  # which only means that the reader has seen enough
        raise
    except OSError as error:
        raise InputError(f"{destination}: cannot be written: {error.strerror or error}") from error


def _check_replaceable(target: Path, kind: Output | None) -> None:
    if not target.is_file():
        return
    _check_not_read_only(target)
    if kind is not MODEL and _is_model(target):
        raise InputError(f"{target} is a model; choose another name, or delete it first")
    if kind and target.stat().st_size and not kind.recognises(target):
        raise InputError(
            f"{target} exists and is not {kind.noun}; choose another name, or delete it first"
        )


def _check_not_read_only(file: Path) -> None:
    """Renaming over a file ignores its mode, and so does `os.access` for root."""
    if not (os.access(file, os.W_OK) and file.stat().st_mode & stat.S_IWUSR):
        raise InputError(f"{file} is read-only; choose another name, or make it writable")


def _copy_permissions(old: Path, new: Path) -> None:
    if os.name == "posix":
        with suppress(OSError):  # a member may keep the group, but only root the owner
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):  # some file systems have no modes
        shutil.copymode(old, new)
