"""A test of whether people, or episodes, differ in some weight: the information-matrix test.

If one reward explains everybody, a decision's score cannot be foreseen from the earlier ones in its
cluster. The products of each with the sum of those are then a martingale with mean 0.
"""

from statistics import NormalDist

import numpy as np

from trodden._core.arrays import Floats, Ints, totals_by
from trodden.exact.diagnostics import SIGNIFICANT, Heterogeneity
from trodden.exact.parameters import Parameters
from trodden.exact.sensitivity import BLOCK


def heterogeneity(at: Parameters, cluster: str) -> Heterogeneity | None:
    """None unless there are several clusters, and some with several decisions."""
    problem, decisions = at.point.problem, at.point.evidence.decisions
    if not 1 < decisions.cluster_repeats.sum() < decisions.total:
        return None
    repeats = decisions.cluster_repeats[decisions.clusters]
    counts = np.broadcast_to(1.0 if decisions.counts is None else decisions.counts, len(decisions))
    seen, gaps = totals_by(at.chosen, counts, len(at.gaps)), at.gaps[:, : problem.size]
    means = seen @ gaps / seen.sum()  # which a prior, or sampling weights, leave
    squares = seen @ gaps**2 - seen.sum() * means**2
    if not len(places := np.flatnonzero(squares > 1e-10 * max(squares.max(), 1))):
        return None
    totals, variances = np.zeros((2, problem.size))
    for run in _whole_clusters(decisions.clusters, BLOCK // problem.size + 1):
        within = counts[run] / repeats[run]
        products = _products(gaps[at.chosen[run]] - means, within, decisions.clusters[run])
        totals += repeats[run] @ products
        variances += (repeats[run] / within) @ products**2
    ratios = 1 + 2 * totals[places] / squares[places]
    z = totals[places] / np.sqrt(np.maximum(variances[places], 1e-300))
    p_values = np.minimum(
        len(places) * np.array([NormalDist().cdf(-each) for each in z]), 1
    )  # by Bonferroni's rule
    worst = np.lexsort((ratios, -np.maximum(p_values, SIGNIFICANT)))[-1]
    feature = problem.mdp.feature_names[places[worst]]
    return Heterogeneity(
        cluster, feature, float(ratios[worst]), float(ratios.mean()), float(p_values[worst])
    )


def _whole_clusters(clusters: Ints, size: int) -> list[Ints]:
    """The decisions in runs of about that size, each cluster's together and in order."""
    order = np.argsort(clusters, kind="stable")
    ranked = clusters[order]
    return np.split(order, np.unique(ranked.searchsorted(ranked[::size]))[1:])


def _products(scores: Floats, counts: Floats, clusters: Ints) -> Floats:
    """Of each score with the sum of the earlier ones in its cluster, over all its repeats."""
    totals = counts[:, None] * scores
    earlier = np.cumsum(totals, axis=0) - totals
    firsts = np.flatnonzero(np.diff(clusters, prepend=-1))
    earlier -= np.repeat(earlier[firsts], np.diff(firsts, append=len(clusters)), axis=0)
    return totals * (earlier + (totals - scores) / 2)
