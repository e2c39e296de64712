"""How a change of reward flows back into values under one policy, and occupancy forward.

The two are adjoint. Arrays have a leading axis of layers: one without a horizon, and otherwise
one per step and a last one in which only the rewards for arriving are earned.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from trodden._core.arrays import Floats, Sparse
from trodden.data.segments import Segments
from trodden.exact.linear import System, Systems

Watcher: TypeAlias = Callable[[int, Floats], None]
_LARGE = 2000  # states


@dataclass(eq=False)
class Flow(ABC):
    """Inputs and results may have a trailing axis, to treat several directions at once."""

    segments: Segments
    probabilities: Floats  # layers x rows
    moves: Callable[[int], Sparse]  # for each layer, d q / d (next values)

    @abstractmethod
    def following(self, layer: int) -> int:
        """The layer whose values this layer's actions lead to."""

    @abstractmethod
    def values(self, rewards: Floats, tolerance: float, watch: Watcher | None = None) -> Floats:
        """The expected discounted sum of the rewards, per layer and state.

        `watch` is handed any layer's action values that are worked out on the way, to use up.
        """

    @abstractmethod
    def visits(
        self, sources: Floats | None, pushes: Floats | None, tolerance: float
    ) -> tuple[Floats, Floats]:
        """Discounted visits per layer and state, and per row summed over the layers.

        Mass enters at states (`sources`) and at rows (`pushes`), and then follows the policy.
        """

    def release(self) -> None:
        """Let go of any large factorisation. It is made again if it is needed."""
        if len(self.segments) > _LARGE:
            vars(self).pop("system", None)

    def action_values(self, rewards: Floats, values: Floats, layer: int) -> Floats:
        q: Floats = self.moves(layer) @ values[self.following(layer)]
        q += rewards
        return q

    def _taken(self, visits: Floats, layer: int) -> Floats:
        """Visits to states, shared out among their rows."""
        return (self.segments.spread(visits).T * self.probabilities[layer]).T

    def _policy(self, layer: int) -> Sparse:
        return self.segments.weighted(self.probabilities[layer])


@dataclass(eq=False)
class StationaryFlow(Flow):
    systems: Systems

    @cached_property
    def system(self) -> System:
        return self.systems.build(self.probabilities[0], self.moves(0))

    @cached_property
    def _arrivals(self) -> Sparse:
        return self.moves(0).T

    def __reduce__(self) -> tuple[Any, ...]:
        """For other processes, to which a factorisation cannot travel."""
        return StationaryFlow, (self.segments, self.probabilities, self.moves, self.systems)

    def following(self, layer: int) -> int:
        return 0

    def values(self, rewards: Floats, tolerance: float, watch: Watcher | None = None) -> Floats:
        return self.system.solve(self._policy(0) @ rewards, tolerance)[None]

    def visits(
        self, sources: Floats | None, pushes: Floats | None, tolerance: float
    ) -> tuple[Floats, Floats]:
        entering = 0 if pushes is None else self._arrivals @ pushes[0]
        if sources is not None:
            entering = entering + sources[0]
        states = self.system.solve(np.asarray(entering), tolerance, transpose=True)
        rows = self._taken(states, 0)
        if pushes is not None:
            rows += pushes[0]
        return states[None], rows


class SteppedFlow(Flow):
    def following(self, layer: int) -> int:
        return min(layer + 1, len(self.probabilities) - 1)  # the last has no moves to speak of

    def values(self, rewards: Floats, tolerance: float, watch: Watcher | None = None) -> Floats:
        last = len(self.probabilities) - 1
        values = np.empty((last + 1, len(self.segments), *rewards.shape[1:]))
        values[last] = self._policy(last) @ rewards
        for layer in reversed(range(last)):
            q = self.action_values(rewards, values, layer)
            values[layer] = self._policy(layer) @ q
            if watch:
                watch(layer, q)
        return values

    def visits(
        self, sources: Floats | None, pushes: Floats | None, tolerance: float
    ) -> tuple[Floats, Floats]:
        layers, rows = self.probabilities.shape
        directions = np.asarray(pushes if sources is None else sources).shape[2:]
        states = np.zeros((layers, len(self.segments), *directions))
        if sources is not None:
            states += sources
        total, moves = np.zeros((rows, *directions)), None
        for layer in range(layers):
            taken = self._taken(states[layer], layer)
            if pushes is not None:
                taken += pushes[layer]
            total += taken
            if layer + 1 < layers:
                if self.moves(layer) is not moves:  # they differ only under optimistic planning
                    moves = self.moves(layer)
                    arrive = moves.T
                states[layer + 1] += arrive @ taken
        return states, total
