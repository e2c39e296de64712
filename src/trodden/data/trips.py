"""Trips checked against a graph, mended on request, and reduced to their moves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Ints, ReadOnlyArrays, first, offsets_of
from trodden._core.errors import InputError, counted
from trodden.data.demonstrations import Demonstrations
from trodden.data.endings import Ending
from trodden.data.graph import Graph
from trodden.data.labels import MISSING, Column

_ADVICE = "; --repair drops repeats and takes a break for a gap"


@dataclass(frozen=True, eq=False)
class Trips:
    """Episodes whose states are a graph's nodes. A row's edge, if it has one, leaves its node."""

    demos: Demonstrations
    repairs: dict[str, int]

    @classmethod
    def read(
        cls, source: Any, graph: Graph, *, cluster: str | None = None, repair: bool = False
    ) -> "Trips":
        demos = Demonstrations.read(source, cluster=cluster, discrete=True, trips=True)
        repairs: dict[str, Any] = {}
        edges = _edge_codes(demos, graph, repair)
        by_edge = not demos.states.filled.any()
        if by_edge:
            nodes = np.append(graph.tails, MISSING)[edges]
        else:
            nodes = demos.states.recoded(graph.nodes)
        if not repair and (row := first(nodes == MISSING)) is not None:
            node = demos.states[row]
            cause = f"node {node!r} is not in {graph.source}{graph.nodes.hint(node)}"
            raise _error(demos, row, cause + _ADVICE)
        if repair:
            repeats, unknown = _repeats(demos, graph, nodes, edges), nodes == MISSING
            if not (kept := ~repeats & ~unknown).any():
                raise InputError(f"{demos.origin.name}: no row is in {graph.source}")
            repairs = {"repeats dropped": repeats.sum(), "unknown rows dropped": unknown.sum()}
            if (stranded := _stranded(demos, graph, nodes, edges, kept)).any():
                repairs["stranded rows dropped"], kept = stranded.sum(), kept & ~stranded
            # Steps close up over what is dropped, and real gaps stay.
            steps = demos.steps - _within(demos, np.cumsum(~kept))
            demos = replace(demos, steps=steps).of_rows(kept)
            nodes, edges = nodes[kept], edges[kept]
        follows = demos.continues
        broken = follows & ~_joined(graph, nodes, edges)
        if not repair and (row := first(broken)) is not None:
            raise _error(demos, row + 1, _break(graph, nodes, edges, row, by_edge) + _ADVICE)
        repairs["breaks"] = broken.sum()
        if not by_edge:
            edges = np.where(follows & ~broken, edges, MISSING)
        named = Column(graph.names.labels, np.append(graph.names.codes, MISSING)[edges])
        demos = replace(
            demos,
            states=Column(graph.nodes, nodes),
            actions=Column.empty(len(nodes)),
            edges=named if named.filled.any() else None,
        )
        if broken.any():  # a gap, so that the trip keeps its own destination
            demos = replace(demos, steps=demos.steps + _within(demos, np.cumsum(broken)) - broken)
        demos = _with_arrivals(demos, graph) if by_edge else demos
        return cls(demos, {name: int(count) for name, count in repairs.items() if repair})


def _error(demos: Demonstrations, row: int, cause: str) -> InputError:
    episode = demos.episodes[demos.episode_codes[row]]
    return demos.origin.error(row, f"in episode {episode!r}, {cause}")


def _within(demos: Demonstrations, totals: Ints) -> Ints:
    """A running total, started afresh with each episode."""
    return totals - np.append(0, totals)[demos.offsets[:-1]][demos.episode_codes]


def _edge_codes(demos: Demonstrations, graph: Graph, lenient: bool) -> Ints:
    """Each row's edge, or MISSING. Names mean nothing to a graph that needs none and has none."""
    by_edge = not demos.states.filled.any()
    if demos.edges is None or not (by_edge or graph.named or graph.has_parallel_edges):
        return np.broadcast_to(MISSING, len(demos.steps))
    if by_edge and not graph.named:
        raise InputError(
            f"{demos.origin.name} has edges and no states, but {graph.source} has no column edge"
        )
    places = np.full(len(graph.names.labels) + 1, MISSING)
    places[graph.names.codes] = np.arange(len(graph))
    edges = places[demos.edges.recoded(graph.names.labels)]
    if not lenient and (row := first((edges == MISSING) & demos.edges.filled)) is not None:
        raise _error(demos, row, f"edge {demos.edges[row]!r} is not in {graph.source}{_ADVICE}")
    return edges


def _repeats(demos: Demonstrations, graph: Graph, nodes: Ints, edges: Ints) -> Bools:
    """The rows that the next one repeats, where no self-loop makes that a move."""
    if demos.states.filled.any():
        cells, loops = nodes, graph.between(nodes, nodes)[1] > 0
    else:
        cells, loops = edges, np.append(graph.tails == graph.heads, False)[edges]
    repeats: Bools = demos.continues & (cells == np.roll(cells, -1)) & ~loops & (cells != MISSING)
    return repeats


def _stranded(demos: Demonstrations, graph: Graph, nodes: Ints, edges: Ints, kept: Bools) -> Bools:
    """The kept rows, before some break, from which the trip's destination cannot be reached."""
    rows, stranded = np.flatnonzero(kept), np.zeros(len(kept), dtype=bool)
    reached = nodes[rows] if demos.states.filled.any() else graph.heads[edges[rows]]
    episodes = demos.episode_codes[rows]
    destinations = reached[episodes.searchsorted(episodes, side="right") - 1]
    stranded[rows] = ~graph.can_reach(destinations, reached)
    return stranded


def _joined(graph: Graph, nodes: Ints, edges: Ints) -> Bools:
    """Whether each row leads to the next, by its edge if it names one."""
    following = np.roll(nodes, -1)
    joined = graph.between(nodes, following)[1] > 0
    named = np.flatnonzero(edges != MISSING)
    own = edges[named]
    joined[named] = (graph.tails[own] == nodes[named]) & (graph.heads[own] == following[named])
    return joined


def _break(graph: Graph, nodes: Ints, edges: Ints, row: int, by_edge: bool) -> str:
    here, there = graph.labels(nodes[row : row + 2])
    if (edge := edges[row]) == MISSING:
        return f"{graph.source} has no edge from node {here!r} to node {there!r}"
    tail, head = graph.labels([graph.tails[edge], graph.heads[edge]])
    if by_edge:
        return f"this edge starts at node {there!r}, but the one before ends at node {head!r}"
    return (
        f"the move from node {here!r} to node {there!r} is by edge {graph.names[edge]!r}, which "
        f"leads from {tail!r} to {head!r} (a row's edge is the one that leaves its node)"
    )


def _with_arrivals(demos: Demonstrations, graph: Graph) -> Demonstrations:
    """After each run of edges, a row for the node that it ends at."""
    rows = np.repeat(np.arange(len(demos.steps)), 2 - demos.continues)
    added = np.append(False, np.diff(rows) == 0)
    edges = _edge_codes(demos, graph, False)[rows]
    stops = ~demos.continues
    steps = demos.steps + _within(demos, np.cumsum(stops)) - stops  # each earlier arrival adds one
    assert demos.edges is not None
    return replace(
        demos.part(slice(None), offsets_of(np.bincount(demos.episode_codes[rows])), rows),
        states=Column(graph.nodes, np.where(added, graph.heads[edges], graph.tails[edges])),
        edges=Column(demos.edges.labels, np.where(added, MISSING, demos.edges.codes[rows])),
        steps=steps[rows] + added,
        endings=np.full(len(demos), Ending.TERMINATED),
    )


@dataclass(frozen=True, eq=False)
class Moves(ReadOnlyArrays):
    """The choices in some `Trips`. A move out of the trip's own destination is none."""

    rows: Ints  # of the demonstrations
    edges: Ints  # the first of several parallel ones, where the trip does not say which
    destinations: Ints
    unsure: Bools  # whether that is so
    passes: int  # how many moves were left out for leaving the destination

    @classmethod
    def of(cls, demos: Demonstrations, graph: Graph, *, arrived: bool = True) -> "Moves":
        """Unless the trips have `arrived`, their last nodes are no destinations."""
        nodes = demos.states.recoded(graph.nodes)
        goals = np.repeat(nodes[demos.last_rows].astype(np.int32), demos.lengths)
        moved = demos.continues & (demos.weights > 0)
        rows = np.flatnonzero(moved & ((nodes != goals) | (not arrived))).astype(np.int32)
        edges, ways = graph.between(nodes[rows], nodes[rows + 1])
        named = _edge_codes(demos, graph, False)[rows]
        edges = np.where(named == MISSING, edges, named).astype(np.int32)
        unsure = (named == MISSING) & (ways > 1)
        return cls(rows, edges, goals[rows], unsure, int(moved.sum()) - len(rows))

    def check_some(self, demos: Demonstrations) -> None:
        if not len(self.rows):
            gaps = ", since step must rise by 1 with each move" if demos.gaps else ""
            raise InputError(f"{demos.origin.name}: no trip moves towards its destination{gaps}")

    def notes(self, demos: Demonstrations) -> list[str]:
        passes = f"{counted(self.passes, 'move')} left out, for leaving the trip's destination."
        gaps = f"{counted(demos.gaps, 'gap')} in step, across which no move is counted."
        return [note for note, count in ((passes, self.passes), (gaps, demos.gaps)) if count]
