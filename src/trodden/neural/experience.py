"""What the learner did, and what the demonstrator did, in standard units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden.envs.pairs import Pairs
from trodden.neural.heads import Head
from trodden.neural.networks import Array, library
from trodden.neural.policy import NeuralPolicy

_BEYOND = 1.5  # least standard deviations


class Experience(NamedTuple):
    """Steps x environments, then the entries. Every row is a real step."""

    inputs: Array
    last: Array  # the component of the action before
    actions: Array  # as drawn
    clipped: Array  # as the environment got them
    next_inputs: Array  # the true successor, even where the episode stops
    terminated: Array
    stopped: Array  # terminated or cut off

    def flat(self) -> "Experience":
        return Experience(*(array.reshape(-1, *array.shape[2:]) for array in self))

    def pairs(self, head: Head) -> Array:
        return pair_features(head, self.inputs[..., :-1], self.clipped)


def pair_features(head: Head, observations: Array, actions: Array) -> Array:
    parts = head.observation.features(observations), head.action.features(actions)
    return library(observations).concatenate(parts, axis=-1)


@dataclass(frozen=True, eq=False)
class Shown:
    """The demonstrated pairs, with their actions clipped as the learner's are."""

    pairs: Pairs
    head: Head
    observations: Floats
    actions: Floats
    targets: Floats  # the same, but a little beyond any bound that they touch
    ending_rates: tuple[float, float] = (0.0, 0.0)  # terminations per step: the least and most

    @classmethod
    def of(
        cls, pairs: Pairs, policy: NeuralPolicy, ending_rates: tuple[float, float] = (0.0, 0.0)
    ) -> "Shown":
        observations = policy.observation_units.standard(pairs.observations)
        actions = policy.action_units.standard(pairs.actions)
        # A Gaussian centred on a bound would fall short of it half the time.
        units = policy.action_units
        slack = 1e-5 * units.scale
        high, low = pairs.actions >= units.high - slack, pairs.actions <= units.low + slack
        outwards = (high.astype(np.float32) - low)[:, units.order]
        outwards[:, policy.head.action.reals :] = 0
        targets = actions + _BEYOND * policy.head.floor * outwards
        return cls(pairs, policy.head, observations, actions, targets, ending_rates)

    @cached_property
    def _totals(self) -> Floats:
        return np.cumsum(self.pairs.weights)

    def draw(self, random: np.random.Generator, *shape: int) -> Ints:
        """Rows in proportion to their weights, spread evenly to keep the noise low."""
        count = int(np.prod(shape))
        places = (np.arange(count) + random.random(count)) / count * self._totals[-1]
        rows = self._totals.searchsorted(places).clip(max=len(self._totals) - 1)
        return random.permutation(rows).reshape(shape)

    def features(self, rows: Any) -> Floats:
        return pair_features(self.head, self.observations[rows], self.actions[rows])
