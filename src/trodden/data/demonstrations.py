"""Recorded behaviour: episodes of any lengths, as flat arrays and offsets."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import Any, Generic

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import TypeVar

from trodden._core.arrays import Bools, Floats, Ints, ReadOnlyArrays, offsets_of, places_within
from trodden._core.errors import EmptyError, InputError, check_whole, counted
from trodden._core.files import PathLike
from trodden._core.progress import task
from trodden.data.clocks import Periods
from trodden.data.datasets.episodes import Episodes, Recording
from trodden.data.datasets.recognising import read_dataset
from trodden.data.endings import Ending
from trodden.data.episode_tables import read_episode_table
from trodden.data.labels import MISSING, Column, Labels, folded
from trodden.data.renaming import ColumnNames, using_columns
from trodden.data.saving import as_columns, write_demonstrations
from trodden.data.table import Origin
from trodden.data.vectors import Vectors
from trodden.data.writing import plain_columns

Cells = TypeVar("Cells", bound=Column | Vectors, default=Column, covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class Demonstrations(ReadOnlyArrays, Generic[Cells]):
    """Episodes in the order of their labels. Episode i has the rows `offsets[i]:offsets[i + 1]`."""

    episodes: Labels
    offsets: Ints
    endings: Ints  # an Ending per episode
    states: Cells  # labels, or rows of numbers
    actions: Cells
    steps: Ints
    weights: Floats  # each row's total: its sampling weight times its count
    origin: Origin
    cluster: str | None = None  # the column that `clusters` came from
    clusters: Column | None = None
    edges: Column | None = None  # of a graph
    recording: Recording | None = None
    lacks_timeouts: bool = False  # see `cut_at`
    presumed_limit: int | None = None  # the length at which a flag of termination was doubted
    counts: Floats | None = None  # how many times each row was observed, if the table says
    periods: Periods | None = None

    @classmethod
    def read(
        cls,
        source: Any,
        *,
        columns: ColumnNames | None = None,
        cluster: str | None = None,
        discrete: bool = False,
        trips: bool = False,
    ) -> "Demonstrations[Any]":
        """Read a file, a dataset, a data frame, a dict of columns, or bare arrays.

        The columns are `episode`; `state` or `obs_0`...; `action` or `action_0`...; and optionally
        `step`, `count` (repeats of the row), `weight` (a sampling weight), `terminated` and
        `truncated`. An .npz file or a dict may instead hold the arrays `observations`, `actions`
        and `terminals`. Bare arrays are rows of (episode, state, action), or a list of episodes
        that are each a list of (state, action). The datasets of Minari, D4RL, robomimic, LeRobot
        and imitation are known by their paths.

        `columns` gives your own names for ours, as in `{"episode": "trip_id"}`, or picks a
        dataset's arrays, as in `{"obs": ["position", "goal"]}`.
        `cluster` names a column, such as a driver, whose rows belong together in standard errors
        and held-out splits. `discrete` insists on labels for states and actions. `trips` are on a
        graph, where a column `edge` may stand beside `state` or in its place.
        """
        if not isinstance(source, Demonstrations):
            with task("Reading demonstrations"), using_columns(columns):
                source = _read(source, "demonstrations", cluster, discrete, trips)
        if discrete and not source.are_discrete:
            raise InputError(
                f"{source.origin.name} has rows of numbers where the exact methods need a state "
                "and an action; bc and mcteil take those"
            )
        return source._clustered_by(cluster)

    @classmethod
    def join(cls, sources: Sequence[Any]) -> "Demonstrations":
        """The discrete episodes of several sources one after another, numbered afresh from 0."""
        if not (parts := [cls.read(source, discrete=True) for source in sources]):
            raise InputError("join needs at least one set of demonstrations")
        return joined(parts)

    def _clustered_by(self, cluster: str | None) -> "Demonstrations[Cells]":
        if cluster is None or folded(cluster) == folded(self.cluster or ""):
            return self
        if folded(cluster) == "episode":
            return replace(
                self, cluster=cluster, clusters=Column(self.episodes, self.episode_codes)
            )
        raise InputError(
            f"{self.origin.name} was read without its column {cluster!r}; "
            f"use Demonstrations.read(..., cluster={cluster!r})"
        )

    def __len__(self) -> int:
        return len(self.episodes)

    def __repr__(self) -> str:
        rows = counted(len(self.steps), "row")
        return f"<Demonstrations: {counted(len(self), 'episode')}, {rows}>"

    @property
    def are_discrete(self) -> bool:
        """Whether states and actions are both labels."""
        return isinstance(self.states, Column) and isinstance(self.actions, Column)

    @property
    def lengths(self) -> Ints:
        """The number of rows in each episode."""
        return np.diff(self.offsets)

    @property
    def last_rows(self) -> Ints:
        return self.offsets[1:] - 1

    @cached_property
    def episode_codes(self) -> Ints:
        """The episode of each row."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def continues(self) -> Bools:
        """Whether each row's successor is the next row: not at an ending, nor across a gap."""
        continues = np.append(np.diff(self.steps) == 1, False)
        continues[self.last_rows] = False
        return continues

    @property
    def decided(self) -> Bools:
        """The rows that hold a decision with a positive weight."""
        return (self.actions.filled | self.continues) & (self.weights > 0)

    @property
    def true_lengths(self) -> Ints:
        """The number of actions in each episode, those in gaps included."""
        last = self.last_rows
        return self.steps[last] - self.steps[self.offsets[:-1]] + self.actions.filled[last]

    @property
    def gaps(self) -> int:
        """How often `step` jumps within an episode."""
        return int(np.count_nonzero(~self.continues)) - len(self)

    def successors(self, codes: Ints) -> Ints:
        """Given a code per row, that of each row's successor, or MISSING."""
        return np.where(self.continues, np.roll(codes, -1), MISSING)

    def totals(self) -> dict[str, Any]:
        """How many episodes, rows and decisions there are, and how the episodes end."""
        return {
            "episodes": len(self),
            "rows": len(self.steps),
            "decisions": int(np.count_nonzero(self.decided)),
            "endings": {end.name.lower(): int(np.sum(self.endings == end)) for end in Ending},
        }

    def take(self, episodes: ArrayLike | slice) -> "Demonstrations[Any]":
        """Some of the episodes, by position, slice or mask, in their present order."""
        chosen = np.zeros(len(self), dtype=bool)
        with suppress(IndexError):
            chosen[episodes if isinstance(episodes, slice) else np.asarray(episodes)] = True
        if not chosen.any():
            raise InputError(
                f"take needs some of the positions 0 to {len(self) - 1}, and no others"
            )
        return self.of_rows(chosen[self.episode_codes])

    def thinned(self, every: int, offset: int | Ints = 0) -> "Demonstrations[Any]":
        """Each episode's decisions number `offset`, `offset + every` and so on.

        Their successors and each episode's first and last rows stay too, with weight 0, so that
        no move, length or ending changes. There may be an offset for each episode.
        """
        every = check_whole("thin", every, 1)
        offsets = np.broadcast_to(offset, len(self))[self.episode_codes]
        places = np.arange(len(self.steps)) - self.offsets[self.episode_codes]
        chosen = (places % every == offsets % every) & (self.actions.filled | self.continues)
        rows = chosen | np.roll(chosen & self.continues, 1) | (places == 0)
        rows[self.last_rows] = True
        return replace(self, weights=self.weights * chosen).of_rows(rows)

    def cut_at(self, limit: int | None) -> "Demonstrations[Any]":
        """Flat arrays without `timeouts` run on where an environment's time limit reset it."""
        if not (self.lacks_timeouts and limit and self.steps.max() >= limit):
            return self
        steps = self.steps % limit
        offsets = np.union1d(self.offsets, np.flatnonzero(steps == 0))
        endings = np.full(len(offsets) - 1, Ending.TRUNCATED)
        endings[offsets.searchsorted(self.offsets[1:]) - 1] = self.endings
        episodes = Labels.range(len(endings))
        cut = replace(self, episodes=episodes, offsets=offsets, endings=endings, steps=steps)
        return replace(cut, cluster=None, clusters=None)._clustered_by(self.cluster)

    def batches(self, rows: int) -> Iterator["Demonstrations[Any]"]:
        """Runs of whole episodes with about so many rows, as views."""
        cuts = np.unique([*self.offsets.searchsorted(range(0, self.offsets[-1], rows)), len(self)])
        for start, stop in pairwise(cuts):
            offsets = self.offsets[start : stop + 1]
            yield self.part(slice(start, stop), offsets - offsets[0], slice(*offsets[[0, -1]]))

    def of_rows(self, rows: Bools) -> "Demonstrations[Any]":
        lengths = np.bincount(self.episode_codes[rows], minlength=len(self))
        return self.part(lengths > 0, offsets_of(lengths[lengths > 0]), rows)

    def part(
        self, episodes: Bools | slice, offsets: Ints, rows: Ints | Bools | slice
    ) -> "Demonstrations[Any]":
        return Demonstrations(
            Labels(self.episodes.values[episodes]),
            offsets,
            self.endings[episodes],
            self.states.take(rows),
            self.actions.take(rows),
            self.steps[rows],
            self.weights[rows],
            self.origin.take(rows),
            self.cluster,
            self.clusters and self.clusters.take(rows),
            self.edges and self.edges.take(rows),
            self.recording and self.recording.take(rows),
            self.lacks_timeouts,
            self.presumed_limit,
            counts=None if self.counts is None else self.counts[rows],
            periods=self.periods and self.periods.take(rows),
        )

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """The columns that `read` takes, ready for `pandas.DataFrame`."""
        return plain_columns(as_columns(self))

    def save(self, path: PathLike) -> None:
        """Write what `read` takes, in the format that the name asks for.

        That is arrays for `.npz`, a new Minari dataset for a version such as `expert-v0`, and
        otherwise a table. Minari gets the rewards of episodes that were run here, and else NaN.
        """
        with task("Writing demonstrations"):
            write_demonstrations(path, self)


def joined(parts: Sequence[Demonstrations[Any]]) -> Demonstrations[Any]:
    """Any rows of numbers must have the same columns."""

    def chained(name: str) -> NDArray[Any]:
        return np.concatenate([attrgetter(name)(part) for part in parts])

    clusters = [part.clusters for part in parts if part.clusters]
    # Episodes of different parts may have the same label.
    by_episode = all(folded(part.cluster) == "episode" for part in parts)
    clustered = len(clusters) == len(parts) and not by_episode
    edges = [part.edges or Column.empty(len(part.steps)) for part in parts]
    counts = [np.broadcast_to(1.0, len(p.steps)) if p.counts is None else p.counts for p in parts]
    period = next((part.periods for part in parts if part.periods), None)
    periods = [part.periods.values if part.periods else part.steps for part in parts]
    name = " and ".join(dict.fromkeys(part.origin.name for part in parts))
    whole = Demonstrations(
        Labels.range(sum(map(len, parts))),
        offsets_of(chained("lengths")),
        chained("endings"),
        type(parts[0].states).join([part.states for part in parts]),
        type(parts[0].actions).join([part.actions for part in parts]),
        chained("steps"),
        chained("weights"),
        Origin(name, chained("origin.row_numbers")),
        parts[0].cluster if clustered else None,
        Column.join(clusters) if clustered else None,
        Column.join(edges) if any(part.edges for part in parts) else None,
        counts=np.concatenate(counts) if any(p.counts is not None for p in parts) else None,
        periods=period and Periods(period.name, np.concatenate(periods)),
    )
    return whole._clustered_by("episode" if by_episode else None)


def read_unlabeled(
    source: Any, cluster: str | None = None, *, trips: bool = False, discrete: bool = True
) -> Demonstrations[Any] | None:
    """None for an empty table, or one without a decision, as well as for None."""
    if source is None:
        return None
    if not isinstance(source, Demonstrations):
        try:
            with task("Reading unlabeled episodes"):
                source = _read(source, "unlabeled", cluster, discrete, trips)
        except EmptyError:
            return None
    demos = Demonstrations.read(source, cluster=cluster, discrete=discrete)
    return demos if demos.edges or demos.decided.any() else None


def _read(
    source: Any, role: str, cluster: str | None, discrete: bool, trips: bool
) -> Demonstrations[Any]:
    if episodes := read_dataset(source):
        return from_episodes(episodes)
    return Demonstrations(**read_episode_table(source, role, cluster, discrete, trips))


def from_episodes(read: Episodes) -> Demonstrations[Any]:
    rows = read.offsets[-1]
    return Demonstrations(
        read.labels or Labels.range(len(read.endings)),
        read.offsets,
        read.endings,
        read.observations,
        read.actions,
        places_within(read.offsets) if read.steps is None else read.steps,
        np.broadcast_to(1.0, rows),
        read.origin,
        recording=read.recording,
        lacks_timeouts=read.lacks_timeouts,
        presumed_limit=read.presumed_limit,
    )
