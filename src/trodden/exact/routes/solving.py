"""Planning towards many destinations, by the quickest way that is right for each.

Undiscounted softmax shares one factorisation, and sparsemax takes a few sweeps. Whatever those
cannot settle, and any other entropy or discount, goes to the planner of MDPs.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from trodden._core.arrays import Bools, Floats, Ints, Sparse, distinct, offsets_of, ranges
from trodden._core.cluster import Shared
from trodden._core.errors import DivergenceError
from trodden._core.parallel import parallel_map
from trodden.data.dynamics import Dynamics
from trodden.data.graph import Graph, reached
from trodden.data.labels import MISSING, Labels
from trodden.data.mdp import MDP
from trodden.data.segments import Segments
from trodden.exact.entropy import Entropy, Shannon, Tsallis
from trodden.exact.factors import SingularError
from trodden.exact.planning import Planner, check_size
from trodden.exact.routes.fields import Block, Exponentials, Field, LinearField, PolicyField

Result = TypeVar("Result")

_BLOCK = 250_000  # nodes x destinations, in one job
_SMALLEST, _LARGEST = 1e-200, 1e100  # of exp(value), leaving room for the products with it
_REFINEMENTS = 6  # of a potential
_SHARING = 16  # blocks, which in one task share a rescaled factorisation
_NEAR = 440.0  # the round trip between destinations that share a potential


@dataclass(frozen=True, eq=False)
class Pairs:
    """Destinations, sorted, and for each entry a node that can reach it."""

    graph: Graph
    destinations: Ints
    nodes: Ints

    @cached_property
    def goals(self) -> tuple[Ints, Ints]:
        """The different destinations, and where each one's pairs start."""
        starts = np.flatnonzero(np.diff(self.destinations, prepend=-1))
        return self.destinations[starts], np.append(starts, len(self.nodes))

    @cached_property
    def live(self) -> Bools:
        """The nodes on the way from a wanted one to a destination. No other cycle can do harm."""
        onward = reached(self.graph.matrix(np.ones(len(self.graph))), distinct(self.nodes)[0])
        return onward & self.graph.reaching(self.goals[0])

    def block(self, goals: Ints) -> Block:
        destinations, starts = self.goals
        sizes = starts[goals + 1] - starts[goals]
        places = ranges(starts[goals], sizes)
        columns = np.repeat(np.arange(len(goals)), sizes)
        return Block(destinations[goals], places, columns, self.nodes[places])


@dataclass(frozen=True, eq=False)
class Solver:
    pairs: Pairs
    entropy: Entropy
    rewards: Floats  # per edge, in units of alpha
    shared: Shared  # the pairs, and whatever else stays the same from one solver to the next

    @property
    def graph(self) -> Graph:
        return self.pairs.graph

    def map(self, job: Callable[[Field], Result]) -> Iterator[Result]:
        """In parallel, for fields that hold each destination once. Their order never varies."""
        check_size(self.rewards)
        left: Ints = np.arange(len(self.pairs.goals[0]))
        if type(self.entropy) is Shannon and self.graph.discount == 1 and len(left):
            left = yield from self._linear(left, job)
        # Values that diverge for one destination nearly always do for all, so one goes first.
        for blocks in ([left[:1]], self._blocks(left[1:])) if len(left) else ():
            yield from self._mapped(lambda goals: job(self._by_policy(goals)), blocks)

    def _mapped(self, function: Callable[[Any], Result], items: list[Any]) -> Iterator[Result]:
        return parallel_map(function, items, "threads", self.shared)

    def probe(self) -> None:
        """Raises `DivergenceError` if the values diverge, judging by a few destinations."""
        count = len(self.pairs.goals[0])
        block = self.pairs.block(np.unique(np.linspace(0, count - 1, min(count, 4)).astype(int)))
        few = Pairs(self.graph, block.destinations[block.columns], block.nodes)
        list(Solver(few, self.entropy, self.rewards, Shared()).map(lambda field: field.values))

    def _blocks(self, goals: Ints) -> list[Ints]:
        size = int(np.clip(_BLOCK // len(self.graph.nodes), 4, 128))
        return [goals[start : start + size] for start in range(0, len(goals), size)]

    def _linear(self, goals: Ints, job: Callable[[Field], Result]) -> Generator[Result, None, Ints]:
        """Yields results, and returns the goals that exponentials cannot serve."""
        plain = _LinearJob(self, np.where(self.pairs.live, 0, -np.inf), job)
        try:
            left = yield from _served(self._mapped(plain, self._blocks(goals)))
        except SingularError:  # which the first block meets, if any does
            return goals
        rescaled = partial(self._rescaled, job)
        return (yield from _served(self._mapped(rescaled, list(self._neighbourhoods(left)))))

    def _neighbourhoods(self, left: Ints) -> Iterator[tuple[int, list[Ints]]]:
        """A destination, and blocks of those that are near enough to share its potential."""
        while len(left):
            nodes = self.pairs.goals[0][left]
            centre, trips = nodes[0], self._round_trips(nodes[0])[nodes]
            near = trips < _NEAR
            # The first tends to lie at the edge of those left, where half of its reach is wasted.
            inner = nodes[near][trips[near].argmax()]
            if inner != centre and not near.all():
                nearer = self._round_trips(inner)[nodes] < _NEAR
                if nearer.sum() > near.sum():
                    centre, near = inner, nearer
            blocks, left = self._blocks(left[near]), left[~near]
            for start in range(0, len(blocks), _SHARING):
                yield int(centre), blocks[start : start + _SHARING]

    def _round_trips(self, node: int) -> Floats:
        """The least cost to each node and back; infinite if either way is not near."""
        backwards = self._costs_backwards
        back, there = (dijkstra(m, indices=node, limit=_NEAR) for m in (backwards, backwards.T))
        return there + back

    def _rescaled(
        self, job: Callable[[Field], Result], neighbourhood: tuple[int, list[Ints]]
    ) -> tuple[list[Result], Ints]:
        """With the shortest paths to its centre as the potential.

        Far away the values exceed those by the log of the number of paths, which can overflow too.
        The potential is then moved towards the values.
        """
        centre, blocks = neighbourhood
        potential, results = -dijkstra(self._costs_backwards, indices=centre), []
        left = np.concatenate(blocks)
        with suppress(SingularError):
            for _ in range(_REFINEMENTS):
                solve = _LinearJob(self, potential, job)
                found = list(map(solve, self._blocks(left)))
                results += [result for part, _ in found for result in part]
                if not len(left := np.concatenate([failed for _, failed in found])):
                    break
                z = solve.system().columns(np.array([centre]))[:, 0]
                potential = potential + np.log(np.nan_to_num(z, nan=np.inf).clip(1e-300, 1e300))
        return results, left

    @cached_property
    def _costs_backwards(self) -> Sparse:
        backwards = self._rewarded[1].copy()
        backwards.data = np.maximum(-backwards.data, 1e-9)
        return backwards

    @cached_property
    def _rewarded(self) -> tuple[Sparse, Sparse]:
        """The rewards by source and by target; -inf away from the live nodes."""
        live = self.pairs.live[self.graph.tails] & self.pairs.live[self.graph.heads]
        matrix = self.graph.matrix(np.where(live, self.rewards, -np.inf))
        return matrix, matrix.T.tocsr()

    def _by_policy(self, goals: Ints) -> Field:
        block, graph = self.pairs.block(goals), self.graph
        values = np.full((len(goals), len(graph.nodes)), -np.inf)
        probabilities = np.zeros((len(goals), len(graph)))
        cuts = np.flatnonzero(np.diff(block.columns)) + 1
        for column, wanted in enumerate(np.split(block.nodes, cuts)):
            aim = int(block.destinations[column]), wanted
            if not self._swept(*aim, values[column], probabilities[column]):
                values[column], probabilities[column] = self._planned(*aim)
        return PolicyField(graph, block, self.entropy, values, probabilities)

    def _swept(self, destination: int, wanted: Ints, values: Floats, probabilities: Floats) -> bool:
        if type(self.entropy) is not Tsallis:
            return False
        from trodden.exact._kernels import sparsemax_plan

        out, into = ((m.indptr, m.indices, m.data) for m in self._rewarded)
        aim = self.graph.discount, destination, wanted.astype(np.int64)
        return sparsemax_plan(out, into, *aim, values, probabilities)

    def _planned(self, destination: int, wanted: Ints) -> tuple[Floats, Floats]:
        """As an MDP of the nodes between the wanted ones and the destination."""
        graph = self.graph
        open_edges = graph.reaching(np.array([destination]))[graph.heads]
        open_edges &= graph.tails != destination
        onward = graph.matrix(1.0 * open_edges).copy()
        onward.eliminate_zeros()
        live = reached(onward, np.append(wanted, destination))
        edges, numbers = np.flatnonzero(open_edges & live[graph.tails]), np.cumsum(live) - 1
        # The destination has one row of its own, which leads nowhere.
        rows = np.insert(edges, graph.tails[edges].searchsorted(destination), MISSING)
        sizes = np.maximum(np.bincount(numbers[graph.tails[edges]], minlength=live.sum()), 1)
        transitions = sparse.csr_array(
            (np.ones(len(edges)), numbers[graph.heads[edges]], offsets_of(rows != MISSING)),
            (len(rows), len(sizes)),
        )
        states, segments = Labels(graph.nodes.values[live]), Segments(offsets_of(sizes))
        dynamics = Dynamics(graph.source, states, graph.names.labels, segments, rows, transitions)
        planner = Planner(MDP(dynamics, graph.features(rows), graph.discount), self.entropy)
        try:
            guess = -dijkstra(self._costs_backwards, indices=destination)[live]
            plan = planner.plan_from(np.append(self.rewards, 0)[rows], guess)
        except SingularError as error:
            raise DivergenceError("some trips never end") from error
        values, probabilities = np.full(len(live), -np.inf), np.zeros(len(graph))
        values[live], probabilities[edges] = plan.values[0], plan.probabilities[0, rows != MISSING]
        return values, probabilities


def _served(found: Iterable[tuple[list[Result], Ints]]) -> Generator[Result, None, Ints]:
    """Yields the results, and returns the goals that are left."""
    left: list[Ints] = [np.arange(0)]
    for results, failed in found:
        yield from results
        left.append(failed)
    return np.concatenate(left)


class _LinearJob:
    """Factorises where it is first called, since a factorisation cannot travel."""

    def __init__(self, solver: Solver, potential: Floats, job: Callable[[Field], Any]) -> None:
        self.solver, self.potential, self.job = solver, potential, job
        self._lock, self._system = Lock(), list[Exponentials]()

    def __reduce__(self) -> tuple[Any, ...]:
        return _LinearJob, (self.solver, self.potential, self.job)

    def __call__(self, goals: Ints) -> tuple[list[Any], Ints]:
        """The job's result, if any, and the goals whose exponentials are out of range."""
        pairs, system = self.solver.pairs, self.system()
        block = pairs.block(goals)
        z = system.columns(block.destinations)
        failed = ~(z.max(axis=0) < _LARGEST)
        failed[block.columns[~(z[block.nodes, block.columns] > _SMALLEST)]] = True
        if failed.any():
            block, z = pairs.block(goals[~failed]), np.ascontiguousarray(z[:, ~failed])
        field = LinearField(pairs.graph, block, system, z)
        return [] if failed.all() else [self.job(field)], goals[failed]

    def system(self) -> Exponentials:
        with self._lock:
            solver = self.solver
            self._system = self._system or [
                Exponentials(solver.graph, solver.rewards, self.potential)
            ]
        return self._system[0]
