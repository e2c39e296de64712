"""A test of whether people, or episodes, differ in their weights (White 1982; Chesher 1984).

If one reward explains everybody, a decision's score cannot be foreseen from the earlier ones in its
cluster. The products of each with the sum of those are then a martingale with mean 0.
"""

import numpy as np

from trodden._core.arrays import Floats, Ints, totals_by
from trodden.exact.diagnostics import Heterogeneity
from trodden.exact.parameters import Parameters
from trodden.exact.sensitivity import BLOCK


def heterogeneity(at: Parameters, cluster: str) -> Heterogeneity | None:
    """None unless there are several clusters, and some with several decisions."""
    from scipy.special import ndtr

    decisions = at.point.evidence.decisions
    if not 1 < decisions.cluster_repeats.sum() < decisions.total:
        return None
    gaps = at.gaps[:, : at.point.problem.size]
    repeats = decisions.cluster_repeats[decisions.clusters]
    times = np.broadcast_to(1.0 if decisions.counts is None else decisions.counts, len(decisions))
    seen = totals_by(at.chosen, times, len(gaps))
    gaps = gaps - seen @ gaps / seen.sum()  # a prior, or sampling weights, leave a common part
    sizes, axes = np.linalg.eigh(gaps.T @ (seen[:, None] * gaps))
    if not (kept := sizes > max(1e-10 * sizes[-1], 1e-12)).any():
        return None
    gaps = gaps @ (axes[:, kept] / np.sqrt(sizes[kept]))
    order = np.argsort(decisions.clusters, kind="stable")
    starts = np.flatnonzero(np.diff(decisions.clusters[order], prepend=-1))
    cuts = np.unique(
        starts[starts.searchsorted(range(0, len(order), BLOCK // kept.sum() + 1), "right") - 1]
    )
    total = variance = 0.0
    for run in np.split(order, cuts[1:]):  # whole clusters
        within = times[run] / repeats[run]
        products = _products(gaps[at.chosen[run]], within, decisions.clusters[run])
        total += float(repeats[run] @ products)
        variance += float(repeats[run] @ (products**2 / within))
    z = total / np.sqrt(variance) if variance else 0.0
    return Heterogeneity(float(1 + 2 * total / kept.sum()), float(ndtr(-z)), cluster)


def _products(scores: Floats, times: Floats, clusters: Ints) -> Floats:
    """Of each score with the sum of the earlier ones in its cluster, over all its repeats."""
    totals = times[:, None] * scores
    earlier = np.cumsum(totals, axis=0) - totals
    firsts = np.flatnonzero(np.diff(clusters, prepend=-1))
    earlier -= np.repeat(earlier[firsts], np.diff(firsts, append=len(clusters)), axis=0)
    return np.einsum("ij,ij->i", totals, earlier + (totals - scores) / 2)
