"""Where cloning starts: components on the clusters of actions, and codes on those of episodes."""

from dataclasses import replace

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden.neural.ensembles import stacked
from trodden.neural.experience import Shown
from trodden.neural.policy import NeuralPolicy

_SMOOTHING = 0.3


def _clusters(points: Floats, most: int) -> tuple[Floats, Ints]:
    """Some centres, and each point's. Starting far apart finds small, remote groups."""
    from scipy.cluster.vq import kmeans, vq

    centres = points[:1]
    for _ in range(most - 1):
        centres = np.vstack([centres, points[vq(points, centres)[1].argmax()]])
    if len(centres) > 1:
        centres, _ = kmeans(points, centres)
    return centres, vq(points, centres)[0]


def first_members(
    policy: NeuralPolicy, members: int, shown: Shown, random: np.random.Generator
) -> NeuralPolicy:
    """New members: nearly linear, which generalises best, and centred on the actions' clusters."""
    head, widths = policy.head, tuple(len(bias) for _, bias in policy.weights[:-1])
    news = [head.new_weights(widths, random) for _ in range(members)]
    if head.components > 1:
        actions = shown.actions[shown.draw(random, 4096), : head.action.reals]
        centres, _ = _clusters(actions, head.components)
        news = [head.centred_on(weights, centres) for weights in news]
    *hidden, last = stacked(news)
    return replace(
        policy, weights=[*((_SMOOTHING * matrix, bias) for matrix, bias in hidden), last]
    )


def first_codes(shown: Shown, random: np.random.Generator) -> Ints:
    """A latent code for each pair, from clustering the episodes by their mean pair."""
    episodes, codes = shown.pairs.episodes, shown.head.codes
    if codes == 1:
        return np.zeros_like(episodes)
    totals = np.add.reduceat(shown.features(slice(None)), np.flatnonzero(shown.pairs.opens))
    centres, clusters = _clusters(totals / np.bincount(episodes)[:, None], codes)
    # Codes that are left over share a cluster, so that none goes untrained.
    sharers = -((clusters[episodes] - codes) // len(centres))
    return clusters[episodes] + len(centres) * random.integers(sharers)
