"""From junctions to links: the graph whose nodes are roads, so that its edges can cost turns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Bools, Floats, Ints, first, offsets_of, ranges
from trodden._core.errors import InputError
from trodden.data.attributes import CONSTANT
from trodden.data.demand import Demand
from trodden.data.demonstrations import Demonstrations
from trodden.data.graph import Graph, as_graph
from trodden.data.labels import MISSING, Column, Label, Labels
from trodden.data.networkx_tables import is_networkx
from trodden.data.positions import flattened, read_positions
from trodden.data.trips import Moves, Trips

_SLIGHT, _BACK = np.radians([30, 150])


@dataclass(frozen=True, eq=False)
class Links:
    """A link-to-link `graph`, and conversions between it and the junctions that it came from.

    Its nodes are the links, and "from J" and "to J" for each junction, where trips start and end.
    """

    graph: Graph
    junctions: Graph
    _links: Ints  # the node that each of the junctions' edges became
    _starts: Ints  # and each junction
    _ends: Ints

    def trips(
        self, source: Any, *, repair: bool = False, cluster: str | None = None
    ) -> Demonstrations:
        """From sequences of junctions or of edges."""
        demos = Trips.read(source, self.junctions, cluster=cluster, repair=repair).demos
        unweighted = replace(demos, weights=np.ones(len(demos.steps)))
        moves = Moves.of(unweighted, self.junctions, arrived=False)
        if (move := first(moves.unsure)) is not None:
            raise demos.origin.error(
                moves.rows[move], "several edges lead to the next node; name one in a column edge"
            )
        nodes, first_rows = demos.states.recoded(self.junctions.nodes), demos.offsets[:-1]
        codes = np.full(len(nodes), MISSING)
        codes[demos.last_rows] = self._ends[nodes[demos.last_rows]]
        codes[moves.rows] = self._links[moves.edges]
        rows = np.insert(np.arange(len(nodes)), first_rows, first_rows)
        codes = np.insert(codes, first_rows, self._starts[nodes[first_rows]])
        steps = np.insert(demos.steps + 1, first_rows, demos.steps[first_rows])
        longer = demos.part(slice(None), offsets_of(demos.lengths + 1), rows)
        linked = replace(longer, states=Column(self.graph.nodes, codes), steps=steps, edges=None)
        moved = np.isin(np.arange(len(demos)), demos.episode_codes[moves.rows])
        return linked.of_rows((codes != MISSING) & moved[linked.episode_codes])

    def demand(self, source: Any) -> dict[str, NDArray[Any]]:
        """From a table of `origin`, `destination` and `trips` between junctions."""
        found = Demand.read(source, self.junctions)
        found, labels = found.take(found.origins != found.destinations), self.graph.nodes.values
        return {
            "origin": labels[self._starts[found.origins]],
            "destination": labels[self._ends[found.destinations]],
            "trips": found.trips.copy(),
        }

    def flows(self, flows: Any) -> Any:
        """The `Flows` on the junctions' own edges, from those on this graph or part of it."""
        unknown = self.graph.nodes.codes(flows.graph.nodes)[flows.graph.heads] == MISSING
        if (edge := first(unknown)) is not None:
            raise InputError(
                f"these flows are on a network with another link, "
                f"{flows.graph.nodes[flows.graph.heads[edge]]!r}; convert them with its link_graph"
            )
        entering = np.bincount(flows.graph.heads, flows.values, len(flows.graph.nodes))
        values = np.append(entering, 0)[flows.graph.nodes.codes(self.graph.nodes)[self._links]]
        ends = self.graph.labels([*self._starts, *self._ends])
        names = dict(zip(ends, 2 * list(self.junctions.nodes), strict=True))
        lost = [(names.get(a, a), names.get(b, b), trips) for a, b, trips in flows.unreachable]
        return replace(flows, graph=self.junctions, values=values, unreachable=lost)


def _link_names(roads: Graph) -> list[Label]:
    """The edges' own, or else their ends and, among parallel ones, their number."""
    if roads.named:
        return list(roads.names.cells().tolist())
    firsts, ways = roads.between(roads.tails, roads.heads)
    ends = zip(roads.labels(roads.tails), roads.labels(roads.heads), strict=True)
    return [
        f"{tail}-{head}" + (f"-{edge - firsts[edge] + 1}/{ways[edge]}" if ways[edge] > 1 else "")
        for edge, (tail, head) in enumerate(ends)
    ]


def _turns(roads: Graph, places: Floats, before: Ints, after: Ints) -> dict[str, Bools]:
    """The kind of each turn from one edge into another."""
    headings = (places[roads.heads] - places[roads.tails]) @ [1, 1j]
    # Adding 0 clears negative zeros, whose sign would change the angle.
    angles = np.angle(headings[after] * headings[before].conj() + 0)
    angles[(headings[after] == 0) | (headings[before] == 0)] = 0
    returns = (roads.heads[after] == roads.tails[before]) & (before != after)
    back = (np.abs(angles) > _BACK) | returns
    left, right = (angles >= _SLIGHT) & ~back, (angles <= -_SLIGHT) & ~back
    return {"left_turn": left, "right_turn": right, "u_turn": back}


def link_graph(junctions: Any, nodes: Any = None, *, degrees: bool | None = None) -> Links:
    """The link-to-link graph, with the features of the link entered and of the turn into it.

    A turn of 30 to 150 degrees is a `left_turn` or `right_turn`; a sharper one, or one back to the
    last junction, is a `u_turn`. Links are taken to be straight.

    Args:
        junctions: A `Graph`, or anything that `Graph.read` takes.
        nodes: A table of `state`, `x` and `y`. A NetworkX graph's own nodes are the default.
        degrees: Whether x and y are longitude and latitude. Default: if they look so.
    """
    roads = as_graph(junctions)
    if nodes is None and not is_networkx(nodes := junctions):
        raise InputError("turns need the junctions' coordinates: a table of state, x and y")
    places = flattened(read_positions(nodes, roads.nodes), degrees)
    count, size = len(roads), len(roads.nodes)
    ways = roads.degrees[roads.heads]
    before = np.repeat(np.arange(count), ways)
    after = ranges(roads.offsets[roads.heads], ways)
    turns = _turns(roads, places, before, after)

    each, junction_names = np.arange(count), list(roads.nodes)
    links = _link_names(roads)
    names = [*links, *(f"{word} {name}" for word in ("from", "to") for name in junction_names)]
    column = Column.of(np.array(names, dtype=object))
    if len(column.labels) < len(names):
        raise InputError(f"{roads.source}: its links need names of their own, in a column edge")
    # Its edges: the turns, then each start into a link, then each link into its end.
    tails = np.concatenate([before, count + roads.tails, each])
    heads = np.concatenate([after, each, count + size + roads.heads])
    entered = np.concatenate([after, each, np.full(count, MISSING)])
    values = {name: np.append(own, 0)[entered] for name, own in roads.attributes.values.items()}
    values |= {name: np.pad(1.0 * flags, (0, 2 * count)) for name, flags in turns.items()}
    values[CONSTANT] = 1.0 * (entered != MISSING)  # which so counts links
    tails, heads = column.codes[tails].astype(np.int64), column.codes[heads].astype(np.int64)
    order = np.lexsort((heads, tails))
    groups = {**roads.attributes.groups, **{name: [name] for name in turns}}
    graph = replace(
        roads,
        source=f"the links of {roads.source}",
        nodes=column.labels,
        tails=tails[order],
        heads=heads[order],
        names=Column(Labels.range(len(order)), np.arange(len(order))),
        named=False,
        positions=np.arange(len(order)),
        attributes=replace(
            roads.attributes, values={k: v[order] for k, v in values.items()}, groups=groups
        ),
        feature_names=tuple(dict.fromkeys([*roads.feature_names, *turns])),
    )
    return Links(graph, roads, *np.split(column.codes, [count, count + size]))
