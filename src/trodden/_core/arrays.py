"""Array type names, and the base of the immutable records that hold arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = Any  # a SciPy sparse array, CSR unless stated


class ReadOnlyArrays:
    """For frozen dataclasses that own their arrays: makes those read-only too."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            for item in value.values() if isinstance(value, dict) else [value]:
                if isinstance(item, np.ndarray):
                    item.flags.writeable = False


def first(mask: Bools) -> int | None:
    """The position of the first true entry, if there is one."""
    return int(mask.argmax()) if mask.any() else None


def offsets_of(sizes: Ints) -> Ints:
    """Where each of some consecutive groups starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)])


def places_within(offsets: Ints) -> Ints:
    """Each row's position in its own group, none of which is empty. It needs no second array."""
    places = np.ones(offsets[-1], dtype=np.int64)
    places[offsets[:-1]] = 1 - np.diff(offsets[:-1], prepend=-1)
    return np.cumsum(places, out=places)


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """Runs of consecutive integers, one after another: `size` of them from each start."""
    return np.arange(sizes.sum()) + np.repeat(starts - offsets_of(sizes)[:-1], sizes)


def totals_by(groups: Ints, values: Floats, count: int) -> Floats:
    """The sum of the values in each of `count` groups."""
    return np.bincount(groups, values, count).astype(float, copy=False)


def distinct(integers: Ints, kind: type = np.int64) -> tuple[Ints, Ints]:
    """The sorted values, and each entry's place among them; without sorting if they lie close."""
    if not len(integers) or int(integers.max()) - int(low := integers.min()) > 2 * len(integers):
        values, places = np.unique(integers, return_inverse=True)
        return values, places.astype(kind, copy=False)
    shifted = np.subtract(integers, low, dtype=np.promote_types(integers.dtype, np.int32))
    present = np.zeros(int(shifted.max()) + 1, dtype=bool)
    present[shifted] = True
    return np.flatnonzero(present) + low, (np.cumsum(present, dtype=kind) - 1)[shifted]
