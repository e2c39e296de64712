"""Splitting unlabeled episodes into groups that each share a reward.

The search starts from many small groups, which are nearly pure, and merges the best pair until one
is left. On the way, soft EM lets episodes change groups.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import entr, gammaln, softmax

from trodden._core.arrays import Floats, Ints, Sparse
from trodden._core.progress import task
from trodden.exact.groups import Group, log_likelihoods, scores
from trodden.exact.objective import Point

_FIRST_GROUPS = 20
_FIRST_EPISODES = 1000  # that those are made from
_SEARCHED = 1_000_000  # entries of the counts; a larger pile is searched by a sample
_MERGES_TRIED = 3  # by a real fit, at each step
_EM_STEPS = 12
_HOPELESS = 8.0  # nats of evidence behind the best


@dataclass(frozen=True, eq=False)
class Partition:
    groups: list[Group]

    @cached_property
    def evidence(self) -> float:
        """Each number of groups is equally likely beforehand, and so are all their shares."""
        count, episodes = len(self.groups), len(self.groups[0].members)
        prior = gammaln(count) + gammaln(count + 1) - gammaln(episodes + count)
        return float(
            prior + sum(group.evidence + _labelling(group.members) for group in self.groups)
        )


def _labelling(members: Floats) -> float:
    return float(entr(members).sum() + gammaln(members.sum() + 1))


def plausible_partitions(
    counts: Sparse, chance: Point, expert: Point, random: np.random.Generator
) -> list[Partition]:
    """`expert` serves only to make sure that episodes like it get a group at the start."""
    episodes = counts.shape[0]
    sampled = min(episodes, max(_FIRST_EPISODES, episodes * _SEARCHED // counts.nnz))
    sample = counts if sampled == episodes else counts[random.permutation(episodes)[:sampled]]
    with task("Grouping the unlabeled episodes") as advance:
        latest = _first_partition(sample, chance, expert, random)
        found, merges = [latest], dict[tuple[Group, Group], Group]()
        while len(groups := latest.groups) > 1:
            advance(f"{len(groups)} groups")
            # Each group holds a plan and its derivatives, so only those of some use are kept.
            merges = {pair: merges[pair] for pair in combinations(groups, 2) if pair in merges}
            options = []
            for pair in sorted(combinations(groups, 2), key=lambda pair: -_promise(*pair))[
                :_MERGES_TRIED
            ]:
                merges[pair] = merges.get(pair) or _merged(*pair)
                options.append(Partition([merges[pair], *(g for g in groups if g not in pair)]))
            latest = max(options, key=lambda option: option.evidence)
            # Among many tiny groups a move is a guess, and merging does the same job better.
            latest = _improved(latest) if len(groups) <= max(6, sampled / 5) else latest
            best = max([*found, latest], key=lambda partition: partition.evidence)
            found = [each for each in (*found, latest) if each.evidence > best.evidence - _HOPELESS]
        if sampled < episodes:
            best = max(found, key=lambda partition: partition.evidence)
            return [_improved(_extended(best, counts))]
    return found


def _first_partition(
    counts: Sparse, chance: Point, expert: Point, random: np.random.Generator
) -> Partition:
    episodes = counts.shape[0]
    chosen: Ints = np.arange(episodes)
    if episodes > _FIRST_EPISODES:
        likeness = log_likelihoods(expert, counts) - log_likelihoods(chance, counts)
        likeliest = np.argsort(-likeness)[: _FIRST_EPISODES // _FIRST_GROUPS]
        chosen = np.union1d(likeliest, random.permutation(episodes)[:_FIRST_EPISODES])
    few = counts[chosen]
    labels = chosen if episodes <= _FIRST_GROUPS else _by_direction(scores(chance, few))
    first = Partition([Group.fit(few, 1.0 * (labels == k), chance) for k in np.unique(labels)])
    return first if len(chosen) == episodes else _extended(first, counts)


def _by_direction(gradients: Floats) -> Ints:
    """Ward's clusters of episodes that pull the weights the same way."""
    from scipy.cluster.hierarchy import fcluster, ward

    directions = gradients / (np.linalg.norm(gradients, axis=1, keepdims=True) + 1e-12)
    labels: Ints = fcluster(ward(directions), _FIRST_GROUPS, "maxclust")
    return labels


def _explaining(a: Group, b: Group) -> tuple[Group, Group]:
    """First the one whose reward explains both better."""
    return (
        (a, b) if (a.log_likelihoods - b.log_likelihoods) @ (a.members + b.members) > 0 else (b, a)
    )


def _promise(a: Group, b: Group) -> float:
    """What merging would gain if one group simply took the other's reward."""
    a, b = _explaining(a, b)
    labelling = _labelling(a.members + b.members) - _labelling(a.members) - _labelling(b.members)
    return float(a.log_likelihoods @ b.members) - b.evidence + labelling


def _merged(a: Group, b: Group) -> Group:
    return Group.fit(a.counts, a.members + b.members, _explaining(a, b)[0].point)


def _memberships(groups: list[Group], fits: Floats) -> list[tuple[Group, Floats]]:
    """The E step. A group left with less than half an episode is dropped."""
    odds = fits + np.log([[group.size] for group in groups])
    kept = np.flatnonzero(softmax(odds, axis=0).sum(axis=1) >= 0.5)
    return list(zip((groups[place] for place in kept), softmax(odds[kept], axis=0), strict=True))


def _extended(partition: Partition, counts: Sparse) -> Partition:
    """The same groups among other episodes."""
    fits = np.array([log_likelihoods(group.point, counts) for group in partition.groups])
    shares = _memberships(partition.groups, fits)
    return Partition([Group.fit(counts, members, group.point) for group, members in shares])


def _improved(partition: Partition) -> Partition:
    """The best partition that soft EM meets."""
    best, worthwhile = partition, 0.1 + 2e-4 * len(partition.groups[0].members)
    for step in range(_EM_STEPS * (len(partition.groups) > 1)):
        fits = np.array([group.held_out for group in partition.groups])
        shares = _memberships(partition.groups, fits)
        partition = Partition([group.with_members(members) for group, members in shares])
        gain = partition.evidence - best.evidence
        best = partition if gain > 0 else best
        if gain < worthwhile and step >= 2:
            break
    return best
