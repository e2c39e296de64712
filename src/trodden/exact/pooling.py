"""Labelled and trusted episodes as one set of demonstrations, in which none counts twice."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from trodden._core.arrays import Bools, Floats
from trodden.data.demonstrations import Demonstrations
from trodden.data.endings import Ending
from trodden.data.labels import MISSING, Column, Labels
from trodden.data.mdp import MDP
from trodden.data.table import Origin
from trodden.data.tallies import Choices

_LONG = 10  # decisions
_CONDENSED_FROM = 2_000_000  # rows
_BUCKETS = 20


def copies(
    labelled: Demonstrations, own: Choices, unlabeled: Demonstrations, pile: Choices
) -> Bools:
    """The unlabeled episodes that are the labelled ones over again, and so no new evidence.

    Short episodes are alike by chance, so they count only if the labels agree wherever they can.
    """
    probe = np.random.default_rng(0).random(own.counts.shape[1])
    ours, theirs = own.counts @ probe, pile.counts @ probe
    found, places = np.zeros(len(theirs), dtype=bool), unlabeled.episodes.codes(labelled.episodes)
    shared = places != MISSING
    if shared.any() and (ours[shared] == theirs[places[shared]]).all():
        found[places[shared]] = True
        ours = np.where(shared, 0, ours)
    firsts = np.intersect1d(ours[own.counts.sum(axis=1) >= _LONG], theirs, return_indices=True)[2]
    found[firsts] = True
    return found & (pile.weights > 0)


def pooled(
    demos: Demonstrations,
    unlabeled: Demonstrations,
    pile: Choices,
    weights: Floats,
    mdp: MDP | None,
) -> Demonstrations:
    """The labelled episodes and the weighted ones. Given the MDP, a large set is kept as totals."""
    if mdp is None or unlabeled.lengths @ (weights > 0) < _CONDENSED_FROM:
        chosen = unlabeled.take(weights > 0)
        factors = weights[weights > 0][chosen.episode_codes]
        return Demonstrations.join([demos, replace(chosen, weights=chosen.weights * factors)])
    places = np.arange(len(weights))
    buckets = sparse.csr_array((weights * pile.weights, (places % _BUCKETS, places)))
    totals, dynamics = (buckets @ pile.counts).tocoo(), mdp.dynamics
    steps, rows = np.divmod(totals.col, dynamics.rows)
    each = np.arange(len(rows))
    condensed = Demonstrations(
        Labels.range(len(rows)),
        np.arange(len(rows) + 1),
        np.full(len(rows), Ending.TRUNCATED),
        Column(dynamics.states, dynamics.segments.owners[rows]),
        Column(dynamics.actions, dynamics.row_actions[rows]),
        steps,
        totals.data,
        Origin(unlabeled.origin.name, each),
        "bucket",
        Column.of(totals.row),
        counts=totals.data,
    )
    clustered = Demonstrations.read(demos, cluster=demos.cluster or "episode")
    return Demonstrations.join([clustered, condensed])
