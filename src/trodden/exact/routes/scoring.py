"""How well a policy predicts trips, and where a trip that has only begun is going."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, distinct
from trodden.data.decisions import Decisions
from trodden.data.demonstrations import Demonstrations
from trodden.data.trips import Moves
from trodden.exact.planning import Plan
from trodden.exact.routes.crossings import Crossings
from trodden.exact.routes.fields import Field
from trodden.exact.routes.paths import (
    best_of_parallel,
    edge_lengths,
    lengths_are_the_nodes,
    on_routes,
    surprises,
    tree,
)
from trodden.exact.routes.policy import RoutePolicy
from trodden.exact.routes.problem import plan_at
from trodden.exact.scores import score


def score_trips(policy: RoutePolicy, demos: Demonstrations) -> dict[str, float]:
    graph, moves = policy.graph, Moves.of(demos, policy.graph)
    moves.check_some(demos)
    crossings = Crossings.of(graph, [moves])
    decisions, lengths = crossings.decisions(demos, moves), edge_lengths(graph)
    episodes, trips = distinct(decisions.episodes)
    weights = decisions.episode_weights(len(demos))[episodes]
    origins = demos.states.take(demos.offsets[episodes]).recoded(graph.nodes)
    order = np.argsort(moves.destinations, kind="stable")
    by_node = lengths_are_the_nodes(graph, lengths)
    shortest = graph.matrix(lengths + 1e-300), best_of_parallel(graph, -lengths)
    goals = moves.destinations[order]

    def compare(field: Field) -> Iterator[tuple[Ints, list[Bools]]]:
        """Each destination's moves, and whether they are on the likeliest and shortest routes."""
        for column, goal in enumerate(field.block.destinations):
            own = order[goals.searchsorted(goal) : goals.searchsorted(goal, side="right")]
            (which, numbers), (tails, heads) = distinct(trips[own]), graph.ends(moves.edges[own])
            chances = field.probabilities(column)
            likeliest = surprises(graph, chances), best_of_parallel(graph, chances)
            rows = []
            for costs, taken in (likeliest, shortest):
                following = tree(costs, goal)[1]
                row = on_routes(following, origins[which], numbers, heads if by_node else tails)
                if not by_node:
                    row &= (following[tails] == heads) & (
                        moves.unsure[own] | taken[moves.edges[own]]
                    )
                rows.append(row)
            yield own, rows

    plan, compared = _plan(policy, crossings, compare)
    shared = np.zeros((2, len(trips)), dtype=bool)
    for own, rows in compared:
        shared[:, own] = rows
    found = score(plan, policy.entropy, crossings.options, decisions)
    logs = policy.entropy.log_probabilities(plan.advantages, plan.probabilities)[0, decisions.rows]
    ruled_out = np.bincount(trips, np.isneginf(logs)) > 0
    driven = lengths[moves.edges] + 1e-12 * lengths.max() + 1e-300
    shares = [np.bincount(trips, driven * row) / np.bincount(trips, driven) for row in shared]
    return found | {
        "trips": len(weights),
        "log_likelihood_per_trip": found["log_likelihood"] / float(weights.sum()),
        "zero_probability_trips": float(np.average(ruled_out, weights=weights)),
        "overlap": float(np.average(shares[0], weights=weights)),
        "shortest_path_overlap": float(np.average(shares[1], weights=weights)),
    }


def choices_on(policy: RoutePolicy, demos: Demonstrations) -> tuple[Crossings, Plan, Decisions]:
    """Where some trips chose, what the policy would choose there, and what they did."""
    moves = Moves.of(demos, policy.graph)
    moves.check_some(demos)
    crossings = Crossings.of(policy.graph, [moves])
    return crossings, _plan(policy, crossings)[0], crossings.decisions(demos, moves)


def _plan(
    policy: RoutePolicy, crossings: Crossings, also: Callable[[Field], Iterable[Any]] = lambda _: ()
) -> tuple[Plan, list[Any]]:
    """With all that `also` finds in the same pass."""
    values, others = np.empty(len(crossings.pairs.nodes)), []
    for places, found, more in policy.solved(
        crossings.pairs, lambda field: (field.block.places, field.values, list(also(field)))
    ):
        values[places] = found
        others += more
    return plan_at(crossings, policy.entropy, policy.rewards, values), others


def log_likelihoods_by_destination(
    policy: RoutePolicy, begun: Demonstrations, goals: Ints
) -> Floats:
    """Of one trip so far, were it bound for each of some nodes."""
    graph, logs = policy.graph, np.full(len(goals), -np.inf)
    nodes = begun.states.recoded(graph.nodes)
    possible = ~np.isin(goals, nodes[:-1]) & graph.can_reach(goals, np.full(len(goals), nodes[-1]))
    moves = Moves.of(begun, graph, arrived=False)
    if not (possible.any() and len(moves.rows)):
        return np.where(possible, 0, logs)
    tiled: dict[str, Any] = {
        name: np.tile(getattr(moves, name), possible.sum()) for name in ("rows", "edges", "unsure")
    }
    moves = replace(moves, destinations=np.repeat(goals[possible], len(moves.rows)), **tiled)
    crossings = Crossings.of(graph, [moves])
    plan, options = _plan(policy, crossings)[0], crossings.chosen(begun, moves)
    each = policy.entropy.log_probabilities(plan.advantages, plan.probabilities)[0, options]
    logs[possible] = each.reshape(possible.sum(), -1).sum(axis=1)
    return logs
