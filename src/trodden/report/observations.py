"""A neural model over two entries of its observations, and its actions."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from trodden._core.arrays import Floats, Ints
from trodden.envs.pairs import Pairs
from trodden.envs.spaces import Space
from trodden.report.style import (
    COLOURS,
    FAINT,
    INK,
    LEARNED,
    REWARDS,
    SHOWN,
    colour_bar,
    legend,
    plain,
    swatches,
    tidy,
)

if TYPE_CHECKING:
    from trodden.report.neural import NeuralReview

_MOST_STEPS, _MOST_PATHS = 4000, 60


def axis_label(space: Space, entry: int) -> str:
    name = space.names[entry]
    if space.size == 1 and name.isdecimal():
        return space.role
    return f"{space.role} {name}" if name.isdecimal() else plain(name, 30)


def _is_a_plane(space: Space) -> bool:
    return space.size == 2 and not space.discrete.any()


@dataclass(frozen=True)
class View:
    """Images are seen through the features that the policy takes from them."""

    review: "NeuralReview"

    @property
    def space(self) -> Space:
        policy = self.review.fit.policy
        return policy.encoder.space if policy.encoder else policy.observation_space

    def _seen(self, observations: Floats) -> Floats:
        encoder = self.review.fit.policy.encoder
        return encoder(observations) if encoder else observations

    @cached_property
    def entries(self) -> Ints:
        """The one or two that say the most about the action, by a linear fit."""
        if self.space.size <= 2:
            return np.arange(self.space.size)
        seen, done = (
            (rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-12)
            for rows in (self._seen(self.review.sample.observations), self.review.likeliest)
        )
        chosen: list[int] = []
        for _ in range(2):
            merits = ((seen.T @ done) ** 2).sum(axis=1) + 1e-9 * seen.var(axis=0)
            merits[chosen] = -1
            chosen.append(int(merits.argmax()))
            done = done - np.outer(seen[:, chosen[-1]], seen[:, chosen[-1]] @ done) / len(seen)
        return np.sort(chosen)

    def points(self, observations: Floats) -> Floats:
        return self._seen(observations)[:, self.entries]

    def _finish(self, axes: Axes, other: str) -> None:
        """`other` is what lies up the page if the observation is one number."""
        labels = [*(axis_label(self.space, entry) for entry in self.entries), other]
        tidy(axes, xlabel=labels[0], ylabel=labels[1])

    def _dots(self, axes: Axes, values: Floats, label: str, colours: str) -> None:
        points = self.points(self.review.sample.observations)
        if len(self.entries) == 1:
            axes.scatter(points[:, 0], values, 6, LEARNED, linewidths=0)
        else:
            dots = axes.scatter(points[:, 0], points[:, 1], 6, values, cmap=colours, linewidths=0)
            colour_bar(axes, dots, label)
        self._finish(axes, label)

    def policy(self, axes: Axes) -> None:
        done, actions = self.review.fit.policy.action_space, self.review.likeliest
        points = self.points(self.review.sample.observations)
        if _is_a_plane(self.review.fit.policy.observation_space) and _is_a_plane(done):
            cells = np.round(18 * (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-12))
            one_each = np.unique(cells, axis=0, return_index=True)[1]
            longest = np.hypot(*actions[one_each].T).max() or 1
            arrows = *points[one_each].T, *actions[one_each].T
            axes.quiver(*arrows, color=LEARNED, angles="xy", scale=20 * longest, width=0.005)
            self._finish(axes, "")
        elif done.is_choice and len(self.entries) == 2 and len(done.options()) <= len(COLOURS):
            shades = np.array(COLOURS)[(actions[:, 0] - done.low[0]).astype(int)]
            axes.scatter(points[:, 0], points[:, 1], 5, shades, linewidths=0, alpha=0.7)
            options = done.build(done.options())
            swatches(axes, [name if done.labels else f"action {name}" for name in options], "o")
            self._finish(axes, "")
        else:
            self._dots(axes, actions[:, 0], axis_label(done, 0), "coolwarm")

    def _rewards(self, observations: Floats) -> Floats:
        """For the likeliest action, should the reward depend on it."""
        policy, reward = self.review.fit.policy, self.review.fit.reward
        mixture = policy.mixture(observations, np.zeros(len(observations), dtype=int))
        actions = policy.users_actions(mixture.likeliest())
        seen = policy.observation_space.build(observations)
        return reward(seen, policy.action_space.build(actions), seen)

    def reward(self, axes: Axes) -> None:
        observations = self.review.sample.observations
        if not _is_a_plane(self.review.fit.policy.observation_space):
            self._dots(axes, self._rewards(observations), "Reward", "viridis")
            return
        space, margin = self.space, 0.15 * np.ptp(observations, axis=0) + 1e-6
        corners = [observations.min(axis=0) - margin, observations.max(axis=0) + margin]
        ends = np.clip(corners, space.low, space.high)
        xs, ys = np.meshgrid(*np.linspace(ends[0], ends[1], 80).T)
        values = self._rewards(np.column_stack([xs.ravel(), ys.ravel()])).reshape(xs.shape)
        colour_bar(axes, axes.pcolormesh(xs, ys, values, cmap=REWARDS, shading="gouraud"), "Reward")
        if self.review.pairs:
            self._paths(axes, self.review.pairs, INK, 0.15)
        self._finish(axes, "")

    def _paths(self, axes: Axes, pairs: Pairs, colour: str, alpha: float = 0.6) -> None:
        """Broken where a step is missing. One number is drawn against time."""
        rows = np.flatnonzero(pairs.episodes < _MOST_PATHS)[:_MOST_STEPS]
        steps = pairs.demos.steps[pairs.rows[rows]]
        points = np.column_stack([self.points(pairs.observations[rows]), steps])[:, :2]
        joined = pairs.follows[rows]
        strides = np.abs(np.diff(points, axis=0))[joined[1:]] / (points.std(axis=0) + 1e-12)
        if len(strides) and np.median(strides.max(axis=1)) < 0.3:
            points = np.insert(points, np.flatnonzero(~joined), np.nan, axis=0)
            axes.plot(
                *points.T, color=colour, linewidth=1.5 if colour == SHOWN else 0.6, alpha=alpha
            )
        else:  # lines between jumps would be a scribble
            axes.plot(*points.T, ".", color=colour, ms=3, mew=0, alpha=alpha)

    def behaviour(self, axes: Axes) -> None:
        both = ("demonstrated", self.review.pairs, SHOWN), ("learned", self.review.runs, LEARNED)
        keys = {}
        for name, pairs, colour in both:
            if pairs:
                self._paths(axes, pairs, colour)
                keys[name] = Line2D([], [], color=colour)
        legend(axes, list(keys.values()), keys)
        self._finish(axes, "step")

    def actions(self, axes: Axes) -> None:
        """The entry of the action that is predicted worst."""
        pairs, space = self.review.sample.pairs, self.review.fit.policy.action_space
        assert pairs is not None
        actual, guessed = pairs.actions.clip(space.low, space.high), self.review.likeliest
        errors = ((actual - guessed) ** 2).mean(axis=0) / (actual.var(axis=0) + 1e-12)
        entry = int(np.where(space.discrete, -1, errors).argmax())
        ends = actual[:, entry].min(), actual[:, entry].max()
        axes.plot(ends, ends, color=FAINT, linewidth=1)
        axes.plot(actual[:, entry], guessed[:, entry], "o", color=LEARNED, ms=2.5, mew=0, alpha=0.3)
        name = axis_label(space, entry)
        tidy(axes, xlabel=f"Demonstrated {name}", ylabel=f"Likeliest {name}")
