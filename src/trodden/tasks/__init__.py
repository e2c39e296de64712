"""Built-in worlds whose true rewards are known. Importing this registers them with Gymnasium."""

import gymnasium

from trodden.tasks.grid import GridWorld
from trodden.tasks.multi_goal import EIGHT_SHARES, STEPS, MultiGoalEnv, MultiGoalExpert

__all__ = ["EIGHT_SHARES", "GridWorld", "MultiGoalEnv", "MultiGoalExpert"]

gymnasium.register("trodden/MultiGoal-v0", MultiGoalEnv, max_episode_steps=STEPS)
gymnasium.register(
    "trodden/EightGoal-v0", MultiGoalEnv, max_episode_steps=STEPS, kwargs={"goals": 8}
)
