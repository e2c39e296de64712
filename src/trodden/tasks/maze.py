"""A point that must go round a wall to its goal, after Fu, Luo and Levine (2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import check_choice
from trodden._core.seeds import generator

ID, MOVED_ID, PIXEL_ID = (f"trodden/{name}Maze-v0" for name in ("Point", "Moved", "Pixel"))
SPEED, REACH, STEPS, SIDE = 0.1, 0.2, 100, 32
GOAL = np.array([0.0, 0.6])
_GAP = 0.4  # the wall lies along y = 0, and is open beyond this distance on one side
_SIGNS = {"left": -1, "right": 1}


@dataclass(frozen=True)
class Maze:
    """The square from -1 to 1, as pure functions in the form of Gymnasium's `FuncEnv`."""

    opening: int = -1  # the side of the gap

    def moved(self, position: Any, action: Any) -> Any:
        """A move into the wall slides along it."""
        xp = position.__array_namespace__()
        after = (position + action.clip(-SPEED, SPEED)).clip(-1, 1)
        crosses = (position[..., 1] > 0) != (after[..., 1] > 0)
        blocked = crosses & (self.opening * (position + after)[..., 0] / 2 < _GAP)
        height = xp.where(blocked, position[..., 1], after[..., 1])
        return xp.stack([after[..., 0], height], axis=-1)

    def start(self, uniform: Any) -> Any:
        """Anywhere well below the wall."""
        return uniform * np.array([2, 0.8], dtype=np.float32) - 1

    def initial(self, rng: Any) -> Any:
        import jax

        return self.start(jax.random.uniform(rng, (2,)))

    def transition(self, state: Any, action: Any, rng: Any) -> Any:
        return self.moved(state, action)

    def observation(self, state: Any, rng: Any) -> Any:
        return state

    def terminal(self, state: Any, rng: Any) -> Any:
        return np.False_


class MazeEnv(gymnasium.Env[Any, Any]):
    """The action is a velocity. Each step that ends at the goal pays 1."""

    def __init__(self, gap: str = "left") -> None:
        check_choice("gap", gap, _SIGNS)
        self.maze = self.func_env = Maze(_SIGNS[gap])
        self.observation_space: Any = gymnasium.spaces.Box(-1.0, 1.0, (2,))
        self.action_space = gymnasium.spaces.Box(-SPEED, SPEED, (2,))
        self.goal: Floats = GOAL

    def _observation(self) -> Any:
        return self.position.astype(np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = self.maze.start(self.np_random.random(2))
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.position = self.maze.moved(self.position, np.asarray(action))
        there = np.linalg.norm(self.position - self.goal) < REACH
        return self._observation(), float(there), False, False, {}

    def _gap_to_goal(self, observation: Floats) -> float:
        return float(np.linalg.norm(observation - GOAL))

    def measures(self, paths: Sequence[Floats]) -> dict[str, Any]:
        """The share of episodes that finish at the goal."""
        return {"success": float(np.mean([self._gap_to_goal(path[-1]) < REACH for path in paths]))}


_PIXELS = np.linspace(-1.1, 1.1, SIDE)


def _dot(centre: Floats) -> Floats:
    across, up = np.exp(-(((_PIXELS - centre[:, None]) / 0.1) ** 2))
    return np.outer(up[::-1], across)


def _places(image: Any) -> Floats:
    """Of the point and the goal."""
    dots = np.reshape(image, (SIDE, SIDE, 3))[::-1, :, :2].astype(float)
    moments = np.column_stack([_PIXELS @ dots.sum(axis=axis) for axis in (0, 1)])
    return moments / dots.sum(axis=(0, 1))[:, None]


class PixelMazeEnv(MazeEnv):
    """Seen from above: the point in red, the wall in blue, and in green a goal that varies."""

    def __init__(self) -> None:
        super().__init__()
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        self._wall = np.outer(abs(_PIXELS) < 0.05, self.maze.opening * _PIXELS < _GAP)

    def _observation(self) -> Any:
        layers = np.stack([_dot(self.position), _dot(self.goal), self._wall], axis=-1)
        return (255 * layers).astype(np.uint8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.goal = self.np_random.uniform([-0.8, 0.3], 0.8)
        return self._observation(), {}

    def _gap_to_goal(self, observation: Floats) -> float:
        return float(np.linalg.norm(np.subtract(*_places(observation))))


class MazeExpert:
    """Heads for the gap on the left, and then for the goal, with an unsteady hand."""

    def __init__(self, *, noise: float = 0.03, seed: int = 0) -> None:
        self._noise, self._random = noise, generator(seed)

    def __call__(self, observation: Floats) -> Floats:
        position, goal = _places(observation) if np.size(observation) > 2 else (observation, GOAL)
        if position[1] < 0.05 and (position[1] <= 0 or position[0] < -_GAP):
            goal = np.array([-_GAP - 0.2, 0.2 if position[0] < -_GAP - 0.05 else -0.05])
        way = goal - position
        velocity = way * min(0.5, SPEED / (abs(way).max() + 1e-9))
        unsteady = velocity + self._random.normal(0, self._noise, 2)
        return unsteady.clip(-SPEED, SPEED).astype(np.float32)
