"""Episodes of any actor in an environment."""

from typing import Any

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.progress import task

STEP_LIMIT = 1000  # for an environment that has none of its own


def episode_returns(
    env: Any, actor: Any, episodes: int, random: np.random.Generator, horizon: int | None = None
) -> tuple[Floats, Floats]:
    """Each episode's undiscounted return, and its length."""
    limit = horizon or (env.spec and env.spec.max_episode_steps) or STEP_LIMIT
    returns, lengths = np.zeros((2, episodes))
    with task("Running episodes", episodes) as advance:
        for episode in range(episodes):
            observation, _ = env.reset(seed=int(random.integers(2**31)))
            actor.reset()
            over = False
            while not over and lengths[episode] < limit:
                observation, reward, terminated, truncated, _ = env.step(actor(observation))
                returns[episode] += reward
                lengths[episode] += 1
                over = terminated or truncated
            advance("")
    return returns, lengths
