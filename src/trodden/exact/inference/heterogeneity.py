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


def heterogeneity(at: Parameters, cluster: str, unbounded: list[int]) -> Heterogeneity | None:
    """None unless there are several clusters, and some with several decisions."""
    problem, decisions = at.point.problem, at.point.evidence.decisions
    if not 1 < decisions.cluster_repeats.sum() < decisions.total:
        return None
    repeats, gaps = decisions.cluster_repeats[decisions.clusters], at.gaps[:, : problem.size]
    seen = totals_by(at.chosen, decisions.repeats, len(gaps))
    means = seen @ gaps / seen.sum()  # which a prior, or sampling weights, leave
    # Until a rare action is taken, the scores show far less variance than they have.
    expected = at.variances(gaps)
    squares = np.maximum(seen @ gaps**2 - seen.sum() * means**2, seen @ expected)
    squares[unbounded] = 0
    if not len(places := np.flatnonzero(squares > 1e-10 * max(squares.max(), 1))):
        return None
    totals, found, foreseen = np.zeros((3, problem.size))
    for run in _whole_clusters(decisions.clusters, BLOCK // problem.size + 1):
        counts, scores = decisions.repeats[run], gaps[at.chosen[run]] - means
        earlier = _earlier(scores, counts / repeats[run], decisions.clusters[run])
        totals += counts @ (scores * earlier)
        found += counts @ (scores * earlier) ** 2
        foreseen += counts @ (expected[at.chosen[run]] * earlier**2)
    ratios, variances = 1 + 2 * totals[places] / squares[places], np.maximum(found, foreseen)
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


def _earlier(scores: Floats, counts: Floats, clusters: Ints) -> Floats:
    """For each score the sum of the earlier ones in its cluster, on average over its repeats."""
    totals = counts[:, None] * scores
    earlier = np.cumsum(totals, axis=0) - totals
    firsts = np.flatnonzero(np.diff(clusters, prepend=-1))
    earlier -= np.repeat(earlier[firsts], np.diff(firsts, append=len(clusters)), axis=0)
    return earlier + (totals - scores) / 2
