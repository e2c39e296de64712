"""Noticing a poor local optimum, and where else to start.

Near discount 1, zero weights give a policy that never ends its episode, and the loss can have a
trough there. At a smaller discount it is nearly convex.
"""

from trodden._core.arrays import totals_by
from trodden.data.mdp import MDP
from trodden.exact.evidence import Evidence
from trodden.exact.newton import Driver
from trodden.exact.objective import Point, Ridge

_DISCOUNTS = (0.5, 0.9)
_TOLERATED = 2.0


def misses_the_data(point: Point) -> bool:
    """Whether the action counts are further from the policy than its own draws would be."""
    evidence, segments, policy = point.evidence, point.problem.segments, point.plan.probabilities
    visited = evidence.visits > 0
    surplus = evidence.counts - segments.spread_layers(evidence.visits) * policy
    found = segments.sum_layers(surplus**2)[visited] / evidence.visits[visited]
    squares = totals_by(evidence.cells, evidence.squared_weights, policy.size)
    sizes = segments.sum_layers(squares.reshape(policy.shape))[visited] / evidence.visits[visited]
    expected = sizes @ (1 - segments.sum_layers(policy**2)[visited])
    return bool(found.sum() > _TOLERATED * (expected + evidence.dispersion))


def shorter_discounts(mdp: MDP) -> list[float]:
    return [discount for discount in _DISCOUNTS if discount < mdp.discount]


def short_sighted_start(origin: Point, discount: float, drive: Driver) -> Point:
    """The point at the weights that fit best under a smaller discount."""
    problem, evidence = origin.problem.discounted(discount), origin.evidence
    evidence = Evidence.of(problem.planner, evidence.decisions, "decisions")
    start = Point.start(problem, evidence, Ridge(0.1 * evidence.unit))
    return origin.moved(drive(start, precision=1e-2 * evidence.unit).point.weights - origin.weights)
