"""Moves that look like a reset of the environment, where no episode ends."""

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints
from trodden.data.vectors import Vectors

_TIMES_FARTHER = 5
_SHARE = 1 / 4  # of the columns, and two at least: one alone may be an angle that wraps round
_BLOCK = 2**21  # numbers


def jumps(observations: Vectors, continues: Bools) -> Ints:
    """The rows after which many columns move far more than usual, and than just before or after."""
    if observations.shapes:  # any move may change most of an image's pixels, or few
        return np.zeros(0, int)
    found, size = [np.zeros(0, int)], max(_BLOCK // len(observations.names), 1000)
    for start in range(0, len(observations) - 1, size):
        before = max(start - 1, 0)  # so that each move has both of its neighbours
        moves = np.abs(
            np.diff(observations.values[before : start + size + 2].astype(float), axis=0)
        )
        rows = before + np.flatnonzero(_stand_out(moves * continues[before:][: len(moves), None]))
        found.append(rows[(start <= rows) & (rows < start + size)])
    return np.concatenate(found)


def _stand_out(moves: Floats) -> Bools:
    moves = moves[:, moves.any(axis=0)]
    usual = [np.median(own[own > 0]) for own in moves.T]
    padded = np.pad(moves, ((1, 1), (0, 0)))
    far = moves > _TIMES_FARTHER * np.maximum(np.maximum(padded[:-2], padded[2:]), usual)
    return far.sum(axis=1) >= max(_SHARE * len(usual), 2 if len(usual) > 1 else 1)
