"""Demonstrations as numbers in given spaces: the pairs that a policy is trained or scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, first
from trodden._core.errors import InputError
from trodden.data.demonstrations import Demonstrations, joined
from trodden.data.labels import Column
from trodden.data.table import Origin
from trodden.data.vectors import Vectors
from trodden.envs.columns import cells_of, rows_in
from trodden.envs.spaces import Space


@dataclass(frozen=True, eq=False)
class Pairs:
    """The decisions that have a positive weight, in time order within each episode."""

    demos: Demonstrations[Any]
    rows: Ints  # in the demonstrations
    observations: Floats
    actions: Floats
    weights: Floats
    acted: bool = True  # if not, each action is a stand-in: the middle of its space

    @classmethod
    def of(
        cls,
        demos: Demonstrations[Any],
        seen: Space,
        done: Space,
        owner: str,
        states_only: bool = False,
    ) -> "Pairs":
        """`owner` says in errors whose spaces these are."""
        acted, counts = demos.continues if states_only else demos.actions.filled, demos.weights > 0
        if states_only and not acted.any():
            raise InputError(
                f"{demos.origin.name}: there are no actions, nor any two steps in a row"
            )
        if not acted.any():
            raise InputError(
                f"{demos.origin.name}: there are no actions: no column action, nor action_0 and "
                "so on, that has values"
            )
        if (row := first(~acted & counts & demos.continues)) is not None:
            raise demos.origin.error(row, "the action is empty or NaN, but the episode goes on")
        rows = np.flatnonzero(acted & counts)
        if not len(rows):
            raise InputError(f"{demos.origin.name}: there are no decisions with a positive weight")
        origin = demos.origin.take(rows)
        observations = rows_in(seen, demos.states.take(rows), origin, owner)
        if states_only:
            actions = np.tile(done.middle, (len(rows), 1))
        else:
            actions = rows_in(done, demos.actions.take(rows), origin, owner)
        return cls(demos, rows, observations, actions, demos.weights[rows], not states_only)

    @classmethod
    def join(cls, parts: Sequence["Pairs"], seen: Space, done: Space) -> "Pairs":
        """One after another, whatever order and names their files gave the columns."""

        def alike(space: Space, cells: Column | Vectors, origin: Origin) -> Column | Vectors:
            if space.labels is not None:
                return cells
            return cells_of(space, rows_in(space, cells, origin, "the model"))

        acted, each = parts[0].acted, []
        for demos in (part.demos for part in parts):
            states = alike(seen, demos.states, demos.origin)
            actions = (
                alike(done, demos.actions, demos.origin) if acted else Column.empty(len(states))
            )
            each.append(replace(demos, states=states, actions=actions))
        return cls.of(joined(each), seen, done, "the model", not acted)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Bools) -> "Pairs":
        arrays = self.observations[chosen], self.actions[chosen], self.weights[chosen]
        return Pairs(self.demos, self.rows[chosen], *arrays, self.acted)

    def reweighted(self, factors: Floats | Bools) -> "Pairs":
        return replace(self, weights=self.weights * factors)

    @cached_property
    def episodes(self) -> Ints:
        """The episode of each pair, numbered without gaps."""
        return np.unique(self.demos.episode_codes[self.rows], return_inverse=True)[1]

    @cached_property
    def opens(self) -> Bools:
        """Whether each pair is its episode's first."""
        return np.diff(self.episodes, prepend=-1) > 0

    @property
    def closes(self) -> Bools:
        """Whether each pair is the last that its episode had, before any thinning."""
        demos = self.demos
        episodes = demos.episode_codes[self.rows]
        elapsed = demos.steps[self.rows] - demos.steps[demos.offsets[episodes]]
        return elapsed == demos.true_lengths[episodes] - 1

    def successors(self, seen: Space) -> Floats:
        """The next observation after each pair, or its own where that is not known."""
        rows, demos = self.rows + self.demos.continues[self.rows], self.demos
        return rows_in(seen, demos.states.take(rows), demos.origin.take(rows), "the model")

    @cached_property
    def follows(self) -> Bools:
        """Whether each pair came one step after the one before it."""
        return ~self.opens & (np.diff(self.demos.steps[self.rows], prepend=0) == 1)
