"""Paths in the multi-goal task."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle

from trodden.data.demonstrations import Demonstrations
from trodden.tasks.multi_goal import EDGE, REACH, MultiGoal

_COLOURS = ("#1f5fbf", "#d9730d", "#7a3fb0", "#222222")


def draw_paths(axes: Axes, task: MultiGoal, episodes: Demonstrations[Any]) -> None:
    """Over the true reward, with each path coloured by the goal nearest its end."""
    ticks = np.linspace(-EDGE, EDGE, 120)
    rewards = task.reward_at(np.stack(np.meshgrid(ticks, ticks), axis=-1))
    extent = (-EDGE, EDGE, -EDGE, EDGE)
    axes.imshow(
        rewards, origin="lower", extent=extent, cmap="PiYG", vmin=-200, vmax=200, alpha=0.55
    )
    paths = np.split(episodes.states.values, episodes.offsets[1:-1])
    colours = [_COLOURS[(task.goals @ path[-1]).argmax() % len(_COLOURS)] for path in paths]
    axes.add_collection(LineCollection(paths, colors=colours, linewidths=0.6, alpha=0.5))
    for goal in task.goals:
        axes.add_patch(Circle((goal[0], goal[1]), REACH, fill=False, linestyle=":", color="#333"))
    axes.set(xlim=(-EDGE, EDGE), ylim=(-EDGE, EDGE), xticks=[], yticks=[])
