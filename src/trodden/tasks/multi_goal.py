"""The multi-goal task of the MCTEIL paper: a point that may head for any of several goals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError, check_whole
from trodden._core.seeds import generator

ID = "trodden/MultiGoal-v0"
DEMONSTRATIONS, ROLLOUTS = 300, 500  # as in the paper
EDGE, SPEED, NOISE, REACH, STEPS = 2.2, 0.1, 0.03, 0.3, 20
EIGHT_SHARES = (0.25, 0.05, 0.15, 0.10, 0.20, 0.05, 0.10, 0.10)


@dataclass(frozen=True)
class MultiGoal:
    """The task as pure functions, in the form of Gymnasium's `FuncEnv`.

    Goals lie on a circle of radius 2, and repulsors half way between them at radius 4/3.
    """

    goal_count: int = 4

    @cached_property
    def goals(self) -> Floats:
        return 2 * self._around(0.0)

    @cached_property
    def repulsors(self) -> Floats:
        return 4 / 3 * self._around(0.5)

    def _around(self, turn: float) -> Floats:
        angles = 2 * np.pi * (np.arange(self.goal_count) + turn) / self.goal_count
        return np.column_stack([np.cos(angles), np.sin(angles)]).round(12)

    def reward_at(self, positions: Floats) -> Floats:
        goal = _distances(positions, self.goals).min(axis=-1)
        repulsor = _distances(positions, self.repulsors).min(axis=-1)
        return 200 * np.exp(-(goal**2) / 0.8) - 100 * np.exp(-(repulsor**2) / 0.4)

    def measures(self, paths: Iterable[Floats]) -> dict[str, Any]:
        """From each episode's positions: how many goals are reached, and by what shares."""
        reached = [_distances(path, self.goals).min(axis=0) < REACH for path in paths]
        shares = np.mean(reached, axis=0)
        return {"reachability": int(np.count_nonzero(shares)), "goal_shares": shares.tolist()}

    def moved(self, position: Any, action: Any, normal: Any) -> Any:
        return (position + action.clip(-SPEED, SPEED) + NOISE * normal).clip(-EDGE, EDGE)

    def initial(self, rng: Any) -> Any:
        return np.zeros(2, dtype=np.float32)

    def transition(self, state: Any, action: Any, rng: Any) -> Any:
        import jax

        return self.moved(state, action, jax.random.normal(rng, (2,), state.dtype))

    def observation(self, state: Any, rng: Any) -> Any:
        return state

    def terminal(self, state: Any, rng: Any) -> Any:
        return np.False_


class MultiGoalEnv(gymnasium.Env[Any, Any]):
    """The action is a velocity. The reward is for the position before the move."""

    def __init__(self, goals: int = 4) -> None:
        self.func_env = MultiGoal(check_whole("goals", goals, 2))
        self.observation_space = gymnasium.spaces.Box(-EDGE, EDGE, (2,))
        self.action_space = gymnasium.spaces.Box(-SPEED, SPEED, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._position = self.func_env.initial(None)
        return self._position.copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = float(self.func_env.reward_at(self._position))
        normal = self.np_random.standard_normal(2)
        moved = self.func_env.moved(self._position, np.asarray(action), normal)
        self._position = moved.astype(np.float32)
        return self._position.copy(), reward, False, False, {}

    def measures(self, paths: Iterable[Floats]) -> dict[str, Any]:
        return self.func_env.measures(paths)


class MultiGoalExpert:
    """Heads for one goal at full speed. Each `reset` deals the one furthest behind its share."""

    def __init__(self, shares: Sequence[float] = (0.25,) * 4, *, seed: int = 0) -> None:
        if min(shares) < 0 or not np.isclose(sum(shares), 1):
            raise InputError(f"the goals' shares must sum to 1, and none be negative; got {shares}")
        self._goals, self._shares = MultiGoal(len(shares)).goals, np.divide(shares, sum(shares))
        self._owed = generator(seed).random(len(shares)) * self._shares
        self.reset()

    def reset(self) -> None:
        self._owed += self._shares
        chosen = self._owed.argmax()
        self._owed[chosen] -= 1
        self._goal = self._goals[chosen]

    def __call__(self, position: Floats) -> Floats:
        return (self._goal - position).clip(-SPEED, SPEED).astype(np.float32)


def _distances(positions: Floats, points: Floats) -> Floats:
    return np.linalg.norm(positions[..., None, :] - points, axis=-1)
