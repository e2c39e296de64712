"""Where cloning starts: components on the clusters of actions, and codes on those of episodes."""

from dataclasses import replace

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden.neural.ensembles import stacked
from trodden.neural.policy import NeuralPolicy
from trodden.neural.shown import Shown

_SMOOTHING = 0.3
_PLENTY = 50  # decisions for each component and input


def _clusters(points: Floats, most: int) -> tuple[Floats, Ints]:
    """Some centres, and each point's. Starting far apart finds small, remote groups."""
    from scipy.cluster.vq import kmeans, vq

    centres = points[:1]
    for _ in range(most - 1):
        centres = np.vstack([centres, points[vq(points, centres)[1].argmax()]])
    if len(centres) > 1:
        centres, _ = kmeans(points, centres)
    return centres, vq(points, centres)[0]


def first_members(shown: Shown, members: int, random: np.random.Generator) -> list[NeuralPolicy]:
    """Starts for the members, which are nearly linear, since that generalises best.

    In the first, the components lie on the actions' clusters. In any second they coincide, and so
    learn as one Gaussian does. With few decisions, that beats a share of them for each.
    """
    policy = shown.policy
    head, widths = policy.head, tuple(len(bias) for _, bias in policy.weights[:-1])
    news = [head.new_weights(widths, random) for _ in range(members)]
    starts = [news]
    if head.components > 1:
        actions = shown.actions[shown.draw(random, 4096), : head.action.reals]
        centres, _ = _clusters(actions, head.components)
        starts = [[head.centred_on(new, centres) for new in news]]
        if len(shown.pairs) < _PLENTY * head.components * head.input.width:
            starts.append([head.as_one(new) for new in news])
    return [
        replace(policy, weights=[*((_SMOOTHING * matrix, bias) for matrix, bias in hidden), last])
        for *hidden, last in map(stacked, starts)
    ]


def first_codes(shown: Shown, random: np.random.Generator) -> Ints:
    """A latent code for each pair, from clustering the episodes by their mean pair."""
    episodes, codes = shown.pairs.episodes, shown.policy.head.codes
    if codes == 1:
        return np.zeros_like(episodes)
    totals = np.add.reduceat(shown.features(slice(None)), np.flatnonzero(shown.pairs.opens))
    centres, clusters = _clusters(totals / np.bincount(episodes)[:, None], codes)
    # Codes that are left over share a cluster, so that none goes untrained.
    sharers = -((clusters[episodes] - codes) // len(centres))
    return clusters[episodes] + len(centres) * random.integers(sharers)
