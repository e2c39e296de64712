"""The arrays of an HDF5 file, and nothing beyond that file.

HDF5 can point at other files and ask for plugins, so each link and array is checked before use.
This goes through h5py's low-level interface, which is several times quicker for small arrays.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trodden._core.errors import InputError
from trodden._core.extras import optional
from trodden._core.files import PathLike
from trodden.data.datasets.faults import reading

_BUILT_IN = {1, 2, 3, 4, 5, 6, 32000}  # gzip, shuffle, checksum, szip, n-bit, scale-offset, LZF
_MOST_PACKING = 1100  # gzip reaches 1,032 to 1
_ALWAYS_ALLOWED = 2**24  # bytes; an array of zeros need not have been written
_METADATA_CACHE = 2**18  # bytes on disk, which take many times that in memory
_MOST_NAMES = 2**26  # bytes
_SYMBOL_TABLE = 1 << 0x11  # marks a group that keeps all its names in one piece


@contextmanager
def opened_hdf5(path: PathLike) -> Iterator["Group"]:
    h5py = optional("h5py", "formats", path)
    with reading(path, "an HDF5 file"), h5py.File(path, "r", locking="best-effort") as file:
        yield Group(_File(h5py, path, file.id), file["/"].id, "")


class _File:
    def __init__(self, h5py: Any, path: PathLike, handle: Any) -> None:
        self.h5py, self.path, self._handle = h5py, path, handle
        self.size = os.path.getsize(path)
        self.claimed = 0  # the least that the arrays opened so far could take on disk
        self._cached = 0
        self.cache_names(0)

    def cache_names(self, size: int) -> None:
        """Keeps HDF5's cache small, but for a list of names that would be read for each episode."""
        self._cached = max(self._cached, _METADATA_CACHE + min(size, _MOST_NAMES))
        cache = self._handle.get_mdc_config()
        cache.set_initial_size = True
        cache.min_size = cache.initial_size = cache.max_size = self._cached
        self._handle.set_mdc_config(cache)

    def error(self, name: str, cause: str) -> InputError:
        return InputError(f"{self.path}: {name} {cause}")


class Group:
    def __init__(self, file: _File, handle: Any, prefix: str) -> None:
        self._file, self._handle, self._prefix = file, handle, prefix

    def children(self) -> list[str]:
        info = self._file.h5py.h5o.get_info(self._handle)
        if info.hdr.mesg.present & _SYMBOL_TABLE:
            self._file.cache_names(info.meta_size.obj.heap_size)
        names: list[bytes] = []
        self._handle.links.iterate(names.append)
        return [name.decode() for name in names]

    def names(self) -> list[str]:
        """Everything at any depth that has nothing below it. No link is followed."""
        found: list[bytes] = []
        self._handle.links.visit(found.append)
        parents = {name.rpartition(b"/")[0] for name in found}
        return [name.decode() for name in found if name not in parents]

    def has_group(self, name: str) -> bool:
        if not self._handle.links.exists(name.encode()):
            return False
        h5o = self._file.h5py.h5o
        return bool(h5o.get_info(self._handle, self._own(name)).type == h5o.TYPE_GROUP)

    def group(self, name: str) -> "Group":
        handle = self._file.h5py.h5g.open(self._handle, self._own(name))
        return Group(self._file, handle, f"{self._prefix}{name}/")

    def attribute(self, name: str) -> Any:
        h5py = self._file.h5py
        if not h5py.h5a.exists(self._handle, name.encode()):
            return None
        handle = h5py.h5a.open(self._handle, name.encode())
        if isinstance(handle.get_type(), h5py.h5t.TypeIntegerID) and handle.shape == ():
            handle.read(number := np.empty((), np.int64))  # a count, which every episode may have
            return int(number)
        return h5py.Group(self._handle).attrs[name]

    def __getitem__(self, name: str) -> "Array":
        handle = self._file.h5py.h5d.open(self._handle, self._own(name))
        return Array(self._file, handle, self._prefix + name)

    def _own(self, name: str) -> bytes:
        """A soft link is refused too, as it may lead through an external one."""
        path = b""
        for key in name.encode().split(b"/"):
            path = path + b"/" + key if path else key
            if not self._handle.links.exists(path):
                raise self._file.error(self._prefix + name, "is missing")
            if self._handle.links.get_info(path).type != self._file.h5py.h5l.TYPE_HARD:
                raise self._file.error(
                    self._prefix + path.decode(), "is a link, and links are never followed"
                )
        return path


class Array:
    def __init__(self, file: _File, handle: Any, name: str) -> None:
        self._file, self._handle, self._name = file, handle, name
        self._storage = storage = handle.get_create_plist()
        # Before the shape, which HDF5 works out from the other files.
        if storage.get_layout() == file.h5py.h5d.VIRTUAL or storage.get_external_count():
            raise file.error(name, "keeps its data in other files, which are never opened")
        filters = {storage.get_filter(place)[0] for place in range(storage.get_nfilters())}
        if plugins := filters - _BUILT_IN:
            raise file.error(
                name,
                f"needs the filter plugin {min(plugins)}, and plugins are never loaded; "
                "compress it with gzip instead",
            )
        self.shape: tuple[int, ...] = handle.shape or ()
        self._dtype: np.dtype[Any] = handle.dtype
        self._check_size(_MOST_PACKING if filters else 1)

    def _check_size(self, packing: int) -> None:
        size = prod(self.shape) * self._dtype.itemsize
        self._file.claimed += size // packing
        unwritten = size > _ALWAYS_ALLOWED and size > packing * self._handle.get_storage_size()
        if unwritten or self._file.claimed > 2 * self._file.size + _ALWAYS_ALLOWED:
            raise self._file.error(
                self._name, f"claims the shape {self.shape}, which is more than the file holds"
            )

    @property
    def chunk_rows(self) -> int:
        return self._storage.get_chunk()[0] if self._storage.get_nfilters() else 1

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        h5py = self._file.h5py
        try:
            if self._dtype.kind in "biuf" and rows.indices(self.shape[0]) == (0, self.shape[0], 1):
                whole = np.empty(self.shape, self._dtype)
                self._handle.read(h5py.h5s.ALL, h5py.h5s.ALL, whole)
                return whole
            array = h5py.Dataset(self._handle)
            is_text = h5py.check_string_dtype(self._dtype)
            return array.asstr("utf-8")[rows].astype(str) if is_text else array[rows]
        except OSError as error:
            raise self._file.error(self._name, f"is damaged ({error})") from error
