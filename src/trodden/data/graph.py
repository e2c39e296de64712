"""A network whose edges have features. With a destination it is an MDP."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Bools, Floats, Ints, ReadOnlyArrays, Sparse, offsets_of
from trodden._core.errors import InputError, check_number, counted, listing
from trodden._core.progress import task
from trodden.data.attributes import CONSTANT, Attributes, read_attributes
from trodden.data.directions import rows_to_reverse
from trodden.data.discounts import Discount, DiscountSource, read_discount
from trodden.data.doubts import PICK
from trodden.data.features import Features, others
from trodden.data.labels import Column, Label, Labels, folded
from trodden.data.networkx_tables import edge_columns, is_networkx, is_osmnx
from trodden.data.readers import read_table
from trodden.data.renaming import ColumnNames, using_columns
from trodden.data.spelling import check_spellings
from trodden.data.table import Origin, Table
from trodden.data.writing import Columns

MOST_FEATURES = 256


@dataclass(frozen=True, eq=False, repr=False)
class Graph(ReadOnlyArrays):
    """Directed edges, sorted by their source and then their target. Make one with `read`."""

    source: str
    nodes: Labels
    tails: Ints
    heads: Ints
    names: Column  # of the edges: the user's own, or else their positions
    named: bool
    positions: Ints  # in the table that was read
    attributes: Attributes
    feature_names: tuple[str, ...]
    picked: bool  # whether the user chose the features, so that none may be added
    discount: float = 1.0
    discount_source: DiscountSource = "given"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.discount != 1:
            object.__setattr__(self, "discount_source", "given")
        object.__setattr__(self, "discount", check_number("discount", self.discount, 0, 1))
        if len(self.feature_names) > MOST_FEATURES:
            raise InputError(
                f"{self.source}: {len(self.feature_names):,} features are past a graph's limit of "
                f"{MOST_FEATURES}; pick some with --use"
            )

    @classmethod
    def read(
        cls,
        edges: Any,
        *,
        columns: ColumnNames | None = None,
        use: str | Sequence[str] | None = None,
        discount: Discount = None,
    ) -> "Graph":
        """Read a table of `source`, `target`, optionally `edge`, and features; or a NetworkX graph.

        Args:
            edges: A path, a data frame, a dict of columns, or any NetworkX or OSMnx graph.
            columns: Your own names for ours, as in `{"source": "from", "target": "to"}`.
            use: The columns to take as features. Default: all but ids, names and geometry.
            discount: Per edge, from 0 to 1, or "estimate". Default: 1.
        """
        with task("Reading the graph"), using_columns(columns):
            graph, ragged = _read(edges), is_osmnx(edges)
        discount, source = read_discount(discount, finite=True)
        graph = replace(graph, discount=discount, discount_source=source)
        if use is not None:
            return graph.using(use.split(",") if isinstance(use, str) else use)
        found = graph.attributes
        for name, fault in found.faults.items():
            if not (ragged or name in found.left_out):
                raise InputError(f"{fault}; {PICK}")
        usable = [name for name in found.groups if name not in (*found.left_out, *found.faults)]
        return replace(graph, feature_names=found.expanded(usable, graph.source))

    def using(self, use: Sequence[str]) -> "Graph":
        """With just these features. "constant" is 1 on every edge."""
        if not (names := self.attributes.expanded(use, self.source)):
            raise InputError(f"use must name a feature that varies; got {listing(use) or 'none'}")
        return replace(self, feature_names=names, picked=True)

    def with_constant(self) -> "Graph":
        """With a cost per edge, unless the features were picked or can count edges already.

        Without one, the cheapest cycle anywhere would limit the weights of the whole network.
        """
        values, onward = self.values, self.degrees[self.heads] > 0
        if self.picked or (values[onward] == 1).all(axis=0).any():
            return self
        scaled = values / np.maximum(np.abs(values).max(axis=0, initial=0), 1e-300)
        if np.allclose(scaled @ np.linalg.lstsq(scaled, np.ones(len(self)))[0], 1):
            return self
        own = [
            column for name, column in self.attributes.values.items() if folded(name) == CONSTANT
        ]
        if own and (own[0][onward] != 1).any():
            raise InputError(
                f"{self.source}: its column constant is not 1 on every edge; rename it, or pick "
                "the features with --use"
            )
        return replace(self, feature_names=(*self.feature_names, CONSTANT))

    def changed(self, edges: Any) -> "Graph":
        """Another table's edges with this graph's features and discount; no node is forgotten."""
        new = edges if isinstance(edges, Graph) else _read(edges)
        nodes = new.nodes.union(self.nodes)
        codes = nodes.codes(new.nodes)
        new = replace(new, nodes=nodes, tails=codes[new.tails], heads=codes[new.heads])
        names = new.attributes.expanded(self.feature_names, new.source, any_level=True)
        return replace(new, feature_names=names, picked=self.picked, discount=self.discount)

    def new_since(self, old: "Graph") -> list[str]:
        """The features that another graph lacked: columns, kinds of road, and what was all 0."""
        before, now = old.attributes, self.attributes
        columns = others(
            [*now.groups, *now.faults], [*before.groups, *before.faults, *now.left_out]
        )
        try:
            new = list(now.expanded(others(columns, old.feature_names), self.source))
        except InputError as error:
            raise InputError(f"{error}; the column is new, so mend it or remove it") from None
        used = {name.partition("=")[0] for name in old.feature_names}
        if not old.picked:
            used |= {n.partition("=")[0] for n, x in before.values.items() if np.ptp(x) == 0}
        seen = [name for name, values in before.values.items() if values.any()]
        for name in others(list(now.values), (*old.feature_names, *seen)):
            new += [name] * bool(name.partition("=")[0] in used and now.values[name].any())
        return new

    def without(self, edges: Iterable[Any]) -> "Graph":
        """With some edges closed: each a (source, target) pair, or an edge's name."""
        kept = np.ones(len(self), dtype=bool)
        for edge in edges:
            if isinstance(edge, tuple | list) and len(edge) == 2:
                closed = np.zeros(len(self), dtype=bool)
                closed[self.joining(*edge)] = True
            else:
                closed = self.names.codes == self.names.labels.code(edge)
            if not closed.any():
                raise InputError(f"{self.source} has no edge {edge!r}")
            kept &= ~closed
        values = {name: column[kept] for name, column in self.attributes.values.items()}
        return replace(
            self,
            tails=self.tails[kept],
            heads=self.heads[kept],
            names=self.names.take(kept),
            positions=self.positions[kept],
            attributes=replace(self.attributes, values=values),
        )

    def __len__(self) -> int:
        return len(self.tails)

    def __repr__(self) -> str:
        sizes = {"node": len(self.nodes), "edge": len(self), "feature": len(self.feature_names)}
        return f"<Graph: {', '.join(counted(size, noun) for noun, size in sizes.items())}>"

    @cached_property
    def values(self) -> Floats:
        """Edges x features."""
        columns = [self.attributes.column(name, len(self)) for name in self.feature_names]
        return np.column_stack(columns) if columns else np.zeros((len(self), 0))

    def features(self, edges: Ints) -> Features:
        """For rows that stand for these edges."""
        table = sparse.csr_array(np.pad(self.values, ((0, 1), (0, 0))))
        return Features(self.feature_names, table, edges, by_state=False)

    @property
    def notes(self) -> list[str]:
        """About the columns that were not taken as features."""
        found = self.attributes
        if self.picked:
            return []
        notes = [
            f"Left out: {text}." for n, text in found.faults.items() if n not in found.left_out
        ]
        return notes + [f"Not features: {listing(found.left_out, 12)}."] * bool(found.left_out)

    @cached_property
    def degrees(self) -> Ints:
        return np.bincount(self.tails, minlength=len(self.nodes))

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.degrees)

    @cached_property
    def _keys(self) -> Ints:
        return self.tails * len(self.nodes) + self.heads

    @cached_property
    def has_parallel_edges(self) -> bool:
        return bool((np.diff(self._keys) == 0).any())

    def ends(self, edges: Ints) -> tuple[Ints, Ints]:
        return self.tails[edges], self.heads[edges]

    @cached_property
    def parts(self) -> Ints:
        """Each node's strongly connected component."""
        from scipy.sparse.csgraph import connected_components

        simple = self.matrix(np.ones(len(self)))
        simple.sum_duplicates()
        parts: Ints = connected_components(simple, connection="strong")[1]
        return parts

    def between(self, tails: Ints, heads: Ints) -> tuple[Ints, Ints]:
        """For pairs of nodes, the first edge and how many there are."""
        keys = tails.astype(np.int64) * len(self.nodes) + heads
        firsts = self._keys.searchsorted(keys)
        return firsts, self._keys.searchsorted(keys, side="right") - firsts

    def joining(self, source: object, target: object) -> slice:
        """The edges from one node to another, by their labels."""
        (start,), (count,) = self.between(
            *np.array([[self.node_code(n)] for n in (source, target)])
        )
        return slice(start, start + count)

    def matrix(self, entries: Floats) -> Sparse:
        """Nodes x nodes, with an entry for each edge; parallel ones stay apart."""
        indices = self.heads.astype(np.int32), self.offsets.astype(np.int32)
        return sparse.csr_array((entries, *indices), shape=(len(self.nodes),) * 2)

    def reaching(self, destinations: Ints) -> Bools:
        """The nodes from which one of these can be reached."""
        return reached(self._backwards, destinations)

    def can_reach(self, destinations: Ints, nodes: Ints) -> Bools:
        """Whether each node can reach the destination beside it."""
        parts = self.parts
        found = parts[destinations] == parts[nodes]
        apart = np.flatnonzero(~found)
        apart = apart[np.argsort(parts[destinations[apart]], kind="stable")]
        for pairs in np.split(apart, np.flatnonzero(np.diff(parts[destinations[apart]])) + 1):
            found[pairs] = self.reaching(destinations[pairs[:1]])[nodes[pairs]]
        return found

    @cached_property
    def _backwards(self) -> Sparse:
        return self.matrix(np.ones(len(self))).T.tocsr()

    def node_code(self, node: object) -> int:
        return self.nodes.known("node", node, self.source)

    def node_codes(self, column: Column, origin: Origin) -> Ints:
        return origin.known("node", column, self.nodes, self.source)

    def labels(self, nodes: Any) -> list[Label]:
        return list(self.nodes.values[nodes].tolist())

    def columns(self, edges: Ints, tail: str = "source", head: str = "target") -> Columns:
        """What tells some edges apart in a table."""
        ends = {tail: self.tails, head: self.heads}
        found = {name: Column(self.nodes, nodes[edges]) for name, nodes in ends.items()}
        return found | ({"edge": self.names.take(edges)} if self.has_parallel_edges else {})

    def content(self) -> dict[str, Any]:
        plain = {
            "nodes": self.nodes.plain(),
            "names": [self.names.labels.plain(), self.names.codes],
        }
        found = {name: getattr(self, name) for name in self.__dataclass_fields__} | plain
        # Names are kept out of keys, where they could pass for the archive's own marks.
        mappings = (self.attributes.values, self.attributes.groups, self.attributes.faults)
        return found | {
            "attributes": [*(list(m.items()) for m in mappings), self.attributes.left_out]
        }

    @classmethod
    def restore(cls, content: dict[str, Any]) -> "Graph":
        values, groups, faults, left_out = content["attributes"]
        restored: dict[str, Any] = {
            "nodes": Labels.of_plain(content["nodes"]),
            "names": Column(Labels.of_plain(content["names"][0]), content["names"][1]),
            "attributes": Attributes(dict(values), dict(groups), dict(faults), left_out),
            "feature_names": tuple(content["feature_names"]),
        }
        graph = cls(**content | restored)
        # Compiled loops follow these arrays without checking their bounds.
        keys = np.ravel_multi_index((graph.tails, graph.heads), (len(graph.nodes),) * 2)
        if (np.diff(keys) < 0).any() or len(graph.values) != len(graph):
            raise ValueError("its graph is inconsistent")
        return graph


def is_graph(world: Any) -> bool:
    return isinstance(world, Graph) or is_networkx(world)


def as_graph(world: Any) -> Graph:
    return world if isinstance(world, Graph) else Graph.read(world)


def reached(matrix: Sparse, starts: Ints) -> Bools:
    """The nodes that the entries of a CSR matrix lead to from any of the starts, and those."""
    from scipy.sparse.csgraph import breadth_first_order

    size = matrix.shape[0]
    indices = np.concatenate([matrix.indices, starts]).astype(np.int32)
    offsets = np.append(matrix.indptr, len(indices)).astype(np.int32)
    rooted = sparse.csr_array((np.ones(len(indices)), indices, offsets), (size + 1, size + 1))
    found = np.zeros(size + 1, dtype=bool)
    found[breadth_first_order(rooted, size, return_predecessors=False)] = True
    return found[:-1]


def _read(edges: Any) -> Graph:
    columns = edge_columns(edges) if is_networkx(edges) else edges
    table = read_table(columns, "edges", ["source", "target"], ["edge", "directed"])
    sources, targets = table.labels("source"), table.labels("target")
    check_spellings("node", table.origin, sources, targets)
    nodes = sources.labels.union(targets.labels)
    tails, heads = sources.recoded(nodes), targets.recoded(nodes)
    back = rows_to_reverse(table, tails, heads, complete=is_networkx(edges))
    rows = np.append(np.arange(len(table)), back)
    tails, heads = np.append(tails, heads[back]), np.append(heads, tails[back])
    names = _names(table, back) if "edge" in table else Column.of(np.arange(len(rows)))
    if len(names.labels) < len(rows):
        firsts = np.unique(names.codes, return_index=True)[1][names.codes]
        place, origin = np.flatnonzero(firsts != np.arange(len(rows)))[0], table.origin.take(rows)
        earlier = origin.row_numbers[firsts[place]]
        raise origin.error(place, f"edge {names[place]!r} is the name of row {earlier} too")
    order = np.lexsort((names.codes, heads, tails))
    fields = tails[order], heads[order], names.take(order), "edge" in table, order
    attributes = read_attributes(table, rows[order])
    return Graph(table.origin.name, nodes, *fields, attributes, feature_names=(), picked=False)


def _names(table: Table, back: Ints) -> Column:
    names = table.labels("edge")
    if not len(back):
        return names
    return Column.join([names, Column.of(np.array([f"{names[row]} reversed" for row in back]))])
