"""From stored arrays to rows, a block at a time, so that no whole array is held twice."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Bools, first
from trodden._core.errors import InputError, counted
from trodden.data.labels import MISSING, Column
from trodden.data.vectors import Path, Vectors, entry_names, telling

_BLOCK = 2**21  # numbers


class Stored(Protocol):
    """An array whose rows may still be on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


Parts: TypeAlias = Mapping[Path, Stored]  # the arrays that make up an observation or an action


def row_count(where: str, key: str, parts: Parts) -> int:
    counts = {part.shape[0] if part.shape and all(part.shape) else 0 for part in parts.values()}
    if not counts or 0 in counts:
        raise not_numbers(where, key)
    if len(counts) > 1:
        each = (f"{'/'.join(map(str, path))} has {part.shape[0]}" for path, part in parts.items())
        raise InputError(f"{where}: the arrays of {key} differ in their rows: {', '.join(each)}")
    return counts.pop()


def not_numbers(where: str, key: str) -> InputError:
    return InputError(f"{where}: {key} must hold equally long rows of numbers, at least one")


def blocks(parts: Parts, rows: range) -> Iterator[range]:
    width = sum(prod(part.shape[1:]) for part in parts.values())
    step = max(_BLOCK // width, 1)
    if len(rows) > step:  # a compressed chunk is unpacked whole, however little of it is read
        chunk = max(getattr(part, "chunk_rows", 1) for part in parts.values())
        step += -step % chunk
    return (rows[start : start + step] for start in range(0, len(rows), step))


class Stack:
    """Labels from flat arrays of integers or text, and otherwise rows of numbers.

    Numbers keep the narrowest of bytes, single and double precision that their types fit in.
    """

    def __init__(self, key: str, gaps: bool = False) -> None:
        self._key = key
        self._dtype: np.dtype[Any] = np.dtype(np.float32 if gaps else np.uint8)  # a gap is NaN
        self._shapes: dict[Path, tuple[int, ...]] = {}
        self._kind = ""
        self._bytes = bytearray()  # grows in place, where joining arrays would need a second copy
        self._texts: list[str] = []
        self._gaps: list[int] = []
        self._rows = 0

    def add(self, where: str, parts: Parts, rows: range | None = None, first_row: int = 0) -> None:
        """`where` and the number of the arrays' `first_row` are for errors."""
        count = row_count(where, self._key, parts)
        shapes = {path: part.shape[1:] for path, part in parts.items()}
        self._shapes = self._shapes or shapes
        if shapes != self._shapes:
            raise self._unlike(where)
        for block in blocks(parts, range(count) if rows is None else rows):
            arrays = [parts[path][block.start : block.stop] for path in self._shapes]
            self._add_block(where, arrays, first_row + block.start)
            self._rows += len(block)

    def _add_block(self, where: str, arrays: list[NDArray[Any]], start: int) -> None:
        kind = "numbers"
        if self._shapes == {(): ()} and arrays[0].dtype.kind in "biuU":
            kind = "texts" if arrays[0].dtype.kind == "U" else "integers"
        self._kind = self._kind or kind
        if kind != self._kind:
            raise self._unlike(where)
        if kind == "texts":
            self._texts += arrays[0].tolist()
        elif kind == "integers":
            self._bytes += arrays[0].astype(np.int64).data
        else:
            self._bytes += self._numbers(where, arrays, start).data

    def _numbers(self, where: str, arrays: list[NDArray[Any]], start: int) -> NDArray[Any]:
        for array in arrays:
            if array.dtype.kind not in "biuf":
                raise not_numbers(where, self._key)
            if array.dtype != self._dtype and not np.can_cast(array.dtype, self._dtype):
                self._widen(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)
        flat = [array.reshape(len(array), -1) for array in arrays]
        values = np.ascontiguousarray(flat[0] if len(flat) == 1 else np.hstack(flat), self._dtype)
        if self._dtype.kind == "f" and not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise InputError(
                f"{where}, row {start + row}: {self._key} is {values[row, column]} in column "
                f"{self._names()[column]}, not a finite number"
            )
        return values

    def _widen(self, dtype: type) -> None:
        self._bytes = bytearray(np.frombuffer(self._bytes, self._dtype).astype(dtype).data)
        self._dtype = np.dtype(dtype)

    def _unlike(self, where: str) -> InputError:
        return InputError(f"{where}: {self._key} has another shape or type than in earlier rows")

    def _names(self) -> tuple[str, ...]:
        return tuple(name for part in self._shapes.items() for name in entry_names(*part))

    def add_gap(self) -> None:
        """An empty row, after some that are not."""
        if self._kind == "numbers":
            self._bytes += np.full(sum(map(prod, self._shapes.values())), np.nan, self._dtype).data
        else:
            self._gaps.append(self._rows - len(self._gaps))
        self._rows += 1

    def cells(self) -> Column | Vectors:
        if self._kind == "numbers":
            values = np.frombuffer(self._bytes, self._dtype).reshape(self._rows, -1)
            return Vectors(self._names(), values, telling(list(self._shapes.items())))
        labels = np.array(self._texts) if self._texts else np.frombuffer(self._bytes, np.int64)
        column = Column.of(labels)
        return Column(column.labels, np.insert(column.codes, self._gaps, MISSING))


def stacked(
    where: str, key: str, parts: Parts, rows: range | None = None, gaps: bool = False
) -> Column | Vectors:
    stack = Stack(key, gaps)
    stack.add(where, parts, rows)
    return stack.cells()


def flat(stored: Stored) -> NDArray[Any]:
    return (stored[:] if stored.shape else np.asarray(stored)).ravel()


def read_flags(where: str, key: str, stored: Stored, count: int, unit: str = "action") -> Bools:
    """They may be numbers, and shaped (count, 1)."""
    if prod(stored.shape) != count:
        raise InputError(
            f"{where}: {key} has {prod(stored.shape):,} flags for {counted(count, unit)}"
        )
    flags = flat(stored)
    if flags.dtype != bool and (row := first(~np.isin(flags, (0, 1)))) is not None:
        raise InputError(f"{where}, row {row}: {key} is {flags[row]}; write true or false, 1 or 0")
    return flags.astype(bool)
