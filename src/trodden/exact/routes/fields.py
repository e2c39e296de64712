"""The plans towards a block of destinations, and their derivatives.

A field answers only at the (destination, node) pairs that were asked for, in their order.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Floats, Ints, Sparse, offsets_of, totals_by
from trodden._core.errors import DivergenceError
from trodden._core.parallel import unlocked_property
from trodden.data.graph import Graph, reached
from trodden.data.segments import Segments
from trodden.exact.entropy import Entropy
from trodden.exact.factors import Factors, SingularError
from trodden.exact.sensitivity import centre

_LEAST_PIVOT = 1e-7  # nearer to singular, a shared factorisation would cost too many digits
_WORTH_COMPILING = 20_000  # entries of a right-hand side


@dataclass(frozen=True, eq=False)
class Block:
    """Some destinations, and the pairs that are wanted of them."""

    destinations: Ints
    places: Ints  # of the pairs, among all that were asked for
    columns: Ints  # each pair's destination, among these
    nodes: Ints


@dataclass(eq=False)
class Field(ABC):
    graph: Graph
    block: Block

    @property
    @abstractmethod
    def values(self) -> Floats: ...

    @abstractmethod
    def probabilities(self, column: int) -> Floats:
        """Of each edge towards one destination; right wherever the wanted nodes can lead."""

    @abstractmethod
    def flows(self, sources: Floats) -> Floats:
        """How often each edge is taken by the trips that start at the pairs."""

    @abstractmethod
    def derivatives(self, features: Floats, sources: Floats | None) -> tuple[Floats, Floats]:
        """d values / d weights, and the Hessian of `sources . values` (0 without them)."""


class Exponentials:
    """`I - M` for `M = exp(reward)`, on some of the nodes and shaped by a potential."""

    def __init__(self, graph: Graph, rewards: Floats, potential: Floats) -> None:
        """Nodes whose potential is -inf are cut off. Raises `SingularError` if G is of no use."""
        live = np.isfinite(potential)
        self.potential = np.where(live, potential, 0)
        logs = rewards + self.potential[graph.heads] - self.potential[graph.tails]
        self.entries = np.exp(np.minimum(logs, 700)) * (live[graph.tails] & live[graph.heads])
        self.factors = Factors(sparse.eye_array(len(live)) - graph.matrix(self.entries))
        # I - M has an inverse that sums over all paths exactly when every pivot is positive.
        unpivoted = np.array_equal(self.factors.perm_r, self.factors.perm_c)
        if not (unpivoted and (self.factors.U.diagonal() > _LEAST_PIVOT).all()):
            raise SingularError

    @unlocked_property
    def _triangles(self) -> dict[bool, tuple[Sparse, Sparse]]:
        """The lower and upper factors, of the matrix and of its transpose."""
        lower, upper = self.factors.L, self.factors.U
        return {False: (upper.T, lower.T), True: (lower.tocsr(), upper.tocsr())}

    def solve(self, b: Floats, *, transpose: bool = False) -> Floats:
        if b.size < _WORTH_COMPILING:
            return np.ascontiguousarray(self.factors.solve(b, "N" if transpose else "T"))
        from trodden.exact._kernels import substitute

        # SuperLU takes several times longer over many columns, and its threads wait on each other.
        places = self.factors.perm_c
        x = np.empty(b.shape)
        x[places] = b
        for matrix, step in zip(self._triangles[transpose], (1, -1), strict=True):
            substitute(matrix.indptr, matrix.indices, matrix.data, x, step)
        return x.take(places, axis=0)

    def columns(self, destinations: Ints) -> Floats:
        """Of `G = (I - M)^-1`."""
        units = np.zeros((len(self.potential), len(destinations)))
        units[destinations, np.arange(len(destinations))] = 1
        return self.solve(units)


@dataclass(eq=False)
class LinearField(Field):
    """Undiscounted softmax, for which `exp V_d(s) = G[s, d] / G[d, d]`."""

    system: Exponentials
    z: Floats  # nodes x destinations, of G

    def _relative(self, at: Any) -> Floats:
        """A function of (nodes, columns), less its value at the destination."""
        block = self.block
        ends = at(block.destinations, np.arange(len(block.destinations)))
        return at(block.nodes, block.columns) - ends[block.columns]

    @property
    def values(self) -> Floats:
        return self._relative(lambda s, k: np.log(self.z[s, k]) + self.system.potential[s])

    def probabilities(self, column: int) -> Floats:
        graph = self.graph
        odds = self.system.entries * self.z[:, column][graph.heads]
        odds[graph.tails == self.block.destinations[column]] = 0
        totals = totals_by(graph.tails, odds, len(graph.nodes))
        return odds / np.where(totals > 0, totals, 1)[graph.tails]

    def _balanced(self, sources: Floats) -> tuple[Ints, Ints, Floats]:
        """The nodes, columns and masses, with what enters taken out again at the destination."""
        block, used = self.block, np.flatnonzero(sources)
        count = len(block.destinations)
        return (
            np.append(block.nodes[used], block.destinations),
            np.append(block.columns[used], np.arange(count)),
            np.append(sources[used], -totals_by(block.columns[used], sources[used], count)),
        )

    def _adjoint(self, sources: Floats) -> tuple[Floats, Floats]:
        """Visits over z, and the flow on each edge."""
        (nodes, columns, masses), graph = self._balanced(sources), self.graph
        b = np.zeros(self.z.shape)
        np.add.at(b, (nodes, columns), masses / self.z[nodes, columns])
        y = self.system.solve(b, transpose=True)
        return y, self.system.entries * np.einsum("ek,ek->e", y[graph.tails], self.z[graph.heads])

    def flows(self, sources: Floats) -> Floats:
        return np.maximum(self._adjoint(sources)[1], 0)

    def derivatives(self, features: Floats, sources: Floats | None) -> tuple[Floats, Floats]:
        matrices = [self.graph.matrix(self.system.entries * column) for column in features.T]
        dz = np.array([self.system.solve(matrix @ self.z) for matrix in matrices])

        def slopes(nodes: Ints, columns: Ints) -> Floats:
            return (dz[:, nodes, columns] / self.z[nodes, columns]).T

        hessian = np.zeros((len(dz), len(dz)))
        if sources is not None and sources.any():
            (nodes, columns, masses), (y, flows) = self._balanced(sources), self._adjoint(sources)
            cross = np.array([dz.reshape(len(dz), -1) @ (m.T @ y).ravel() for m in matrices])
            means = slopes(nodes, columns)
            hessian = (features.T * flows) @ features + cross + cross.T - (means.T * masses) @ means
        return self._relative(slopes), hessian


@dataclass(eq=False)
class PolicyField(Field):
    """Any entropy and discount: one linear system, over the part of each plan that is in use."""

    entropy: Entropy
    all_values: Floats  # destinations x nodes
    all_probabilities: Floats  # destinations x edges

    @property
    def values(self) -> Floats:
        return self.all_values[self.block.columns, self.block.nodes]

    def probabilities(self, column: int) -> Floats:
        return self.all_probabilities[column]

    @unlocked_property
    def _used(self) -> tuple[Ints, Ints, Ints, Floats, Ints, int]:
        """Per move in use its edge, two states and chance; the pairs' states; and their number."""
        graph, size = self.graph, len(self.graph.nodes)
        columns, edges = np.nonzero(self.all_probabilities)
        tails, heads = (columns * size + nodes[edges] for nodes in (graph.tails, graph.heads))
        wanted, states = self.block.columns * size + self.block.nodes, self.all_values.size
        offsets = offsets_of(np.bincount(tails, minlength=states))
        live = reached(sparse.csr_array((edges, heads, offsets), (states, states)), wanted)
        kept, numbers = live[tails], np.cumsum(live) - 1
        chances = self.all_probabilities[columns[kept], edges[kept]]
        ends = numbers[tails[kept]], numbers[heads[kept]]
        return edges[kept], *ends, chances, numbers[wanted], int(numbers[-1]) + 1

    def _factors(self, discount: float) -> Any:
        _, tails, heads, chances, _, count = self._used
        moves: Sparse = sparse.csr_array((discount * chances, (tails, heads)), (count, count))
        try:
            return Factors(sparse.eye_array(count) - moves)
        except SingularError as error:
            raise DivergenceError("some trips never end") from error

    def flows(self, sources: Floats) -> Floats:
        edges, tails, _, chances, wanted, count = self._used
        visits = self._factors(1).solve(totals_by(wanted, sources, count), "N")
        if not np.abs(visits).max() <= 1e9 * sources.sum():
            raise DivergenceError("some trips never end")
        return totals_by(edges, np.maximum(visits, 0)[tails] * chances, len(self.graph))

    def derivatives(self, features: Floats, sources: Floats | None) -> tuple[Floats, Floats]:
        edges, tails, heads, chances, wanted, count = self._used
        layout = np.arange(len(edges)), offsets_of(np.bincount(tails, minlength=count))
        factors = self._factors(self.graph.discount)
        slopes = factors.solve(
            sparse.csr_array((chances, *layout), (count, len(edges))) @ features[edges], "T"
        )
        hessian: Floats = np.zeros((features.shape[1],) * 2)
        if sources is not None and sources.any():
            w = self.entropy.curvature(chances)
            visits = factors.solve(totals_by(wanted, sources, count), "N")
            mixed = np.flatnonzero((np.diff(layout[1]) > 1)[tails] & (visits[tails] != 0))
            dq = features[edges[mixed]] + self.graph.discount * slopes[heads[mixed]]
            hessian = spread_of(dq, w[mixed], tails[mixed], visits)
        return slopes[wanted], hessian


def spread_of(slopes: Floats, w: Floats, states: Ints, masses: Floats) -> Floats:
    """`sum over states of m dq' (diag(w) - w w' / sum(w)) dq`, for rows sorted by their state."""
    if not len(w):
        return np.zeros((slopes.shape[1],) * 2)
    centred = slopes.copy()
    centre(centred, w, Segments(np.append(np.flatnonzero(np.diff(states, prepend=-1)), len(w))))
    return centred.T @ (centred * (masses[states] * w)[:, None])
