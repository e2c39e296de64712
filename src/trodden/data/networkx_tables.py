"""NetworkX and OSMnx graphs as tables, read without importing either."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def is_networkx(source: Any) -> bool:
    return hasattr(source, "is_multigraph")


def is_osmnx(source: Any) -> bool:
    """Its edges have whatever tags the mappers gave them, so most columns have holes."""
    return is_networkx(source) and "crs" in source.graph


def node_columns(network: Any) -> dict[str, Any]:
    rows = [data | {"state": node} for node, data in network.nodes(data=True)]
    return _columns(rows, ("state", "x", "y"))


def edge_columns(network: Any) -> dict[str, Any]:
    """An undirected edge goes both ways."""
    directed = network.to_directed(as_view=True)
    multiple = directed.is_multigraph()
    rows = [
        {"edge": "-".join(map(str, ends))} | data | {"source": ends[0], "target": ends[1]}
        for *ends, data in directed.edges(data=True, **({"keys": True} if multiple else {}))
    ]
    names = dict.fromkeys(["source", "target", *(name for row in rows for name in row)])
    return _columns(rows, [name for name in names if name != "geometry"])


def _columns(rows: list[dict[str, Any]], names: Sequence[str]) -> dict[str, Any]:
    return {name: np.fromiter((_cell(row.get(name)) for row in rows), object) for name in names}


def _cell(value: Any) -> Any:
    return str(value) if isinstance(value, list | set | dict | np.ndarray) else value
