"""Running a policy in many copies of an environment: on the host, or inside compiled code."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import wrappers

from trodden._core.errors import InputError
from trodden.data.making import env_name, make
from trodden.neural.experience import Experience
from trodden.neural.heads import Noise
from trodden.neural.networks import Array, Weights, library
from trodden.neural.policy import NO_COMPONENT, NeuralPolicy, next_action, with_codes
from trodden.neural.units import Units

_HARMLESS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)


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


class Collector(ABC):
    def __init__(self, policy: NeuralPolicy, name: str, copies: int, horizon: int) -> None:
        self._policy, self._name, self._copies, self.horizon = policy, name, copies, horizon

    @abstractmethod
    def _reset(self, random: np.random.Generator) -> Array:
        """Start every copy anew; the flat observations."""

    @abstractmethod
    def _run(
        self,
        weights: Weights,
        persistence: float,
        noise: Noise,
        codes: Array,
        random: np.random.Generator,
    ) -> Experience: ...

    @abstractmethod
    def close(self) -> None: ...

    def restart(self, random: np.random.Generator, *, staggered: bool) -> None:
        """Staggered first episodes put every phase of an episode into each later batch."""
        shares = (
            np.arange(1, self._copies + 1) / self._copies if staggered else np.ones(self._copies)
        )
        self._episodes = Episodes(
            self._standard(self._reset(random)),
            random.integers(self._policy.head.codes, size=self._copies, dtype=np.int32),
            np.full(self._copies, NO_COMPONENT, dtype=np.int32),
            np.ceil(self.horizon * shares).astype(np.int32),
        )

    def collect(
        self, weights: Weights, steps: int, random: np.random.Generator, persistence: float = 0.0
    ) -> Experience:
        head = self._policy.head
        codes = random.integers(head.codes, size=(steps, self._copies), dtype=np.int32)
        return self._run(
            weights, persistence, head.noise(random, steps, self._copies), codes, random
        )

    def _standard(self, rows: Array) -> Array:
        if fault := self._policy.observation_space.fault(rows):
            raise NotFinite(f"in {self._name}, {fault[1]}")
        return self._policy.observation_units.standard(rows)

    def _after(
        self, now: Episodes, observations: Array, components: Array, stopped: Array, codes: Array
    ) -> Episodes:
        where = library(stopped).where
        return Episodes(
            observations,
            where(stopped, codes, now.codes),
            where(stopped, NO_COMPONENT, components),
            where(stopped, self.horizon, now.left - 1),
        )


class _WithoutInfo(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A vector environment merges its copies' infos, which is slow and fails on ragged ones."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=seed)[0], {}

    def step(self, action: Any) -> Any:
        return *self.env.step(action)[:4], {}


class HostCollector(Collector):
    """Any Gymnasium environment. Resets are our own, so no step is a filler or loses its end."""

    def __init__(
        self, source: Any, policy: NeuralPolicy, name: str, copies: int, horizon: int
    ) -> None:
        super().__init__(policy, name, copies, horizon)
        # Whatever Gymnasium has to say, it said when the first one was made.
        with warnings.catch_warnings(action="ignore"):
            self._envs = gymnasium.vector.SyncVectorEnv(
                [lambda: _WithoutInfo(make(source))] * copies,
                copy=False,
                autoreset_mode=gymnasium.vector.AutoresetMode.DISABLED,
            )
        if len({id(env.unwrapped) for env in self._envs.envs}) < copies:
            raise InputError(
                f"the function must make a new {name} each time, not return the same one"
            )

    def close(self) -> None:
        self._envs.close()

    def _flat(self, observations: Any) -> Array:
        return self._policy.observation_space.flatten(observations, self._copies)

    def _reset(self, random: np.random.Generator) -> Array:
        return self._flat(
            self._envs.reset(seed=random.integers(2**31, size=self._copies).tolist())[0]
        )

    def _run(
        self,
        weights: Weights,
        persistence: float,
        noise: Noise,
        codes: Array,
        random: np.random.Generator,
    ) -> Experience:
        policy, units, rows = self._policy, self._policy.action_units, []
        for draws, new_codes in zip(zip(*noise, strict=True), codes, strict=True):
            now = self._episodes
            inputs = now.inputs
            actions, components = next_action(
                policy.head(weights, inputs), now.components, persistence, Noise(*draws)
            )
            taken = units.users(actions)
            seen, _, terminated, truncated, _ = self._envs.step(policy.action_space.build(taken))
            observations = reached = self._standard(self._flat(seen))
            stopped = terminated | truncated | (now.left == 1)
            if stopped.any():
                observations = self._standard(
                    self._flat(self._envs.reset(options={"reset_mask": stopped})[0])
                )
            rows.append(
                (
                    inputs,
                    now.components,
                    actions,
                    taken,
                    with_codes(reached, now.codes),
                    terminated,
                    stopped,
                )
            )
            self._episodes = self._after(now, observations, components, stopped, new_codes)
        experience = Experience(*map(np.stack, zip(*rows, strict=True)))
        return experience._replace(clipped=units.standard(experience.clipped))


class CompiledCollector(Collector):
    """An environment that is a Gymnasium `FuncEnv` in JAX: a whole batch is one call."""

    def __init__(
        self, functions: Any, policy: NeuralPolicy, name: str, copies: int, horizon: int
    ) -> None:
        super().__init__(policy, name, copies, horizon)
        self._functions = functions
        self._start, self._scan = jax.jit(self._begin), jax.jit(self._steps)

    def close(self) -> None:
        pass

    def _keys(self, random: np.random.Generator, *shape: int) -> Array:
        return random.integers(2**32, size=(*shape, self._copies, 2), dtype=np.uint32)

    def _observe(self, states: Any, keys: Array) -> Array:
        seen, space = (
            jax.vmap(self._functions.observation)(states, keys),
            self._policy.observation_space,
        )
        parts = [field.pick(seen, space.role).reshape(self._copies, -1) for field in space.fields]
        return jnp.concatenate(parts, axis=1, dtype=jnp.float32)

    def _begin(self, keys: Array) -> tuple[Any, Array]:
        states = jax.vmap(self._functions.initial)(keys[0])
        return states, self._observe(states, keys[1])

    def _reset(self, random: np.random.Generator) -> Array:
        self._states, observations = self._start(self._keys(random, 2))
        return np.asarray(observations)

    def _steps(
        self,
        weights: Weights,
        persistence: Array,
        units: tuple[Units, Units],
        start: Any,
        draws: Any,
    ) -> Any:
        (seen, done), policy = units, self._policy

        def step(carry: tuple[Any, Episodes], drawn: Any) -> Any:
            (states, now), (noise, codes, keys) = carry, drawn
            actions, components = next_action(
                policy.head(weights, now.inputs), now.components, persistence, noise
            )
            taken = done.users(actions)
            states = jax.vmap(self._functions.transition)(
                states, policy.action_space.build(taken), keys[0]
            )
            reached = self._observe(states, keys[1])
            terminated = jax.vmap(self._functions.terminal)(states, keys[2]).astype(bool)
            stopped = terminated | (now.left == 1)
            fresh, kept = self._begin(keys[3:]), (states, reached)
            states, observations = jax.tree.map(
                lambda a, b: jax.vmap(jnp.where)(stopped, a, b), fresh, kept
            )
            successors = with_codes(seen.standard(reached), now.codes)
            row = Experience(
                now.inputs,
                now.components,
                actions,
                done.standard(taken),
                successors,
                terminated,
                stopped,
            )
            after = self._after(now, seen.standard(observations), components, stopped, codes)
            return (states, after), (row, jnp.stack([reached, observations]))

        return jax.lax.scan(step, start, draws)

    def _run(
        self,
        weights: Weights,
        persistence: float,
        noise: Noise,
        codes: Array,
        random: np.random.Generator,
    ) -> Experience:
        units = self._policy.observation_units, self._policy.action_units
        draws = noise, codes, self._keys(random, len(codes), 5)
        start = self._states, self._episodes
        (self._states, self._episodes), rows = self._scan(
            weights, np.float32(persistence), units, start, draws
        )
        experience, observations = jax.device_get(rows)
        self._standard(observations.reshape(-1, observations.shape[-1]))  # to check them
        return experience


def collector(source: Any, env: Any, policy: NeuralPolicy, copies: int, horizon: int) -> Collector:
    """`env` is one environment made from `source`."""
    layer = env
    while isinstance(layer, _HARMLESS):
        layer = layer.env
    # Only where no wrapper would be skipped, and no step or reset of the user's own.
    homes = {str(getattr(layer, name).__module__).partition(".")[0] for name in ("step", "reset")}
    if layer is env.unwrapped and hasattr(layer, "func_env") and homes <= {"gymnasium", "trodden"}:
        return CompiledCollector(layer.func_env, policy, env_name(env), copies, horizon)
    return HostCollector(source, policy, env_name(env), copies, horizon)
