"""Features of edges whose effect on routes is tiny beside their size, as for Unix times."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from trodden._core.arrays import Floats
from trodden.data.graph import Graph
from trodden.exact.units import FAINT, ROUNDING


def faint_on_graph(graph: Graph, features: Floats) -> Iterator[tuple[int, Floats, float]]:
    """Each one's place, its values less potential shaping, and the largest of those.

    That shaping changes every route between two nodes alike, if there is no discount.
    """
    spreads = np.abs(features - features[graph.offsets[graph.tails]]).max(axis=0, initial=0)
    for place in np.flatnonzero((spreads > ROUNDING) & (spreads < FAINT)):
        potential = _along_a_tree(graph, features[:, place])
        rest = features[:, place] - (potential[graph.heads] - potential[graph.tails])
        if ROUNDING * np.abs(potential).max() < (effect := np.abs(rest).max()) < FAINT:
            yield int(place), rest, float(effect)


def _along_a_tree(graph: Graph, values: Floats) -> Floats:
    """A potential whose differences are the values, on the edges of a spanning forest."""
    size = len(graph.nodes)
    links = sparse.csr_array((np.ones(len(graph)), (graph.tails, graph.heads)), (size, size))
    parts, potential = connected_components(links, directed=False)[1], np.zeros(size)
    for root in np.unique(parts, return_index=True)[1]:
        order, parents = breadth_first_order(links, root, directed=False)
        nodes, parents = order[1:], parents[order[1:]]
        (down, ways), (up, _) = graph.between(parents, nodes), graph.between(nodes, parents)
        rises = np.where(ways, 1, -1) * values[np.where(ways, down, up)]
        for node, parent, rise in zip(nodes, parents, rises, strict=True):
            potential[node] = potential[parent] + rise
    return potential
