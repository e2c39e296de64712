"""Built-in worlds whose true rewards are known. Importing this registers them with Gymnasium."""

import gymnasium

from trodden.tasks import multi_goal, reach
from trodden.tasks.grid import GridWorld
from trodden.tasks.multi_goal import EIGHT_SHARES, MultiGoalEnv, MultiGoalExpert
from trodden.tasks.reach import ReachEnv, ReachOperator

__all__ = [
    "EIGHT_SHARES",
    "GridWorld",
    "MultiGoalEnv",
    "MultiGoalExpert",
    "ReachEnv",
    "ReachOperator",
]

_MULTI_GOAL = f"{multi_goal.__name__}:MultiGoalEnv"
gymnasium.register(multi_goal.ID, _MULTI_GOAL, max_episode_steps=multi_goal.STEPS)
gymnasium.register(
    "trodden/EightGoal-v0", _MULTI_GOAL, max_episode_steps=multi_goal.STEPS, kwargs={"goals": 8}
)
gymnasium.register("trodden/Reach-v0", f"{reach.__name__}:ReachEnv", max_episode_steps=reach.STEPS)
