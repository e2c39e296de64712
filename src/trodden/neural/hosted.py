"""Any Gymnasium environment, stepped by NumPy with no call to JAX."""

import warnings
from typing import Any

import gymnasium
import numpy as np

from trodden._core.errors import InputError
from trodden.data import stepping
from trodden.data.making import make
from trodden.neural.collecting import Draws, Stepper
from trodden.neural.experience import Experience
from trodden.neural.heads import Head, Mixture, Noise
from trodden.neural.networks import Array, Weights
from trodden.neural.policy import NeuralPolicy, next_action, with_codes


class _WithoutInfo(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A vector environment merges its copies' infos, which is slow and fails on ragged ones."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return stepping.reset(self.env, seed), {}

    def step(self, action: Any) -> Any:
        return *stepping.step(self.env, action), {}


class HostStepper(Stepper):
    """Resets are our own, so no step is a filler or loses its end."""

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

    def _reset(self, seeds: Array) -> Array:
        return self._flat(self._envs.reset(seed=seeds.tolist())[0])

    def run(self, head: Head, weights: Weights, persistence: float, draws: Draws) -> Experience:
        policy, units, rows = self._policy, self._policy.action_units, []
        for *noise, new_codes in zip(*draws.noise, draws.codes, strict=True):
            now = self._episodes
            inputs = now.inputs
            # A product for each row, whose rounding does not depend on how many rows there are.
            mixture = Mixture(*(part[:, 0] for part in head(weights, inputs[:, None])))
            actions, components = next_action(mixture, now.components, persistence, Noise(*noise))
            taken = units.users(actions)
            seen, _, terminated, truncated, _ = self._envs.step(policy.action_space.build(taken))
            observations = reached = self._standard(self._flat(seen))
            stopped = terminated | truncated | (now.left == 1)
            if stopped.any():
                fresh, _ = self._envs.reset(options={"reset_mask": stopped})
                observations = self._standard(self._flat(fresh))
            decision = inputs, now.components, actions, taken
            rows.append((*decision, with_codes(reached, now.codes), terminated, stopped))
            self._episodes = self._after(now, observations, components, stopped, new_codes)
        experience = Experience(*map(np.stack, zip(*rows, strict=True)))
        return experience._replace(clipped=units.standard(experience.clipped))
