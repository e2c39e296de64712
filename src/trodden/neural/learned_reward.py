"""A fit's reward in the user's own units: as a function, and as an environment's."""

from dataclasses import dataclass
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError
from trodden.envs.translation import translator_from
from trodden.neural.experience import Experience, Lens
from trodden.neural.policy import NeuralPolicy, with_codes
from trodden.neural.rewards import Payment, RewardNetwork

_CHUNK = 4096  # steps, whose hidden layers then stay in the cache


@dataclass(frozen=True, eq=False, repr=False)
class LearnedReward:
    """Call it with one step for a number, or with arrays of steps for an array."""

    network: RewardNetwork
    discount: float  # that it was learned under
    policy: NeuralPolicy  # for its spaces and units

    def __repr__(self) -> str:
        return f"<LearnedReward of {self.network.lens.sees}, at discount {self.discount:.4g}>"

    def __call__(self, observation: Any, action: Any = None, next_observation: Any = None) -> Any:
        count = self.policy.observation_space.count_in(observation)
        rewards = self._payment(observation, action, next_observation, count or 1).rewards
        return rewards.astype(float) if count else float(rewards[0])

    def _payment(self, observation: Any, action: Any, next_observation: Any, count: int) -> Payment:
        policy, sees = self.policy, self.network.lens.sees

        def inputs(value: Any) -> Floats:
            rows = policy.observation_space.checked(value, count)
            return with_codes(policy.standard(rows), np.zeros(count))

        for needed, name, value in (
            ("actions", "action", action),
            ("moves", "next observation", next_observation),
        ):
            if sees == needed and value is None:
                raise InputError(f"this reward depends on the {name} too")
        after = inputs(next_observation) if sees == "moves" else None
        taken = None
        if sees == "actions":
            taken = policy.action_units.standard(policy.action_space.checked(action, count))
        steps = inputs(observation), None, taken, taken, after, None, None
        parts = [
            self.network(
                policy.head, Experience(*(a if a is None else a[n : n + _CHUNK] for a in steps))
            )
            for n in range(0, count, _CHUNK)
        ]
        return Payment(*map(np.concatenate, zip(*parts, strict=True)))

    def with_ending(self, observation: Any, action: Any, next_observation: Any) -> float:
        """The reward of a step that terminates, with all that the absorbing state pays later."""
        now, later = self._payment(observation, action, next_observation, 1)
        return float(now[0] + self.discount / (1 - self.discount) * later[0])

    def content(self) -> dict[str, Any]:
        network = vars(self.network) | {"lens": vars(self.network.lens)}
        return {"network": network, "discount": self.discount}

    @classmethod
    def restore(cls, content: dict[str, Any], policy: NeuralPolicy) -> "LearnedReward":
        network = content["network"]
        parts = {"weights": list(map(tuple, network["weights"])), "lens": Lens(**network["lens"])}
        reward = cls(RewardNetwork(**network | parts), content["discount"], policy)
        seen, done = policy.observation_space.example(), policy.action_space.example()
        reward.with_ending(seen, done, seen)  # fails if the parts do not fit together
        return reward


class RewardWrapper(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """An environment that pays a fit's reward. Its own is in `info["original_reward"]`."""

    def __init__(self, env: Any, fit: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, fit=fit, _disable_deepcopy=True)
        gymnasium.Wrapper.__init__(self, env)
        self._reward: LearnedReward = fit.reward
        self._observation = translator_from(env, fit.policy.observation_space)
        self._action = translator_from(env, fit.policy.action_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._last = self._observation(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        taken = self._action(action)
        observation, original, terminated, truncated, info = self.env.step(action)
        before, self._last = self._last, self._observation(observation)
        pay = self._reward.with_ending if terminated else self._reward
        info = {**info, "original_reward": original}
        return observation, pay(before, taken, self._last), terminated, truncated, info
