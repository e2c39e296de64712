"""The model file: a zip of one JSON document and plain arrays. Reading one runs no code."""

import errno
import json
import os
import zipfile
import zlib
from math import prod
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from trodden._core.errors import InputError
from trodden._core.files import MODEL, MODEL_DOCUMENT, PathLike, replacing

FORMAT_VERSION = 2
_MOST_PACKING, _ALWAYS_ALLOWED = 20, 2**26  # our own files are not compressed at all
# What the zip, array and JSON readers raise on a damaged file.
ZIP_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    TokenError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_archive(path: PathLike, content: dict[str, Any]) -> None:
    """Save nested dicts and lists whose leaves are JSON values, arrays or CSR matrices."""
    with replacing(path, MODEL) as draft, zipfile.ZipFile(draft, "w") as archive:

        def stored(value: Any) -> Any:
            if sparse.issparse(value):
                return {"$csr": [value.data, value.indices, value.indptr, value.shape]}
            if not isinstance(value, np.ndarray | np.generic):
                raise TypeError(f"{type(value).__name__} cannot be saved in a model file")
            if value.ndim == 0:
                return value.item()
            name = f"arrays/{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
            return {"$array": name}

        document = {"format": "trodden", "format_version": FORMAT_VERSION, **content}
        archive.writestr(MODEL_DOCUMENT, json.dumps(document, default=stored, allow_nan=False))


def read_archive(path: PathLike) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_sizes(archive, os.path.getsize(path))
            unread = set(archive.namelist())

            def restored(value: dict[str, Any]) -> Any:
                if "$array" in value:
                    unread.remove(value["$array"])  # once each, so the sizes above bound the memory
                    return read_member(archive, value["$array"])
                if "$csr" in value:
                    *arrays, shape = value["$csr"]
                    matrix = sparse.csr_array(tuple(arrays), shape=tuple(shape))
                    matrix.check_format(full_check=True)
                    return matrix
                return value

            text = archive.read(MODEL_DOCUMENT)
            version = json.loads(text)["format_version"]
            content = json.loads(text, object_hook=restored) if version <= FORMAT_VERSION else None
    except OSError as error:
        if error.errno in (None, errno.EINVAL):  # a wrong place or method within the zip
            raise damaged(path, error) from error
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except (*ZIP_FAULTS, KeyError, OverflowError) as error:
        raise damaged(path, error) from error
    if content is None:
        raise InputError(f"{path}: a newer trodden wrote this model (format {version}); upgrade")
    return dict(content)


def _check_sizes(archive: zipfile.ZipFile, on_disk: int) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > (most := max(_MOST_PACKING * on_disk, _ALWAYS_ALLOWED)):
        raise ValueError(
            f"it unpacks to {unpacked:,} bytes, and the limit for its size is {most:,}"
        )


def read_member(archive: zipfile.ZipFile, name: str) -> Any:
    """An array, if its header claims no more than the member holds. NumPy would allocate first."""
    with archive.open(name) as member:
        old = npy.read_magic(member) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(member)
        if prod(shape) * max(dtype.itemsize, 1) > archive.getinfo(name).file_size:
            raise ValueError(f"{name} claims the shape {shape}, which is more than it holds")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


def damaged(path: PathLike, error: Exception) -> InputError:
    return InputError(f"{path}: not a trodden model, or a damaged one ({error})")
