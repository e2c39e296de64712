"""The covariance from leaving out one cluster at a time, by one Newton step each.

Cluster g, with score s_g and information I_g out of a total I, shifts the estimate by
`H^-1 I (I - I_g)^-1 s_g`. Each variance is the sum of the squared shifts, scaled to be unbiased if
decisions are independent, and has Satterthwaite's degrees of freedom under the same assumption
(Bell and McCaffrey 2002; Hansen 2022). Those fall as a few clusters come to dominate.
"""

import numpy as np
from scipy import sparse

from trodden._core.arrays import Floats, ranges
from trodden.exact.inference.counted import CountedMoves
from trodden.exact.inference.scores import Groups, group_scores
from trodden.exact.parameters import Parameters
from trodden.exact.sensitivity import BLOCK

_LIGHT = 0.01  # the leverage below which a cluster's own information is not worth taking off
_ALONE = 1e-6  # the share of some direction's information that the other clusters hold


def jackknife(
    at: Parameters, groups: Groups, moves: CountedMoves | None, bread: Floats, total: Floats
) -> tuple[Floats, Floats]:
    """The covariance, and each variance's degrees of freedom: 0 if it rests on one cluster.

    `bread` is the inverse Hessian and `total` the information, both with any penalty.
    """
    sizes, axes = np.linalg.eigh(total)
    sizes = np.sqrt(np.maximum(sizes, 1e-15 * sizes[-1]))
    # In these units the total information is the identity, and parameter j is `picks[:, j]`.
    whiten, picks = axes / sizes, (axes * sizes).T @ bread
    roots, options = at.roots @ whiten, at.options
    visits = sparse.diags_array(1 / groups.repeats) @ at.visits_by(groups.members, len(groups))
    leverages = visits @ options.sum(np.einsum("ij,ij->i", roots, roots))
    shares = options.sum(np.square(roots @ picks))  # of each variance, for one visit to each state
    covariance, overlaps = np.zeros((at.size, at.size)), []
    mean, square = np.zeros((2, at.size))  # traces of the shifts' covariance, and of its square

    def information(group: int) -> Floats:
        own = slice(*visits.indptr[group : group + 2])
        states = visits.indices[own]
        rows = roots[ranges(options.offsets[states], options.sizes[states])]
        return rows.T @ (np.repeat(visits.data[own], options.sizes[states])[:, None] * rows)

    for run, scores in group_scores(at, groups, moves):
        repeats, scores = groups.repeats[run, None], scores @ whiten
        shifts, variances = scores @ picks, visits[run] @ shares
        square += np.sum(repeats * variances**2, axis=0, where=leverages[run, None] <= _LIGHT)
        heavy = np.flatnonzero(leverages[run] > _LIGHT)
        for part in (
            np.array_split(heavy, len(heavy) * at.size**2 // BLOCK + 1) if len(heavy) else ()
        ):
            own = np.array([information(run.start + group) for group in part])
            levers, turns = np.linalg.eigh(own)
            gains = np.divide(1, 1 - levers, out=0 * levers, where=1 - levers > _ALONE)
            reach = (turns * gains[:, None]) @ turns.mT @ picks
            overlap = own @ reach  # through which the clusters' shifts are correlated
            shifts[part] = np.einsum("gi,gij->gj", scores[part], reach)
            whole, shared = np.sum(reach * overlap, axis=1), np.sum(overlap**2, axis=1)
            variances[part] = whole - shared
            square += np.sum(repeats[part] * whole * (whole - 2 * shared), axis=0)
            overlaps.append(np.sqrt(repeats[part, None]) * overlap)
        covariance += shifts.T @ (repeats * shifts)
        mean += np.sum(repeats * variances, axis=0)
    for place in range(at.size) if overlaps else ():
        overlap = np.vstack([part[..., place] for part in overlaps])
        square[place] += np.sum((overlap.T @ overlap) ** 2)
    target = (groups.repeats @ visits) @ shares
    seen = (mean > _ALONE * target) & (square > 0)
    scales = np.sqrt(np.divide(target, mean, out=np.zeros(at.size), where=seen))
    degrees = np.divide(mean**2, square, out=np.where(target > 0, 0, np.inf), where=seen)
    return covariance * np.outer(scales, scales), degrees
