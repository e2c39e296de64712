"""Environments that are written in JAX, which run inside compiled code."""

from typing import Any

import numpy as np
from gymnasium import wrappers

from trodden.neural.collecting import Draws, Episodes, Stepper
from trodden.neural.compiling import compiled, jax, jnp
from trodden.neural.experience import Experience
from trodden.neural.heads import Head
from trodden.neural.networks import Array, Weights
from trodden.neural.policy import NeuralPolicy, next_action, with_codes
from trodden.neural.units import Units

_HARMLESS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)


def functions_of(env: Any) -> Any:
    """Its `FuncEnv`, where no wrapper would be skipped and no step or reset of the user's own."""
    layer = env
    while isinstance(layer, _HARMLESS):
        layer = layer.env
    homes = {str(getattr(layer, name).__module__).partition(".")[0] for name in ("step", "reset")}
    if layer is env.unwrapped and homes <= {"gymnasium", "trodden"}:
        return getattr(layer, "func_env", None)
    return None


class CompiledStepper(Stepper):
    """An environment that is a Gymnasium `FuncEnv` in JAX: a whole batch is one call."""

    def __init__(
        self, functions: Any, policy: NeuralPolicy, name: str, copies: int, horizon: int
    ) -> None:
        super().__init__(policy, name, copies, horizon)
        self._functions = functions
        self._start, self._scan = compiled()(self._begin), compiled(static_argnums=0)(self._steps)

    def _keys(self, *shape: int) -> Array:
        return self._random.integers(2**32, size=(*shape, self._copies, 2), dtype=np.uint32)

    def _observe(self, states: Any, keys: Array) -> Array:
        space = self._policy.observation_space
        seen = jax.vmap(self._functions.observation)(states, keys)
        parts = [field.pick(seen, space.role).reshape(self._copies, -1) for field in space.fields]
        return jnp.concatenate(parts, axis=1, dtype=jnp.float32)

    def _begin(self, keys: Array) -> tuple[Any, Array]:
        states = jax.vmap(self._functions.initial)(keys[0])
        return states, self._observe(states, keys[1])

    def _reset(self, seeds: Array) -> Array:
        self._random = np.random.default_rng(seeds)
        self._states, observations = self._start(self._keys(2))
        return np.asarray(observations)

    def _steps(
        self,
        head: Head,
        weights: Weights,
        persistence: Array,
        units: tuple[Units, Units],
        start: Any,
        draws: Any,
    ) -> Any:
        (seen, done), policy = units, self._policy

        def step(carry: tuple[Any, Episodes], drawn: Any) -> Any:
            (states, now), (noise, codes, keys) = carry, drawn
            mixture = head(weights, now.inputs)
            actions, components = next_action(mixture, now.components, persistence, noise)
            taken = done.users(actions)
            moves = policy.action_space.build(taken)
            states = jax.vmap(self._functions.transition)(states, moves, keys[0])
            reached = self._observe(states, keys[1])
            terminated = jax.vmap(self._functions.terminal)(states, keys[2]).astype(bool)
            stopped = terminated | (now.left == 1)
            fresh, kept = self._begin(keys[3:]), (states, reached)
            states, observations = jax.tree.map(
                lambda a, b: jax.vmap(jnp.where)(stopped, a, b), fresh, kept
            )
            successors = with_codes(seen.standard(reached), now.codes)
            decision = now.inputs, now.components, actions, done.standard(taken)
            row = Experience(*decision, successors, terminated, stopped)
            after = self._after(now, seen.standard(observations), components, stopped, codes)
            return (states, after), (row, jnp.stack([reached, observations]))

        return jax.lax.scan(step, start, draws)

    def run(self, head: Head, weights: Weights, persistence: float, draws: Draws) -> Experience:
        units = self._policy.observation_units, self._policy.action_units
        drawn = *draws, self._keys(len(draws.codes), 5)
        start = self._states, self._episodes
        (self._states, self._episodes), rows = self._scan(
            head, weights, np.float32(persistence), units, start, drawn
        )
        experience, observations = jax.device_get(rows)
        self._standard(observations.reshape(-1, observations.shape[-1]))  # to check them
        return experience
