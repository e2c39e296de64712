"""A mixture's components at one observation. InfoGAIL's codes count as components."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from trodden._core.arrays import Floats, Ints
from trodden.report.observations import axis_label
from trodden.report.style import COLOURS, LEARNED, SHOWN, legend, tidy

if TYPE_CHECKING:
    from trodden.report.neural import NeuralReview

_MODES = (LEARNED, *COLOURS[2:])  # the colour left out is the demonstrator's
_NEIGHBOURS, _LEAST_SHARE = 40, 0.005


def components(axes: Axes, review: "NeuralReview") -> None:
    """Over the one or two entries of the action in which they lie furthest apart."""
    policy, sample = review.fit.policy, review.sample
    observations, codes = sample.observations, policy.head.codes
    each = [policy.mixture(observations, np.full(len(observations), c)) for c in range(codes)]
    weights, means, stds = (
        np.concatenate([getattr(mixture, name) for mixture in each], axis=1)
        for name in ("weights", "means", "stds")
    )
    shares = weights[..., None] / codes
    apart = (shares * (means - (shares * means).sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
    seen = policy.head.observation.features(policy.standard(observations))
    at, nearest = _telling_observation(seen, apart.sum(axis=1))
    reals = np.sort(np.argsort(-apart[at])[:2])
    entries, units = policy.action_units.order[reals], policy.action_units
    used = [k for k in np.argsort(-weights[at])[: len(_MODES)] if shares[at, k, 0] >= _LEAST_SHARE]
    shares = shares[at, used, 0]
    means = means[at][np.ix_(used, reals)] * units.scale[entries] + units.centre[entries]
    stds = stds[at][np.ix_(used, reals)] * units.scale[entries]
    names, nearby = [f"{share:.0%}" for share in shares], np.zeros((0, len(entries)))
    if sample.pairs and sample.pairs.acted:
        nearby = sample.pairs.actions[np.ix_(nearest, entries)]
        names.append("demonstrated")
    handles = (_bells if len(entries) == 1 else _ellipses)(axes, shares, means, stds, nearby)
    legend(axes, handles[: len(names)], names)
    labels = [*(axis_label(policy.action_space, entry) for entry in entries), "Density"]
    tidy(axes, xlabel=labels[0], ylabel=labels[1])


def _telling_observation(seen: Floats, apart: Floats) -> tuple[int, Ints]:
    """Of the tenth where they lie most apart, the one with the closest neighbours; and those."""
    from trodden.neural.networks import squared_distances

    few = np.argsort(-apart)[: len(apart) // 10 + 1]
    few = few[:: len(few) // 100 + 1]
    gaps = squared_distances(seen[few], seen)
    best = np.sort(gaps, axis=1)[:, :_NEIGHBOURS].sum(axis=1).argmin()
    return few[best], np.argsort(gaps[best], kind="stable")[:_NEIGHBOURS]


def _bells(axes: Axes, shares: Floats, means: Floats, stds: Floats, nearby: Floats) -> list[Any]:
    xs = np.linspace((means - 4 * stds).min(), (means + 4 * stds).max(), 600)
    densities = (
        shares[:, None] * np.exp(-(((xs - means) / stds) ** 2) / 2) / (stds * np.sqrt(2 * np.pi))
    )
    bells = [
        axes.fill_between(xs, density, color=colour, alpha=0.45, linewidth=0)
        for density, colour in zip(densities, _MODES, strict=False)
    ]
    return bells + axes.plot(nearby[:, 0], np.zeros(len(nearby)), "|", color=SHOWN, ms=12)


def _ellipses(axes: Axes, shares: Floats, means: Floats, stds: Floats, nearby: Floats) -> list[Any]:
    shapes = [
        axes.add_patch(Ellipse(tuple(mean), *(4 * std), color=colour, alpha=0.35, linewidth=0))
        for mean, std, colour in zip(means, stds, _MODES, strict=False)
    ]
    axes.scatter(means[:, 0], means[:, 1], 200 * shares, list(_MODES[: len(means)]), marker="+")
    return shapes + axes.plot(*nearby.T, "o", color=SHOWN, ms=3, mew=0)
