"""Reaching round an obstacle to grasp something, as a person at a joystick would show it."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from trodden._core.arrays import Floats
from trodden._core.seeds import generator

SPEED, RADIUS, GRASP, STEPS = 0.08, 0.35, 0.1, 150


class ReachEnv(gymnasium.Env[Any, Any]):
    """Observes the hand, the target and the gripper. Acts by a velocity, and 1 to close or 0.

    The obstacle is a disc at the origin. Touching it ends the episode. So does closing the gripper
    within reach of the target, which pays 1.
    """

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(-2.0, 2.0, (5,))
        low, high = np.array([[-SPEED, -SPEED, 0], [SPEED, SPEED, 1]], dtype=np.float32)
        self.action_space = gymnasium.spaces.Box(low, high)

    def _observation(self) -> Floats:
        return np.array([*self._hand, *self._target, self._closed], dtype=np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        shifts = self.np_random.uniform(-0.15, 0.15, (2, 2))
        self._hand, self._target = np.array([[0, -1], [0, 1]]) + shifts
        self._closed = False
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._hand = (self._hand + np.clip(action[:2], -SPEED, SPEED)).clip(-2, 2)
        closing, self._closed = action[2] > 0.5 and not self._closed, action[2] > 0.5
        grasped = bool(closing and np.linalg.norm(self._hand - self._target) < GRASP)
        touched = bool(np.linalg.norm(self._hand) < RADIUS)
        return self._observation(), float(grasped), grasped or touched, False, {}

    def measures(self, paths: Sequence[Floats]) -> dict[str, Any]:
        """The share of episodes that pass the obstacle on each side."""
        sides = [np.sign(path[path[:, 1] > 0, 0][:1]).sum() for path in paths]
        return {
            "left_share": sides.count(-1) / len(paths),
            "right_share": sides.count(1) / len(paths),
        }


class ReachOperator:
    """Picks a side, a berth and a pace for each episode. Its hand wavers, and it often pauses."""

    def __init__(self, *, seed: int = 0) -> None:
        self._random = generator(seed)
        self.reset()

    def reset(self) -> None:
        random = self._random
        self._berth = random.choice([-1, 1]) * random.uniform(0.6, 0.8)
        self._pace, self._waver = random.uniform(0.045, 0.07), np.zeros(2)
        self._pause = int(random.integers(6))

    def __call__(self, observation: Floats) -> Floats:
        hand, target, random = observation[:2], observation[2:4], self._random
        if not self._pause and random.random() < 0.04:
            self._pause = int(random.integers(3, 9))
        if self._pause:
            self._pause -= 1
            return np.zeros(3, dtype=np.float32)
        if np.linalg.norm(target - hand) < GRASP / 2:
            return np.array([0, 0, random.random() < 0.4], dtype=np.float32)
        ahead = hand[1] + 0.35
        aim = target if ahead > 0.9 else np.array([self._berth * np.cos(1.4 * ahead), ahead])
        gap = np.linalg.norm(aim - hand)
        self._waver = 0.7 * self._waver + random.normal(0, 0.008, 2)
        velocity = (aim - hand) / gap * min(self._pace, gap / 2) + self._waver
        return np.append(velocity.clip(-SPEED, SPEED), 0).astype(np.float32)
