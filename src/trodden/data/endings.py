"""How an episode came to its last row."""

from enum import IntEnum

import numpy as np

from trodden._core.arrays import Bools, Ints

NO_COINCIDENCE = 50  # steps; episodes that share such a length were stopped by a clock


class Ending(IntEnum):
    UNFLAGGED = 0
    TERMINATED = 1
    TRUNCATED = 2


def piled_up(lengths: Ints, ended: Bools) -> Bools:
    """The ended episodes of the greatest length, if no other is as common: as at a time limit."""
    longest = ended & (lengths == lengths.max())
    others = np.unique(lengths[~longest], return_counts=True)[1]
    return longest & (longest.sum() > others.max(initial=1))


def stopped_by_a_clock(lengths: Ints, ended: Bools) -> Bools:
    return piled_up(lengths, ended) & (lengths >= NO_COINCIDENCE)
