"""What every dataset format is read into, and the collecting of it an episode at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, first, offsets_of
from trodden._core.errors import EmptyError, InputError, counted
from trodden.data.datasets.stacking import Parts, Stack, Stored, read_flags, row_count
from trodden.data.endings import Ending, stopped_by_a_clock
from trodden.data.labels import Column, Labels
from trodden.data.renaming import renamings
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
    presumed_limit: int | None = None  # see `doubting_terminals`

    def doubting_terminals(self, lengths: Ints, other_longest: Ending) -> "Episodes":
        """For a file whose one flag may be set at a time limit, which only the longest can meet.

        They are cut off if a clock seems to have stopped them, and else get `other_longest`.
        Their length is kept, since an environment can tell better.
        """
        ended = self.endings == Ending.TERMINATED
        endings = np.where(ended & (lengths == lengths.max()), other_longest, self.endings)
        endings[stopped_by_a_clock(lengths, ended)] = Ending.TRUNCATED
        limit = int(lengths.max()) if (endings != self.endings).any() else None
        return replace(self, endings=endings, presumed_limit=limit)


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

    def check_counts(self, number: int, observations: Parts, actions: Parts, final: bool) -> int:
        """The number of actions. `final` is whether the format keeps a last observation."""
        where = self.where(number)
        rows = row_count(where, "observations", observations)
        moves = row_count(where, "actions", actions)
        if rows != moves + final:
            raise InputError(
                f"{where} has {counted(moves, 'action')} and {counted(rows, 'observation')}, but "
                f"this format needs {counted(moves + final, 'observation')}; it is not known which "
                "belong together, so mend or remove the episode"
            )
        return moves

    def add(
        self,
        number: int,
        observations: Parts,
        actions: Parts,
        flags: Mapping[Ending, Stored],
        *,
        final: bool,
        successors: Parts | None = None,
    ) -> None:
        """There is an observation for each action, and with `final` one more.

        Of the flags and of the observations' successors, only the last row counts.
        """
        where, moves = self.where(number), self.check_counts(number, observations, actions, final)
        rows = moves + final
        self._observations.add(where, observations)
        self._actions.add(where, actions)
        if successors:
            if (count := row_count(where, "next observations", successors)) != moves:
                raise InputError(f"{where} has {moves:,} actions and {count:,} next observations")
            self._observations.add(where, successors, range(moves - 1, moves))
            rows += 1
        if rows > moves:
            self._actions.add_gap()
        raised = [end for end in flags if self._is_raised(where, end, flags[end], moves)]
        self._endings.append(min(raised, default=Ending.UNFLAGGED))  # terminated wins
        self._numbers.append(number)
        self._lengths.append(rows)

    def _is_raised(self, where: str, ending: Ending, stored: Stored, moves: int) -> bool:
        name = ending.name.lower()
        flags = read_flags(where, name, stored, moves)
        # An array that the user picked may well flag successes along the way.
        if name not in renamings() and (row := first(flags[:-1] > flags[1:])) is not None:
            raise InputError(
                f"{where}, row {row}: the episode is {name} here, but it goes on; divide it there, "
                "or clear the flag"
            )
        return bool(flags[-1])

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
