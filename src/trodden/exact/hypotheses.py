"""How the labelled episodes may be related to the groups of unlabeled ones.

They may share one's reward, or follow it more keenly. Without the second, a short clean
demonstration could never reject a careless group, whose mistakes it merely lacks. Real episodes
also vary, so a few may be odd ones out, or they may be spread over several groups.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import digamma, entr, gammaln, logsumexp, softmax

from trodden._core.arrays import Floats
from trodden.exact.groups import Group, log_likelihoods
from trodden.exact.objective import Point

ALONE, _SAME, _KEENER = 0.5, 0.2, 0.3  # the chances beforehand, over all groups
_SHARPER, _DULLER = (2, 4), (1, 0.8, 0.6)  # factors on a group's reward
_ODD, _FEW = 0.1, 30  # the chance that a labelled episode is odd, and among how many that is tried
_SPREAD, _EVENNESS = 0.1, 0.5  # the chance of that, and the Dirichlet prior of their shares
_KEEN_SHARES = (0.2, 0.5, 0.8)
_KEEN = 0.3  # the least likelihood ratio of a keen episode
_NEARER = 0.3  # the most of its error that a careless group may leave, to be of help


@dataclass(frozen=True, eq=False)
class Hypothesis:
    group: Group | None  # that the members are taken from, if it is just one
    members: Floats  # the chance that each episode is then like the labelled ones
    predicted: float  # the log-probability of the labelled decisions
    prior: float  # in logs
    group_helps: bool = False  # whether even the whole group would beat learning from none

    def teachers(self, totals: Floats) -> Iterator[tuple[float, Floats]]:
        """Parts of its chance, and the episodes to learn from for each.

        Members that are too short to show how keen they are would still fit as dull ones. So they
        earn only as much as a fit on them predicts.
        """
        earned = 1.0
        if self.group and self.members is not self.group.members:
            own = Group.fit(self.group.counts, self.members, self.group.point)
            earned = np.exp(min(own.joined_by(totals)[1] - own.evidence - self.predicted, 0))
        yield earned, self.members
        if self.group and self.group_helps:
            yield 1 - earned, self.group.members


def each_alone(alone: Group, chance: Point) -> Floats:
    """The evidence of each labelled episode by itself; none for one episode, or for many."""
    rows = np.diag(alone.members) if 1 < len(alone.members) <= _FEW else ()
    return np.array([Group.fit(alone.counts, members, chance).evidence for members in rows])


def hypotheses(group: Group, prior: float, alone: Group, own: Floats) -> Iterator[Hypothesis]:
    totals = alone.point.evidence.weights
    pooled, together = group.joined_by(totals)
    same, rough = together - group.evidence, group.sharpened(group, 1, totals)[1]
    yield Hypothesis(group, group.members, same, prior + np.log(_SAME))
    if len(own):
        shared = alone.members * log_likelihoods(group.point, alone.counts)
        gains = np.sort(own - shared + np.log(_ODD))[::-1][: len(own) // 2]
        predicted = shared.sum() + np.cumsum(gains).max()
        yield Hypothesis(group, group.members, float(predicted), prior + np.log(_SAME))
    prior += np.log(_KEENER / len(_SHARPER) / 2)
    duller = [dull.log_likelihoods for dull in map(group.scaled, _DULLER) if dull]
    for sharpness in _SHARPER:
        if sharp := group.scaled(sharpness):
            truth, evidence = group.sharpened(sharp, sharpness, totals)
            nearer = _apart(pooled, truth, pooled) < _NEARER * _apart(alone.point, truth, pooled)
            helps, predicted = nearer and same > alone.evidence, same + evidence - rough
            gains = sharp.log_likelihoods - group.log_likelihoods
            # Either the whole group is more careless, and only its best episodes will do...
            keen = np.exp(np.minimum(gains, 0))
            yield Hypothesis(group, group.members * keen * (keen > _KEEN), predicted, prior, helps)
            # ...or it hides keen episodes, in too small a pile to have been split off.
            factor, hidden = _keen_part(group, gains, duller)
            yield Hypothesis(group, group.members * hidden, predicted, prior + factor, helps)


def spread_over(groups: list[Group], prior: float, alone: Group) -> Iterator[Hypothesis]:
    """The labelled episodes as their own mixture of the groups, by variational Bayes."""
    if len(groups) < 2 or len(alone.members) < 2:
        return
    fits = alone.members * np.array(
        [log_likelihoods(group.point, alone.counts) for group in groups]
    )
    counts = softmax(fits, axis=0).sum(axis=1)
    for _ in range(30):
        belongs = softmax(fits + digamma(counts + _EVENNESS)[:, None], axis=0)
        counts = belongs.sum(axis=1)
    shares = _log_beta(counts + _EVENNESS) - _log_beta(np.full(len(groups), _EVENNESS))
    predicted = np.sum(belongs * fits + entr(belongs)) + shares
    # A group counts by its share of the labelled episodes over its size. If that is low, most of
    # it is by others and only resembles them, so it counts less again.
    weights = counts / [group.size for group in groups]
    members = np.minimum(weights / weights[counts.argmax()], 1) ** 2 @ [g.members for g in groups]
    yield Hypothesis(None, members, float(predicted), prior + np.log(_SPREAD))


def _log_beta(counts: Floats) -> float:
    return float(gammaln(counts).sum() - gammaln(counts.sum()))


def _apart(a: Point, b: Point, where: Point) -> float:
    visits = a.problem.segments.spread_layers(where.evidence.visits)
    return float(np.vdot(visits, (a.plan.probabilities - b.plan.probabilities) ** 2))


def _keen_part(group: Group, gains: Floats, duller: list[Floats]) -> tuple[float, Floats]:
    """The evidence for a mix of keen and dull episodes, and each one's chance to be keen."""
    logs, chances = [], []
    for dull, share in product(duller, _KEEN_SHARES):
        keen = np.log(share) + gains
        either = np.logaddexp(keen, np.log(1 - share) + dull - group.log_likelihoods)
        logs.append(group.members @ either)
        chances.append(np.exp(keen - either))
    return float(logsumexp(logs) - np.log(len(logs))), softmax(logs) @ chances
