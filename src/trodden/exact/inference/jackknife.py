"""The covariance from leaving out one cluster at a time, by one Newton step each.

Cluster g, with score s_g and information I_g out of a total I, shifts the estimate by
`H^-1 I (I - I_g)^-1 s_g`. Each variance is the sum of the squared shifts, scaled to be unbiased if
decisions are independent, and has Satterthwaite's degrees of freedom under the same assumption
(Bell and McCaffrey 2002). Those fall as a few clusters come to dominate.
"""

import numpy as np
from scipy import sparse

from trodden._core.arrays import Floats, Sparse, ranges
from trodden.data.segments import Segments
from trodden.exact.inference.counted import CountedMoves
from trodden.exact.inference.scores import Groups, group_scores
from trodden.exact.parameters import Parameters

_LIGHT = 0.01  # the leverage below which a cluster is not worth a matrix of its own
_MOST_ENTRIES = 2_000_000  # in those matrices together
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
    roots, options, lengths = at.roots @ whiten, at.options, np.sum(picks**2, axis=0)
    visits = sparse.diags_array(1 / groups.repeats) @ at.visits_by(groups.members, len(groups))
    leverages = visits @ options.sum(np.einsum("ij,ij->i", roots, roots))
    heavy = np.zeros(len(groups), dtype=bool)
    heavy[np.argsort(-leverages)[: _MOST_ENTRIES // at.size**2]] = True
    heavy &= leverages > _LIGHT
    parts = options.sum(np.square(roots @ picks))  # of each variance, from one visit to each state
    covariance, overlaps = np.zeros((at.size, at.size)), []
    light = np.zeros(at.size)
    mean, square = np.zeros((2, at.size))  # traces of the shifts' covariance and its square
    for run, scores in group_scores(at, groups, moves):
        repeats, scores = groups.repeats[run, None], scores @ whiten
        # For a light cluster, I_g is taken to be its share of the parameter's own information.
        shares = visits[run] @ parts / lengths
        shifts = scores @ picks * (gains := _gains(shares))
        own = shares * lengths * gains**2  # the shift's variance, were the estimate known
        shared = own * shares  # what estimating takes off that
        light += np.sum(repeats * shared, axis=0, where=~heavy[run, None])
        if len(exact := np.flatnonzero(heavy[run])):
            matrices = np.array(
                [_information(roots, options, visits, run.start + g) for g in exact]
            )
            levers, turns = np.linalg.eigh(matrices)
            reach = (turns * _gains(levers)[:, None]) @ turns.mT @ picks
            overlap = matrices @ reach  # through which the clusters' shifts are correlated
            shifts[exact] = np.einsum("gi,gij->gj", scores[exact], reach)
            own[exact], shared[exact] = np.sum(reach * overlap, axis=1), np.sum(overlap**2, axis=1)
            overlaps.append(np.sqrt(repeats[exact, None]) * overlap)
        covariance += shifts.T @ (repeats * shifts)
        mean += np.sum(repeats * (own - shared), axis=0)
        square += np.sum(repeats * own * (own - 2 * shared), axis=0)
    overlaps.append((picks * np.sqrt(light / lengths))[None])
    square += [np.sum((each @ each.T) ** 2) for each in _narrowest(np.vstack(overlaps).T)]
    target = (groups.repeats @ visits) @ parts
    seen = (mean > _ALONE * target) & (square > 0)
    scales = np.sqrt(np.divide(target, mean, out=np.zeros(at.size), where=seen))
    degrees = np.divide(mean**2, square, out=np.where(target > 0, 0, np.inf), where=seen)
    return covariance * np.outer(scales, scales), degrees


def _gains(leverages: Floats) -> Floats:
    """What a cluster alone informs is left where it is when that cluster is left out."""
    return np.divide(1, 1 - leverages, out=0 * leverages, where=1 - leverages > _ALONE)


def _information(roots: Floats, options: Segments, visits: Sparse, group: int) -> Floats:
    own = slice(*visits.indptr[group : group + 2])
    states = visits.indices[own]
    rows = roots[ranges(options.offsets[states], options.sizes[states])]
    return rows.T @ (np.repeat(visits.data[own], options.sizes[states])[:, None] * rows)


def _narrowest(matrices: Floats) -> Floats:
    """A stack of matrices or of their transposes, whichever have the fewer rows."""
    return matrices if matrices.shape[1] <= matrices.shape[2] else matrices.mT
