"""The places where some trips made a choice: a (destination, node) pair each.

A fit needs the policy only there, however large the network and however many its destinations.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from trodden._core.arrays import Ints, first, offsets_of
from trodden.data.decisions import Decisions, sampling_of
from trodden.data.demonstrations import Demonstrations
from trodden.data.dynamics import Dynamics
from trodden.data.graph import Graph
from trodden.data.labels import MISSING, Labels
from trodden.data.mdp import MDP
from trodden.data.segments import Segments
from trodden.data.trips import Moves
from trodden.exact.routes.solving import Pairs


@dataclass(frozen=True, eq=False)
class Crossings:
    """Each has the edges that can still reach its destination.

    An *option* is what a trip can be seen to choose: an edge or, if the trips do not tell parallel
    edges apart, all those to one node.
    """

    graph: Graph
    keys: Ints  # destination * nodes + node, sorted
    ways: Segments  # each crossing's edges
    edges: Ints
    bundles: Segments | None  # each option's edges, if any has several
    pairs: Pairs  # the crossings and all that they lead to
    own: Ints  # each crossing's pair
    ahead: Ints  # the pair that each edge leads to

    @classmethod
    def of(cls, graph: Graph, parts: list[Moves]) -> "Crossings":
        size = np.int64(len(graph.nodes))
        keys = np.unique(
            np.concatenate([m.destinations * size + graph.tails[m.edges] for m in parts])
        )
        goals, nodes = (part.astype(np.int32) for part in np.divmod(keys, size))
        owners = np.repeat(np.arange(len(keys), dtype=np.int32), graph.degrees[nodes])
        edges = (graph.offsets[nodes] - offsets_of(graph.degrees[nodes])[:-1]).astype(np.int32)[
            owners
        ]
        edges += np.arange(len(edges), dtype=np.int32)
        useful = graph.can_reach(goals[owners], graph.heads.astype(np.int32)[edges])
        owners, edges = owners[useful], edges[useful]
        reaches = goals[owners] * size + graph.heads[edges]
        everywhere = np.union1d(keys, reaches)
        own, ahead = (everywhere.searchsorted(k).astype(np.int32) for k in (keys, reaches))
        pairs = Pairs(graph, *(part.astype(np.int32) for part in np.divmod(everywhere, size)))
        bundles = None
        if any(moves.unsure.any() for moves in parts):
            new = (np.diff(ahead, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0)
            bundles = Segments(np.append(np.flatnonzero(new), len(edges)))
        ways = Segments(offsets_of(np.bincount(owners, minlength=len(keys))))
        return cls(graph, keys, ways, edges, bundles, pairs, own, ahead)

    @cached_property
    def options(self) -> Segments:
        """Each crossing's."""
        if self.bundles is None:
            return self.ways
        return Segments(self.bundles.offsets.searchsorted(self.ways.offsets))

    def discounted(self, discount: float) -> "Crossings":
        graph = replace(self.graph, discount=discount)
        return replace(self, graph=graph, pairs=replace(self.pairs, graph=graph))

    def per_option(self, per_edge: Ints) -> Ints:
        return per_edge if self.bundles is None else per_edge[self.bundles.offsets[:-1]]

    @cached_property
    def mdp(self) -> MDP:
        """The crossings as states with no future, which is how the shared objective counts them."""
        edges = self.per_option(self.edges)
        nowhere = sparse.csr_array((len(edges), len(self.keys)))
        states, actions = Labels.range(len(self.keys)), self.graph.names.labels
        dynamics = Dynamics(self.graph.source, states, actions, self.options, edges, nowhere)
        return MDP(dynamics, self.graph.features(edges), 0.0)

    def chosen(self, demos: Demonstrations, moves: Moves) -> Ints:
        """Each move's option."""
        graph, width = self.graph, np.int64(len(self.graph))
        keys = moves.destinations * np.int64(len(graph.nodes)) + graph.tails[moves.edges]
        keys = self.keys.searchsorted(keys) * width + moves.edges
        listed = self.ways.spread(np.arange(len(self.keys)) * width) + self.edges
        places = listed.searchsorted(keys)
        if (move := first(np.append(listed, MISSING)[places] != keys)) is not None:
            goal = graph.nodes[moves.destinations[move]]
            cause = f"there is no way from here to the trip's last node, {goal!r}"
            raise demos.origin.error(moves.rows[move] + 1, cause)
        return places if self.bundles is None else self.bundles.owners[places]

    def decisions(self, demos: Demonstrations, moves: Moves) -> Decisions:
        options, rows = self.chosen(demos, moves), moves.rows
        episodes = (demos.offsets.searchsorted(rows, side="right") - 1).astype(np.int32)
        elapsed = (demos.steps[rows] - demos.steps[demos.offsets[:-1]][episodes]).astype(np.int32)
        zeros, unknown, never = (np.broadcast_to(value, len(rows)) for value in (0, MISSING, False))
        sampling = sampling_of(demos, rows, episodes)
        return Decisions(options, zeros, elapsed, unknown, never, episodes=episodes, **sampling)
