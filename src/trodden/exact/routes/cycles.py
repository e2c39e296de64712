"""Naming the cycle that makes values diverge, or nearly."""

import numpy as np

from trodden._core.arrays import Bools, Floats
from trodden._core.errors import DivergenceError, listing
from trodden.data.graph import Graph

_POWERS = 200


def on_cycles(graph: Graph, live: Bools) -> Bools:
    """The edges out of live nodes that a trip could take again and again."""
    cyclic: Bools = (graph.parts[graph.tails] == graph.parts[graph.heads]) & live[graph.tails]
    return cyclic


def cheapest_cycle(graph: Graph, rewards: Floats, live: Bools) -> str:
    """The one that endless trips would favour, found from the leading vector of `exp(reward)`."""
    cyclic = on_cycles(graph, live)
    if not cyclic.any():
        return "none"
    odds = np.exp(np.clip(rewards - rewards[cyclic].max(), -600, 0)) * cyclic
    matrix = graph.matrix(odds)
    vector = 1.0 * (matrix.sum(axis=1) > 0)
    for _ in range(_POWERS):
        image = matrix @ vector
        vector = vector / 2 + image / (2 * image.max())  # the mean, or short cycles would swing
    scores = (odds + 1e-300 * cyclic) * (vector[graph.heads] + 1e-9)
    node = int(vector.argmax())
    path = []
    while node not in path:
        path.append(node)
        start, stop = graph.offsets[node : node + 2]
        node = int(graph.heads[start + scores[start:stop].argmax()])
    return listing(graph.labels([*path[path.index(node) :], node]), 12).replace(", ", " -> ")


def diverging(graph: Graph, rewards: Floats, live: Bools, when: str = "") -> DivergenceError:
    return DivergenceError(
        f"{graph.source}: the values diverge{when}, because going round the cycle "
        f"{cheapest_cycle(graph, rewards, live)} for ever costs too little. Give every edge a cost "
        "with the feature constant (as in --use time,constant), or use a discount below 1"
    )
