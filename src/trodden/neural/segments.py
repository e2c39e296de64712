"""MESSI's penalty for a neural reward: similar segments of episodes should earn alike."""

import numpy as np

from trodden.neural.compiling import jnp
from trodden.neural.networks import Array, Weights, forward
from trodden.neural.shown import Shown

_SEGMENTS, _LENGTH = 48, 5


def segments(shown: Shown, count: int, random: np.random.Generator) -> Array:
    """Features by minibatch, segment and step. One that reaches an episode's end stays there."""
    sources = [shown] if shown.others is None else [shown, shown.others]
    shares = [_SEGMENTS] if shown.others is None else [_SEGMENTS // 4, _SEGMENTS * 3 // 4]
    parts = []
    for source, share in zip(sources, shares, strict=True):
        starts, episodes = source.draw(random, count, share, 1), source.pairs.episodes
        ends = episodes.searchsorted(episodes[starts], side="right") - 1
        steps = source.steps(np.minimum(starts + np.arange(_LENGTH), ends))
        parts.append(shown.lens(shown.policy.head, steps))
    return np.concatenate(parts, axis=1)


def roughness(weights: Weights, runs: Array) -> Array:
    """`sum_ij s_ij (R_i - R_j)^2 / sum_ij s_ij` over the mean logits R of distinct segments.

    The similarity `s` is Gaussian in their mean features, with a quarter of the mean as bandwidth.
    """
    earned, places = forward(weights, runs).mean(axis=(1, 2)), runs.mean(axis=1)
    squares = ((places[:, None] - places) ** 2).sum(axis=-1)
    similarities = jnp.exp(-4 * squares / (squares.mean() + 1e-9)) * (1 - np.eye(len(runs)))
    return (similarities * (earned[:, None] - earned) ** 2).sum() / similarities.sum()
