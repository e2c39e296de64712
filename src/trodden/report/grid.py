"""Rewards and policies on the grid world, drawn on Matplotlib axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from trodden.exact import ExactFit
from trodden.tasks.grid import MOVES, GridWorld

_INK = "#1f2933"
_RULED_OUT = "#d1495b"


def draw_reward(axes: Axes, grid: GridWorld, fit: ExactFit) -> None:
    """The reward less its mean, since a constant changes no choice."""
    rewards = np.array([fit.reward(state) for state in fit.mdp.states])
    rewards -= rewards.mean()
    reach = np.abs(rewards).max()
    picture = rewards.reshape(grid.size, grid.size)
    image = axes.imshow(picture, origin="lower", cmap="BrBG", vmin=-reach, vmax=reach)
    axes.set(xticks=[], yticks=[])
    axes.figure.colorbar(image, ax=axes, location="bottom", shrink=0.8, pad=0.03, aspect=30)


def draw_policy(axes: Axes, grid: GridWorld, fit: ExactFit) -> None:
    """A wedge per move with its probability as area, and a dot where that is exactly 0."""
    table = fit.policy.to_dict()
    centres = np.column_stack(np.divmod(table["state"], grid.size)[::-1])
    along = np.array([MOVES[action] for action in table["action"]])
    across, size = along[:, ::-1], np.sqrt(table["probability"])[:, None]
    base = centres + 0.06 * along
    corners = [base + 0.16 * size * across, base - 0.16 * size * across, base + 0.46 * size * along]
    axes.add_collection(PolyCollection(list(np.stack(corners, axis=1)), facecolors=_INK, lw=0))
    dots = (centres + 0.25 * along)[table["probability"] == 0]
    axes.scatter(dots[:, 0], dots[:, 1], s=3, color=_RULED_OUT, lw=0)
    edges = np.arange(grid.size + 1) - 0.5
    axes.hlines(edges, edges[0], edges[-1], color="#e4e7eb", lw=0.5)
    axes.vlines(edges, edges[0], edges[-1], color="#e4e7eb", lw=0.5)
    axes.set(xlim=edges[[0, -1]], ylim=edges[[0, -1]], xticks=[], yticks=[], aspect="equal")
