"""What every dataset format is read into, and the collecting of it an episode at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, offsets_of
from trodden._core.errors import EmptyError, InputError, counted
from trodden.data.datasets.stacking import Parts, Stack, Stored, read_flags, row_count
from trodden.data.endings import Ending
from trodden.data.labels import Column, Labels
from trodden.data.table import Origin
from trodden.data.vectors import Vectors


@dataclass(frozen=True, eq=False)
class Recording:
    """What is known of episodes that were run here, beyond what is learned from."""

    rewards: Floats  # for each row; NaN where it has no action
    observation_space: Any
    action_space: Any
    env_spec: str | None  # Gymnasium's JSON

    def take(self, rows: Ints | Bools | slice) -> "Recording":
        return replace(self, rewards=self.rewards[rows])


@dataclass(frozen=True)
class Episodes:
    """Rows in time order. An episode's last row may have an observation and no action."""

    offsets: Ints
    endings: Ints
    observations: Column | Vectors
    actions: Column | Vectors
    origin: Origin
    labels: Labels | None = None  # by default from 0
    steps: Ints | None = None  # by default from 0, without gaps
    recording: Recording | None = None
    lacks_timeouts: bool = False  # so that episodes may run on past the environment's time limit


@dataclass(frozen=True, eq=False)
class EpisodeOrigin(Origin):
    """For a dataset whose rows are counted within each episode."""

    offsets: Ints
    labels: Labels

    def error(self, row: int | np.integer[Any], cause: str) -> InputError:
        place = self.row_numbers[row]
        episode = self.offsets.searchsorted(place, side="right") - 1
        within = place - self.offsets[episode]
        return InputError(f"{self.name}, episode {self.labels[episode]}, row {within}: {cause}")

    def take(self, rows: Ints | Bools | slice) -> Origin:
        return replace(self, row_numbers=self.row_numbers[rows])


def counting(rows: int) -> Ints:
    """From 0, in half the bytes where those will do."""
    return np.arange(rows, dtype=np.int32 if rows < 2**31 else np.int64)


def numbered_origin(name: str, offsets: Ints, labels: Labels) -> Origin:
    return EpisodeOrigin(name, counting(offsets[-1]), offsets, labels)


class Collector:
    """Takes episodes in the order of their numbers."""

    def __init__(self, name: object) -> None:
        self._name = str(name)
        self._observations, self._actions = Stack("observations"), Stack("actions", gaps=True)
        self._numbers: list[int] = []
        self._lengths: list[int] = []
        self._endings: list[int] = []

    def where(self, number: int) -> str:
        return f"{self._name}, episode {number}"

    def add(
        self,
        number: int,
        observations: Parts,
        actions: Parts,
        flags: Mapping[Ending, Stored],
        successors: Parts | None = None,
    ) -> None:
        """There is an observation for each action, and perhaps one more.

        Of the flags and of the observations' successors, only the last row counts.
        """
        where = self.where(number)
        rows = row_count(where, "observations", observations)
        moves = row_count(where, "actions", actions)
        if rows - moves not in (0, 1):
            raise InputError(
                f"{where} has {counted(moves, 'action')} and {counted(rows, 'observation')}; "
                "there must be as many observations, or one more"
            )
        self._observations.add(where, observations)
        self._actions.add(where, actions)
        if successors and rows == moves:
            if (count := row_count(where, "next observations", successors)) != moves:
                raise InputError(f"{where} has {moves:,} actions and {count:,} next observations")
            self._observations.add(where, successors, range(moves - 1, moves))
            rows += 1
        if rows > moves:
            self._actions.add_gap()
        raised = (e for e in flags if read_flags(where, e.name.lower(), flags[e], moves)[-1])
        self._endings.append(min(raised, default=Ending.UNFLAGGED))  # terminated wins
        self._numbers.append(number)
        self._lengths.append(rows)

    def episodes(self) -> Episodes:
        if not self._numbers:
            raise EmptyError(f"{self._name}: there are no episodes")
        offsets, labels = offsets_of(np.array(self._lengths)), Labels(np.array(self._numbers))
        return Episodes(
            offsets,
            np.array(self._endings),
            self._observations.cells(),
            self._actions.cells(),
            numbered_origin(self._name, offsets, labels),
            labels,
        )
