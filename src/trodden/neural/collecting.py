"""Running a policy in many copies of an environment, which are dealt out among steppers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from trodden.neural.experience import Experience
from trodden.neural.heads import Head, Noise
from trodden.neural.networks import Array, Weights, library
from trodden.neural.policy import NO_COMPONENT, NeuralPolicy, with_codes


class NotFinite(ArithmeticError):
    """Training cannot go on. The message says why."""


class Episodes(NamedTuple):
    """Where each copy stands."""

    observations: Array  # standard
    codes: Array
    components: Array
    left: Array  # steps until it is cut off

    @property
    def inputs(self) -> Array:
        return with_codes(self.observations, self.codes)


class Draws(NamedTuple):
    """Steps x copies. They are drawn in one place, so the number of workers changes no result."""

    noise: Noise
    codes: Array  # for an episode that starts after that step


class Stepper(ABC):
    """Some of the copies, with the policy that acts in them."""

    def __init__(self, policy: NeuralPolicy, name: str, copies: int, horizon: int) -> None:
        self._policy, self._name, self._copies, self._horizon = policy, name, copies, horizon

    @abstractmethod
    def _reset(self, seeds: Array) -> Array:
        """Start every copy anew; the flat observations."""

    @abstractmethod
    def run(self, head: Head, weights: Weights, persistence: float, draws: Draws) -> Experience: ...

    def restart(self, seeds: Array, codes: Array, left: Array) -> None:
        components = np.full(self._copies, NO_COMPONENT, dtype=np.int32)
        self._episodes = Episodes(self._standard(self._reset(seeds)), codes, components, left)

    def begin(self, method: str, *arguments: Any) -> Callable[[], Any]:
        """A function that gives the result of a method. A worker starts on it at once."""
        return partial(getattr(self, method), *arguments)

    def _standard(self, rows: Array) -> Array:
        if fault := self._policy.observation_space.fault(rows):
            raise NotFinite(f"in {self._name}, {fault[1]}")
        return self._policy.standard(rows)

    def _after(
        self, now: Episodes, observations: Array, components: Array, stopped: Array, codes: Array
    ) -> Episodes:
        where = library(stopped).where
        return Episodes(
            observations,
            where(stopped, codes, now.codes),
            where(stopped, NO_COMPONENT, components),
            where(stopped, self._horizon, now.left - 1),
        )


class _Begins(Protocol):
    def begin(self, method: str, *arguments: Any) -> Callable[[], Any]: ...


class Collector:
    def __init__(self, shares: Sequence[tuple[_Begins, slice]], head: Head, horizon: int) -> None:
        """Each stepper or worker comes with the places of its copies."""
        self.shares, self._head, self.horizon = shares, head, horizon
        self._copies = shares[-1][1].stop

    def restart(self, random: np.random.Generator, *, staggered: bool) -> None:
        """Staggered first episodes put every phase of an episode into each later batch."""
        count = self._copies
        parts = np.arange(1, count + 1) / count if staggered else np.ones(count)
        given = (
            random.integers(2**31, size=count),
            random.integers(self._head.codes, size=count, dtype=np.int32),
            np.ceil(self.horizon * parts).astype(np.int32),
        )
        self._everywhere("restart", lambda own: [array[own] for array in given])

    def collect(self, policy: NeuralPolicy, steps: int, random: np.random.Generator) -> Experience:
        """The policy must have the units of the one that the steppers were made with."""
        codes = random.integers(self._head.codes, size=(steps, self._copies), dtype=np.int32)
        noise = self._head.noise(random, steps, self._copies)

        def arguments(own: slice) -> list[Any]:
            draws = Draws(Noise(*(part[:, own] for part in noise)), codes[:, own])
            return [policy.head, policy.weights, policy.persistence, draws]

        parts = self._everywhere("run", arguments)
        return Experience(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))

    def _everywhere(self, method: str, arguments: Callable[[slice], list[Any]]) -> list[Any]:
        begun = [stepper.begin(method, *arguments(own)) for stepper, own in self.shares]
        return [result() for result in begun]
