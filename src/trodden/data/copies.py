"""Episodes that are the same as others, row for row."""

from hashlib import blake2b
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Ints
from trodden.data.demonstrations import Demonstrations
from trodden.data.labels import MISSING, Column

LONG_ENOUGH = 20  # rows; shorter episodes repeat by chance
_AT_ONCE = 1 << 20  # numbers


def episode_prints(demos: Demonstrations[Any]) -> Ints:
    """A hash of each episode's states and actions, which no code for a label affects."""
    width = max(len(getattr(cells, "names", "1")) for cells in (demos.states, demos.actions))
    prints = []
    for batch in demos.batches(max(_AT_ONCE // width, 1)):
        rows: Any = (np.arange(len(batch.steps)) - batch.offsets[batch.episode_codes]).astype(
            np.uint64
        )
        for cells in filter(None, (batch.states, batch.actions, batch.edges)):
            rows = _stirred(_stirred(rows) + _row_prints(cells))
        prints.append(np.add.reduceat(rows, batch.offsets[:-1]))
    return np.concatenate(prints)


def _row_prints(cells: Any) -> Ints:
    if not isinstance(cells, Column):
        # In single precision, and without the signs of 0 and NaN, as another format may hold them.
        bits = (
            (np.nan_to_num(cells.in_double().values, nan=-1e30) + 0.0)
            .clip(-3e38, 3e38)
            .astype(np.float32)
        )
        places = np.arange(bits.shape[1], dtype=np.uint64) << np.uint64(32)
        return _stirred(np.ascontiguousarray(bits).view(np.uint32) + places).sum(axis=1)
    used, codes = np.unique(cells.codes, return_inverse=True)
    texts = (b"" if code == MISSING else str(cells.labels[code]).encode() for code in used)
    digests = b"".join(blake2b(text, digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, dtype=np.uint64)[codes]


def _stirred(bits: Any) -> Ints:
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return bits ^ (bits >> np.uint64(29))


def first_copies(demos: Demonstrations[Any]) -> Ints:
    """For each episode, the first of which it is a copy; or else itself."""
    firsts, places = np.unique(episode_prints(demos), return_index=True, return_inverse=True)[1:]
    return np.where(telling(demos), firsts[places], np.arange(len(demos)))


def telling(demos: Demonstrations[Any]) -> Bools:
    """The episodes that would not be like another by chance."""
    return (demos.lengths >= LONG_ENOUGH) | (
        not isinstance(demos.states, Column) and demos.lengths > 2
    )


def repeats_of(some: Demonstrations[Any], others: Demonstrations[Any]) -> Bools:
    """Which of the others are among these: alike, and either long or called the same too."""
    ours, theirs = episode_prints(some), episode_prints(others)
    namesakes = some.episodes.codes(others.episodes)
    same = (namesakes != MISSING) & (ours[namesakes] == theirs)
    return same | (np.isin(theirs, ours) & telling(others))
