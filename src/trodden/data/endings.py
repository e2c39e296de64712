"""How an episode came to its last row."""

from enum import IntEnum


class Ending(IntEnum):
    UNFLAGGED = 0
    TERMINATED = 1
    TRUNCATED = 2
