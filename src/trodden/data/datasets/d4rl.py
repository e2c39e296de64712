"""What the flags and successors of D4RL's flat arrays do not mean."""

import numpy as np

from trodden._core.arrays import Bools, Ints
from trodden.data.labels import Column
from trodden.data.vectors import Vectors

_LEAST_APPROACH = 4  # rows without a flag, for each run of flags


def without_runs(terminals: Bools, stops: Bools, observations: Column | Vectors) -> Bools:
    """AntMaze flags every row near its goal, and walks on. Only the last of such a run is kept.

    Episodes of one step make runs too, so runs must be the rule, be walked up to, and begin with
    an ordinary move and no reset. `stops` are the rows known to end an episode.
    """
    inner = np.append(terminals[:-1] & terminals[1:] & ~stops[:-1], False)
    arrivals = np.flatnonzero(inner[1:] & ~terminals[:-1] & ~stops[:-1]) + 1
    if (
        isinstance(observations, Column)
        or not len(arrivals)
        or 2 * inner.sum() < terminals.sum()
        or np.sum(~terminals) < _LEAST_APPROACH * len(arrivals)
    ):
        return terminals
    before, after = (_stride(observations, arrivals[:1000] + shift) for shift in (-1, 0))
    return terminals & ~inner if after <= 2 * before else terminals


def _stride(observations: Vectors, rows: Ints) -> float:
    moves = np.subtract(observations.values[rows + 1], observations.values[rows], dtype=float)
    return float(np.median(np.linalg.norm(moves, axis=1)))


def borrowed_successors(flags: Bools, leads_on: Bools, observations: Column | Vectors) -> Bools:
    """The flagged rows whose next observation is only the next episode's first.

    `qlearning_dataset` gives every terminal row such a one. Where only some rows have it, or the
    observations are labels or stand still, it may well be true.
    """
    rows = np.flatnonzero(flags[:-1])
    if isinstance(observations, Vectors) and len(rows) and leads_on[rows].all():
        return flags & (_stride(observations, rows[:1000]) > 0)
    return np.zeros_like(flags)
