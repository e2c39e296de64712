"""Tiny environments with known answers, and their experts."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TimeLimit


class World(gymnasium.Env):
    """`first(random)` gives a state; `move(state, action, random)` the next, and if it ends."""

    def __init__(self, observations, actions, first, move):
        self.observation_space, self.action_space = observations, actions
        self.first, self.move = first, move

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.first(self.np_random)
        return self.state, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.state, ended = self.move(self.state, action, self.np_random)
        return self.state, float(ended), bool(ended), False, {}


def world(observations, actions, first, move, limit=20):
    return lambda: TimeLimit(World(observations, actions, first, move), limit)


def point(*numbers):
    return np.array(numbers, dtype=np.float32)


def still(actions, limit=5):
    """One state that never changes."""
    return world(Box(-1, 1, (1,)), actions, lambda _: point(0), lambda s, *_: (s, False), limit)


def signal(observations, actions, draw):
    """A fresh observation at each step, whatever is done."""
    return world(observations, actions, draw, lambda s, a, random: (draw(random), False), 10)


FINISH, WAIT = 0, 1
waiting = world(
    Box(0, 20, (1,)), Discrete(2), lambda _: point(0), lambda s, a, _: (s + 1, a == FINISH)
)


def wait_twice(clock):
    return WAIT if clock[0] < 2 else FINISH


def at_goal(position):
    return np.linalg.norm(position - 1) < 0.15


def plane(ends):
    """A point that starts anywhere in a square, with a goal at (1, 1)."""

    def move(position, action, _):
        position = position + action
        return position, ends and at_goal(position)

    def first(random):
        return point(*random.uniform(-1, 0.3, 2))

    return world(Box(-10, 10, (2,)), Box(-0.15, 0.15, (2,)), first, move, 60)


def head_for_goal(position):
    return (0.12 * (1 - position) / np.linalg.norm(1 - position)).astype(np.float32)
