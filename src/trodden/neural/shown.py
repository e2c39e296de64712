"""What the demonstrator did, in standard units."""

from dataclasses import dataclass
from functools import cached_property
from math import hypot
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.errors import InputError
from trodden._core.seeds import generator
from trodden.envs.endings import Endings
from trodden.envs.pairs import Pairs
from trodden.neural.experience import ACTIONS, Experience, Lens
from trodden.neural.networks import Array, squared_distances
from trodden.neural.policy import NO_COMPONENT, NeuralPolicy, with_codes

_BEYOND = 1.5  # least standard deviations
_MOST_COMPARED, _ASKED, _STRETCH = 8192, 256, 10
_LEAST_STRIDE = 0.01


@dataclass(frozen=True, eq=False)
class Shown:
    """The demonstrated pairs, with their actions clipped as the learner's are."""

    pairs: Pairs
    policy: NeuralPolicy  # whose units these are in
    observations: Floats
    actions: Floats
    targets: Floats  # the same, but a little beyond any bound that they touch
    endings: Endings | None = None
    unlabeled: Pairs | None = None  # all of them, trusted or not

    @classmethod
    def of(cls, pairs: Pairs, policy: NeuralPolicy, observations: Floats | None = None) -> "Shown":
        """Given the standard observations, it encodes no image again."""
        if observations is None:
            observations = policy.standard(pairs.observations)
        units, head = policy.action_units, policy.head
        actions = units.standard(pairs.actions)
        # A Gaussian centred on a bound would fall short of it half the time.
        slack = 1e-5 * units.scale
        high, low = pairs.actions >= units.high - slack, pairs.actions <= units.low + slack
        outwards = (high.astype(np.float32) - low)[:, units.order]
        outwards[:, head.action.reals :] = 0
        targets = actions + _BEYOND * hypot(head.floor, head.jitter) * outwards
        return cls(pairs, policy, observations, actions, targets)

    @cached_property
    def others(self) -> "Shown | None":
        """The unlabeled pairs in these units, which only MESSI's penalty asks for."""
        return None if self.unlabeled is None else Shown.of(self.unlabeled, self.policy)

    @cached_property
    def _terminated(self) -> Bools:
        if self.endings is None:
            return np.zeros(len(self.pairs), dtype=bool)
        episodes = self.pairs.demos.episode_codes[self.pairs.rows]
        return self.pairs.closes & self.endings.terminated[episodes]

    @cached_property
    def _successors(self) -> Floats:
        return self.policy.standard(self.pairs.successors(self.policy.observation_space))

    @cached_property
    def _totals(self) -> Floats:
        return np.cumsum(self.pairs.weights)

    @cached_property
    def _moving_totals(self) -> Floats:
        known = self.pairs.demos.continues[self.pairs.rows] | self._terminated
        if not known.any():
            raise InputError(f"{self.pairs.demos.origin.name}: no row is followed by its next step")
        return np.cumsum(self.pairs.weights * known)

    def draw(self, random: np.random.Generator, *shape: int, moving: bool = False) -> Ints:
        """Rows in proportion to their weights, spread evenly to keep the noise low.

        `moving` keeps to those whose successor is known, or is the end.
        """
        count, totals = int(np.prod(shape)), self._moving_totals if moving else self._totals
        places = (np.arange(count) + random.random(count)) / count * totals[-1]
        rows = totals.searchsorted(places).clip(max=len(totals) - 1)
        return random.permutation(rows).reshape(shape)

    def steps(self, rows: Any, *, moving: bool = True) -> Experience:
        """In the learner's form. Successors are looked up only if `moving`."""
        ended, actions = self._terminated[rows], self.actions[rows]
        codes = np.zeros(ended.shape, dtype=np.int32)
        inputs = with_codes(self.observations[rows], codes)
        after = with_codes(self._successors[rows], codes) if moving else inputs
        return Experience(inputs, codes + NO_COMPONENT, actions, actions, after, ended, ended)

    @cached_property
    def lens(self) -> Lens:
        """All that the demonstrations show of a step."""
        if self.pairs.acted:
            return ACTIONS
        features = self.policy.head.observation.features
        changes = features(self._successors) - features(self.observations)
        return Lens("moves", np.maximum(np.sqrt((changes**2).mean(axis=0)), _LEAST_STRIDE))

    def features(self, rows: Any) -> Array:
        return self.lens(self.policy.head, self.steps(rows, moving=not self.pairs.acted))

    @cached_property
    def spacing(self) -> float:
        """The usual squared distance from a step to the nearest in another episode, or stretch."""
        rows = np.sort(generator(0).permutation(len(self.pairs))[:_MOST_COMPARED])
        asked, features = slice(None, None, -(-len(rows) // _ASKED)), self.features(rows)
        squares = squared_distances(features[asked], features)
        episodes, steps = self.pairs.episodes[rows], self.pairs.demos.steps[self.pairs.rows[rows]]
        close = episodes[asked, None] == episodes
        if close.all():
            close = abs(steps[asked, None] - steps) < _STRETCH
        nearest = np.where(close, np.inf, squares).min(axis=1)
        return 0.0 if close.all() else max(float(np.median(nearest[np.isfinite(nearest)])), 0)

    @cached_property
    def varying(self) -> Floats:
        """1 for each feature that is a real number and is not constant, and otherwise 0."""
        features = self.features(self.draw(generator(0), _MOST_COMPARED))
        steps = np.diff(np.sort(features, axis=0), axis=0) > 0
        return (steps.sum(axis=0) > 2).astype(np.float32)
