"""A table of trips between origins and destinations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, ReadOnlyArrays, totals_by
from trodden.data.demonstrations import Demonstrations
from trodden.data.graph import Graph
from trodden.data.readers import read_table


@dataclass(frozen=True, eq=False)
class Demand(ReadOnlyArrays):
    """How many trips go from each origin to each destination."""

    origins: Ints
    destinations: Ints
    trips: Floats

    @classmethod
    def of(cls, origins: Ints, destinations: Ints, trips: Floats) -> "Demand":
        """With repeats added up, sorted by destination."""
        width = int(origins.max(initial=0)) + 1
        keys, places = np.unique(
            destinations.astype(np.int64) * width + origins, return_inverse=True
        )
        totals = totals_by(places, trips, len(keys))
        return cls(keys[totals > 0] % width, keys[totals > 0] // width, totals[totals > 0])

    @classmethod
    def read(cls, source: Any, graph: Graph) -> "Demand":
        table = read_table(source, "demand", ["origin", "destination"], ["trips"])
        ends = (graph.node_codes(table.labels(n), table.origin) for n in ("origin", "destination"))
        origins, destinations = ends
        return cls.of(origins, destinations, table.numbers("trips", least=0))

    @classmethod
    def recorded(cls, demos: Demonstrations, graph: Graph) -> "Demand":
        starts = demos.offsets[:-1]
        origins, goals = (
            demos.states.take(r).recoded(graph.nodes) for r in (starts, demos.last_rows)
        )
        return cls.of(
            origins, goals, np.maximum.reduceat(demos.weights, starts) * (origins != goals)
        )

    def take(self, rows: Bools) -> "Demand":
        return Demand(self.origins[rows], self.destinations[rows], self.trips[rows])
