"""The choice of the next edge at each node, for any destination."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Floats, Ints
from trodden._core.cluster import Shared
from trodden._core.errors import DivergenceError, InputError
from trodden._core.seeds import generator
from trodden.data.graph import Graph
from trodden.data.labels import Label
from trodden.data.writing import Columns, plain_columns
from trodden.exact.entropy import Entropy
from trodden.exact.policy import TabularActor
from trodden.exact.routes.cycles import diverging
from trodden.exact.routes.fields import Field
from trodden.exact.routes.solving import Pairs, Solver

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False, repr=False)
class RoutePolicy:
    graph: Graph
    entropy: Entropy
    rewards: Floats  # per edge, in units of alpha
    alpha: float

    def __repr__(self) -> str:
        return f"<RoutePolicy on {self.graph!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return RoutePolicy, (self.graph, self.entropy, self.rewards, self.alpha)

    def solved(self, pairs: Pairs, job: Callable[[Field], Result]) -> Iterator[Result]:
        try:
            shared = Shared(pairs, self.graph, self.rewards)
            yield from Solver(pairs, self.entropy, self.rewards, shared).map(job)
        except DivergenceError as error:
            raise diverging(self.graph, self.rewards, pairs.live) from error

    def plan(self, destination: int, nodes: Ints | None = None) -> tuple[Floats, Floats]:
        """Each node's value and each edge's chance, from some nodes or all that can get there."""
        if nodes is None:
            nodes = np.flatnonzero(self.graph.reaching(np.array([destination])))
        pairs = Pairs(self.graph, np.full(len(nodes), destination), nodes)
        values = np.full(len(self.graph.nodes), -np.inf)
        ((values[nodes], chances),) = self.solved(pairs, lambda f: (f.values, f.probabilities(0)))
        return self.alpha * values, chances

    def check_some_values_are_finite(self) -> None:
        """A cheap cycle spares only the destinations that lie on it, so a few are tried."""
        entered = np.unique(self.graph.heads[self.graph.heads != self.graph.tails])
        tried = entered[
            np.unique(np.linspace(0, len(entered) - 1, min(len(entered), 3)).astype(int))
        ]
        for destination in tried:
            try:
                self.plan(destination)
                return
            except DivergenceError:
                if destination == tried[-1]:
                    raise

    @cached_property
    def _plans(self) -> Callable[[int], tuple[Floats, Floats]]:
        return lru_cache(maxsize=16)(self.plan)

    def towards(self, to: Label | None) -> tuple[Floats, Floats]:
        if to is None:
            raise InputError("on a graph the choices depend on the destination; name it with --to")
        return self._plans(self.graph.node_code(to))

    def value(self, node: Label, to: Label) -> float:
        """-inf if there is no way there."""
        return float(self.towards(to)[0][self.graph.node_code(node)])

    def probabilities(self, node: Label, to: Label) -> dict[Label, float]:
        """The chance of each next node. The destination itself has none."""
        graph, (values, chances), code = self.graph, self.towards(to), self.graph.node_code(node)
        if np.isinf(values[code]):
            raise InputError(f"there is no way from node {node!r} to node {to!r} in {graph.source}")
        edges, found = slice(*graph.offsets[code : code + 2]), dict[Label, float]()
        for head, chance in zip(graph.labels(graph.heads[edges]), chances[edges], strict=True):
            found[head] = found.get(head, 0.0) + float(chance)
        return {} if code == graph.node_code(to) else found

    def actor(self, seed: int = 0, *, deterministic: bool = False, to: Any = None) -> TabularActor:
        """A function from a node to the next one."""
        self.towards(to)
        return TabularActor(
            lambda node, _: self.probabilities(node, to), generator(seed), deterministic
        )

    def columns(self, to: Label | None) -> Columns:
        graph, (values, chances) = self.graph, self.towards(to)
        edges = np.flatnonzero(
            np.isfinite(values[graph.tails]) & (graph.tails != graph.node_code(to))
        )
        numbers = {"probability": chances[edges], "value": values[graph.tails[edges]]}
        return {**graph.columns(edges, "state", "action"), **numbers}

    def to_dict(self, to: Label | None = None) -> dict[str, NDArray[Any]]:
        """The columns state, action (the next node), probability and value, for one destination."""
        return plain_columns(self.columns(to))
