"""The gradient of the loss, split among independent groups of decisions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from trodden._core.arrays import Floats, Ints, totals_by
from trodden.data.decisions import Decisions
from trodden.exact.inference.counted import CountedMoves
from trodden.exact.parameters import Parameters
from trodden.exact.sensitivity import BLOCK


@dataclass(frozen=True, eq=False)
class Groups:
    members: Ints  # each decision's group
    repeats: Floats  # how many independent groups, all alike, each one stands for

    @classmethod
    def of_clusters(cls, decisions: Decisions) -> "Groups":
        return cls(decisions.clusters, decisions.cluster_repeats)

    @classmethod
    def of_decisions(cls, decisions: Decisions) -> "Groups":
        return cls(np.arange(len(decisions)), decisions.repeats)

    def __len__(self) -> int:
        return len(self.repeats)

    @property
    def total(self) -> int:
        return round(self.repeats.sum())


def group_scores(
    at: Parameters, groups: Groups, moves: CountedMoves | None
) -> Iterator[tuple[slice, Floats]]:
    """Runs of groups, with the score of one repeat of each: groups x parameters."""
    evidence, count = at.point.evidence, len(groups)

    def summing(columns: Ints, size: int) -> sparse.csr_array:
        return sparse.csr_array((evidence.weights, (groups.members, columns)), (count, size))

    terms = [(summing(at.chosen, len(at.gaps)), at.gaps)]
    if evidence.surprises is not None:
        members = summing(np.arange(len(at.chosen)), len(at.chosen))
        jacobian = at.point.sensitivity.jacobian.reshape(-1, at.size)
        terms.append((members @ evidence.surprises, jacobian))
    if moves:
        terms.append(moves.scores(groups.members, count))
    step = max(1000, BLOCK // at.size)
    for run in (slice(start, start + step) for start in range(0, count, step)):
        totals = sum(picks[run] @ slopes for picks, slopes in terms)
        yield run, totals / groups.repeats[run, None]


def outer_products(at: Parameters, groups: Groups, moves: CountedMoves | None) -> Floats:
    """The sum of each group's score times itself."""
    evidence = at.point.evidence
    if len(groups) == len(at.chosen) and evidence.surprises is None and moves is None:
        squares = evidence.weights**2 / groups.repeats[groups.members]  # quicker by cells
        return at.gaps.T @ (totals_by(at.chosen, squares, len(at.gaps))[:, None] * at.gaps)
    total = np.zeros((at.size, at.size))
    for run, scores in group_scores(at, groups, moves):
        total += scores.T @ (groups.repeats[run, None] * scores)
    return total
