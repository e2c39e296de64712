"""What a demand for trips does to a network: the flow on each edge, and simulated trips."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Floats, Ints, ReadOnlyArrays, offsets_of
from trodden._core.errors import InputError, counted, listing
from trodden._core.files import PathLike
from trodden.data.demand import Demand
from trodden.data.demonstrations import Demonstrations
from trodden.data.endings import Ending
from trodden.data.graph import Graph
from trodden.data.labels import MISSING, Column, Label, Labels
from trodden.data.table import Origin
from trodden.data.writing import Columns, plain_columns, write_table
from trodden.exact.routes.fields import Field
from trodden.exact.routes.policy import RoutePolicy
from trodden.exact.routes.solving import Pairs
from trodden.exact.sampling import MOST_ROWS, check_room, check_size, mean_rows, walked


@dataclass(frozen=True, eq=False, repr=False)
class Flows(ReadOnlyArrays):
    """The expected trips on each edge. `flows[source, target]` is those between two nodes."""

    graph: Graph
    values: Floats  # in the graph's order of edges
    unreachable: list[tuple[Label, Label, float]]  # origin, destination and trips that have no way
    caveats: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"<Flows on {np.count_nonzero(self.values):,} of {counted(len(self.values), 'edge')}>"
        )

    def __getitem__(self, ends: tuple[Label, Label]) -> float:
        return float(self.values[self.graph.joining(*ends)].sum())

    @property
    def warnings(self) -> tuple[str, ...]:
        lost = (f"left out of the flows: {no_way(self.unreachable)}",) if self.unreachable else ()
        return *self.caveats, *lost

    def columns(self) -> Columns:
        edges = np.argsort(self.graph.positions)
        return {**self.graph.columns(edges), "flow": self.values[edges]}

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """The columns source, target and flow, in the order of the edge table."""
        return plain_columns(self.columns())

    def save(self, path: PathLike) -> None:
        write_table(path, self.columns())


def no_way(lost: list[tuple[Label, Label, float]]) -> str:
    pairs = listing([f"{origin} to {goal}" for origin, goal, _ in lost])
    return f"{sum(row[2] for row in lost):,g} trips have no way to go ({pairs})"


def served(graph: Graph, demand: Demand) -> tuple[Demand, list[tuple[Label, Label, float]]]:
    """The demand that has somewhere to go and a way there; and that which has no way."""
    possible = graph.can_reach(demand.destinations, demand.origins)
    lost = demand.take(~possible)
    ends = graph.labels(lost.origins), graph.labels(lost.destinations)
    moving = demand.take(possible & (demand.origins != demand.destinations))
    return moving, list(zip(*ends, lost.trips.tolist(), strict=True))


def assign(policy: RoutePolicy, demand: Demand) -> Flows:
    graph, (demand, lost) = policy.graph, served(policy.graph, demand)
    pairs, total = Pairs(graph, demand.destinations, demand.origins), np.zeros(len(graph))
    for flows in policy.solved(pairs, lambda field: field.flows(demand.trips[field.block.places])):
        total += flows
    return Flows(graph, total, lost)


def random_demand(
    graph: Graph, count: int, origin: int | None, goal: int | None, random: np.random.Generator
) -> Demand:
    """Uniform over the connected pairs, but for an end that is given."""
    check_room(count, 2)
    size = len(graph.nodes)
    if origin is None and goal is None and size**2 > 10 * count:
        origins, goals = random.integers(size, size=(2, 10 * count))
    else:
        starts, ends = (np.arange(size) if node is None else [node] for node in (origin, goal))
        origins, goals = (grid.ravel() for grid in np.meshgrid(starts, ends))
    return Demand.of(origins, goals, np.ones(len(origins)))


def sample_trips(
    policy: RoutePolicy, demand: Demand, count: int, random: np.random.Generator
) -> Demonstrations:
    graph, demand = policy.graph, served(policy.graph, demand)[0]
    if not len(demand.trips):
        raise InputError(f"none of these origins has a way to its destination in {graph.source}")
    check_room(count, mean_rows(count, partial(sample_trips, policy, demand)))
    drawn = np.sort(random.choice(len(demand.trips), count, p=demand.trips / demand.trips.sum()))
    pairs = Pairs(graph, demand.destinations[drawn], demand.origins[drawn])
    by_goal: dict[int, Ints] = {}
    rows = 0
    for found in policy.solved(pairs, partial(_walks, seed=int(random.integers(2**62)))):
        by_goal |= found
        check_size(rows := rows + sum(map(len, found.values())))
    edges = np.concatenate([by_goal.pop(goal) for goal in sorted(by_goal)])
    ends = np.flatnonzero(edges == MISSING) + 1
    lengths, order = np.diff(ends, prepend=0), random.permutation(count)  # not by destination
    offsets = offsets_of(lengths[order])
    steps = np.arange(len(edges)) - np.repeat(offsets[:-1], lengths[order])
    edges = edges[steps + np.repeat((ends - lengths)[order], lengths[order])]
    nodes = graph.tails.astype(np.int32)[edges]
    nodes[offsets[1:] - 1] = pairs.destinations[order]
    names = (
        Column(graph.names.labels, np.append(graph.names.codes, MISSING)[edges])
        if graph.has_parallel_edges
        else None
    )
    return Demonstrations(
        Labels.range(count),
        offsets,
        np.full(count, Ending.TERMINATED),
        Column(graph.nodes, nodes),
        Column.empty(len(nodes)),
        steps,
        np.broadcast_to(1.0, len(nodes)),
        Origin("the sample", np.arange(len(nodes), dtype=np.int32)),
        edges=names,
    )


def _walks(field: Field, seed: int) -> dict[int, Ints]:
    """For each destination, its trips' edges one after another, with MISSING after each trip."""
    graph, block, found = field.graph, field.block, dict[int, Ints]()
    moves = np.arange(len(graph) + 1), graph.heads, np.ones(len(graph))
    for column, goal in enumerate(block.destinations.tolist()):
        origins = block.nodes[block.columns == column].astype(np.int64)
        starts = origins, np.zeros(len(origins), int), np.full(len(origins), MOST_ROWS)
        ends = np.arange(len(graph.nodes)) == goal
        world = moves, graph.offsets, ends, field.probabilities(column)[None]
        found[goal] = walked(world, starts, np.random.default_rng([seed, goal]))[1].astype(np.int32)
        check_size(sum(map(len, found.values())))
    return found
