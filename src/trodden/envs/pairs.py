"""Demonstrations as numbers in given spaces: the pairs that a policy is trained or scored on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, first
from trodden._core.errors import InputError
from trodden.data.demonstrations import Demonstrations
from trodden.envs.columns import rows_in
from trodden.envs.spaces import Space


@dataclass(frozen=True, eq=False)
class Pairs:
    """The decisions that have a positive weight, in time order within each episode."""

    demos: Demonstrations[Any]
    rows: Ints  # in the demonstrations
    observations: Floats
    actions: Floats
    weights: Floats

    @classmethod
    def of(cls, demos: Demonstrations[Any], seen: Space, done: Space, owner: str) -> "Pairs":
        """`owner` says in errors whose spaces these are."""
        acted, counts = demos.actions.filled, demos.weights > 0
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
        actions = rows_in(done, demos.actions.take(rows), origin, owner)
        return cls(demos, rows, observations, actions, demos.weights[rows])

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Bools) -> "Pairs":
        arrays = self.observations[chosen], self.actions[chosen], self.weights[chosen]
        return Pairs(self.demos, self.rows[chosen], *arrays)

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

    @cached_property
    def follows(self) -> Bools:
        """Whether each pair came one step after the one before it."""
        return ~self.opens & (np.diff(self.demos.steps[self.rows], prepend=0) == 1)
