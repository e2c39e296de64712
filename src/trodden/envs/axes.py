"""Arrays that hold the same numbers with their axes in another order, as images often do."""

from functools import cache
from math import prod

import numpy as np

from trodden._core.arrays import Ints


def long_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """An axis of length 1 does not change the order of the numbers."""
    return tuple(side for side in shape if side != 1)


def is_laid_out_as(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    """Whether reshaping is right. A flat row says nothing of its axes, and is taken as it is."""
    have, want = long_axes(shape), long_axes(wanted)
    return have == want or min(len(have), len(want)) < 2


@cache
def channels_moved(shape: tuple[int, ...], wanted: tuple[int, ...]) -> Ints | None:
    """The place of each wanted number, if the two are channels first and channels last.

    Any other pair may be a transposed, reshaped or different array.
    """
    have, want = long_axes(shape), long_axes(wanted)
    for source, target in ((-3, -1), (-1, -3)):
        if len(have) >= 3 and have[source] < sorted(have[-3:])[1]:
            places = np.moveaxis(np.arange(prod(have)).reshape(have), source, target)
            if places.shape == want:
                return places.ravel()
    return None
