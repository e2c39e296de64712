"""Whole routes: the likeliest, the shortest, and how much of a trip they share."""

import heapq
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, Sparse
from trodden.data.graph import Graph
from trodden.data.labels import Label, folded
from trodden.data.segments import Segments


class Route(NamedTuple):
    nodes: list[Label]
    probability: float


def surprises(graph: Graph, chances: Floats) -> Sparse:
    """-log of the chance of each next node, where that is not 0."""
    matrix = graph.matrix(chances.copy())
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.data = np.maximum(-np.log(matrix.data), 0) + 1e-300  # an entry of 0 would be no edge
    return matrix


def tree(costs: Sparse, destination: int) -> tuple[Floats, Ints]:
    """Each node's least cost of getting there, and its next node on that way."""
    from scipy.sparse.csgraph import dijkstra

    return dijkstra(costs.T.tocsr(), indices=destination, return_predecessors=True)


def likeliest(graph: Graph, chances: Floats, origin: int, destination: int) -> Iterator[Route]:
    """In order, by A*. What is left to pay is known exactly, so no partial route is wasted."""
    costs = surprises(graph, chances)
    left = tree(costs, destination)[0]
    # Ties go to the newest, so that equally likely routes are finished one at a time.
    heap: list[tuple[float, int, float, Any]] = [(left[origin], 0, 0.0, (origin, None))]
    pushed = 0
    while heap:
        _, _, paid, path = heapq.heappop(heap)
        node = path[0]
        if node == destination:
            nodes = []
            while path:
                node, path = path
                nodes.append(node)
            yield Route(graph.labels(nodes[::-1]), float(np.exp(-paid)))
            continue
        own = slice(*costs.indptr[node : node + 2])
        for head, cost in zip(costs.indices[own].tolist(), costs.data[own].tolist(), strict=True):
            if np.isfinite(left[head]):
                pushed += 1
                total = round(paid + cost + left[head], 9)
                heapq.heappush(heap, (total, -pushed, paid + cost, (head, path)))


def edge_lengths(graph: Graph) -> Floats:
    """By the column length, or else time, or else 1 for each edge."""
    found = {folded(name): column for name, column in graph.attributes.values.items()}
    usable = (
        found[n] for n in ("length", "time", "travel_time") if n in found and found[n].min() >= 0
    )
    return next(usable, np.ones(len(graph)))


def lengths_are_the_nodes(graph: Graph, lengths: Floats) -> bool:
    """As in a link-to-link graph, where an edge has the length of the link that it enters."""
    entered = np.zeros(len(graph.nodes))
    entered[graph.heads] = lengths
    no_accident = "u_turn" in graph.attributes.values or np.sum(np.bincount(graph.heads) > 1) >= 10
    return bool(no_accident and np.ptp(lengths) > 0 and (entered[graph.heads] == lengths).all())


def on_routes(following: Ints, origins: Ints, trips: Ints, nodes: Ints) -> Bools:
    """Whether each node is on the tree's route from the origin of the trip beside it."""
    size, walking, passed = len(following), np.arange(len(origins)), []
    while len(walking):
        passed.append(walking * size + origins)
        origins = following[origins]
        walking, origins = walking[origins >= 0], origins[origins >= 0]
    return np.isin(trips * size + nodes, np.concatenate(passed))


def best_of_parallel(graph: Graph, merits: Floats) -> Bools:
    if not graph.has_parallel_edges:
        return np.ones(len(graph), dtype=bool)
    bundles = Segments(np.append(np.unique(graph.between(graph.tails, graph.heads)[0]), len(graph)))
    best: Bools = merits == bundles.spread(bundles.max(merits))
    return best
