"""Built-in worlds whose true rewards are known. Importing this registers them with Gymnasium."""

import gymnasium

from trodden.tasks import maze, multi_goal, reach, tabular
from trodden.tasks.blocks import BlockGrid
from trodden.tasks.city import City
from trodden.tasks.grid import GridWorld
from trodden.tasks.highway import Highway
from trodden.tasks.maze import MazeEnv, MazeExpert, PixelMazeEnv
from trodden.tasks.multi_goal import EIGHT_SHARES, MultiGoalEnv, MultiGoalExpert
from trodden.tasks.network_expert import NetworkExpert
from trodden.tasks.pit import Pit
from trodden.tasks.reach import ReachEnv, ReachOperator
from trodden.tasks.tabular_env import TabularEnv

__all__ = [
    "EIGHT_SHARES",
    "BlockGrid",
    "City",
    "GridWorld",
    "Highway",
    "MazeEnv",
    "MazeExpert",
    "MultiGoalEnv",
    "MultiGoalExpert",
    "NetworkExpert",
    "Pit",
    "PixelMazeEnv",
    "ReachEnv",
    "ReachOperator",
    "TabularEnv",
]

_MULTI_GOAL = f"{multi_goal.__name__}:MultiGoalEnv"
gymnasium.register(multi_goal.ID, _MULTI_GOAL, max_episode_steps=multi_goal.STEPS)
gymnasium.register(
    "trodden/EightGoal-v0", _MULTI_GOAL, max_episode_steps=multi_goal.STEPS, kwargs={"goals": 8}
)
gymnasium.register("trodden/Reach-v0", f"{reach.__name__}:ReachEnv", max_episode_steps=reach.STEPS)
_MAZE = f"{maze.__name__}:MazeEnv"
gymnasium.register(maze.ID, _MAZE, max_episode_steps=maze.STEPS)
gymnasium.register(maze.MOVED_ID, _MAZE, max_episode_steps=maze.STEPS, kwargs={"gap": "right"})
gymnasium.register(maze.PIXEL_ID, f"{maze.__name__}:PixelMazeEnv", max_episode_steps=maze.STEPS)
for _task in (Highway(), BlockGrid(), Pit()):
    gymnasium.register(
        f"trodden/{type(_task).__name__}-v0",
        f"{TabularEnv.__module__}:TabularEnv",
        max_episode_steps=tabular.STEPS,
        kwargs={"task": _task},
    )
