"""The loops that NumPy cannot express. Imported on first use, since Numba is slow to load.

They share a file because Numba's cache does not notice changes in another.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from trodden._core.arrays import Bools, Floats, Ints

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:  # no folder for the cache is writable
        return cast(Function, numba.njit(nogil=True)(function))


@_compiled
def gauss_seidel(
    offsets: Ints, columns: Ints, entries: Floats, diagonal: Ints, inverse: Floats, b: Floats
) -> Floats:
    """A forward and a backward sweep from 0. Row i's diagonal is `entries[diagonal[i]]`."""
    x = np.empty_like(b)
    for i in range(len(b)):
        total = b[i]
        for j in range(offsets[i], diagonal[i]):
            total -= entries[j] * x[columns[j]]
        x[i] = total * inverse[i]
    for i in range(len(b) - 1, -1, -1):
        total = 0.0
        for j in range(diagonal[i] + np.uint32(1), offsets[i + 1]):
            total += entries[j] * x[columns[j]]
        x[i] -= total * inverse[i]
    return x


@_compiled
def _draw(probabilities: Floats, start: int, stop: int, uniform: float) -> int:
    drawn = start
    for place in range(start, stop):
        if probabilities[place] > 0:  # so that rounding never picks what is impossible
            drawn = place
            uniform -= probabilities[place]
            if uniform < 0:
                break
    return drawn


@_compiled
def walk(
    moves: tuple[Ints, Ints, Floats],
    offsets: Ints,
    terminal: Bools,
    policy: Floats,
    starts: Ints,
    steps: Ints,
    limits: Ints,
    position: Ints,
    uniforms: Floats,
) -> tuple[Ints, Ints]:
    """Walk until the random numbers or the episodes run out.

    `position` is (episode, state, decisions so far) and is updated, so that the next call goes on.
    Returns the state and the chosen row for each step, with the row -1 at an episode's end.
    """
    move_offsets, successors, chances = moves
    states = np.empty(len(uniforms), dtype=np.int64)
    rows = np.empty(len(uniforms), dtype=np.int64)
    episode, state, taken = position[0], position[1], position[2]
    count = 0
    while count < len(uniforms) and episode < len(starts):
        if taken == 0:
            state = starts[episode]
        states[count] = state
        if terminal[state] or taken == limits[episode]:
            rows[count] = -1
            episode, taken = episode + 1, 0
        else:
            layer = min(steps[episode] + taken, len(policy) - 1)
            row = _draw(policy[layer], offsets[state], offsets[state + 1], uniforms[count, 0])
            move = _draw(chances, move_offsets[row], move_offsets[row + 1], uniforms[count, 1])
            rows[count], state, taken = row, successors[move], taken + 1
        count += 1
    position[0], position[1], position[2] = episode, state, taken
    return states[:count], rows[:count]
