"""Where states or junctions lie, for maps and for the angles of turns."""

from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, first
from trodden._core.errors import InputError
from trodden.data.labels import MISSING, Labels
from trodden.data.networkx_tables import is_networkx, node_columns
from trodden.data.readers import read_table


def read_positions(source: Any, nodes: Labels, needed: Bools | bool = True) -> Floats:
    """Nodes x 2, from a table of `state`, `x` and `y`, or from a NetworkX graph.

    A node that is not `needed` may lack a row, and then has NaN.
    """
    source = node_columns(source) if is_networkx(source) else source
    table = read_table(source, "nodes", ["state or node", "x", "y"])
    codes = table.labels("state" if "state" in table else "node").recoded(nodes)
    positions = np.full((len(nodes) + 1, 2), np.nan)
    positions[codes] = places = table.matrix(["x", "y"])
    if (row := first((positions[codes] != places).any(axis=1) & (codes != MISSING))) is not None:
        cause = f"node {nodes[codes[row]]!r} is somewhere else in a later row"
        raise table.origin.error(row, cause)
    if (node := first(np.isnan(positions[:-1, 0]) & needed)) is not None:
        raise InputError(f"{table.origin.name}: there is no row for node {nodes[node]!r}")
    return positions[:-1]


def flattened(positions: Floats, degrees: bool | None = None) -> Floats:
    """With longitude shrunk by latitude. By default a small patch far from 0 is in degrees."""
    known = positions[~np.isnan(positions[:, 0])]
    middle = known.mean(axis=0)
    if degrees is None:
        on_earth = (np.abs(known) <= [180, 90]).all()
        degrees = bool(on_earth and np.ptp(known, axis=0).max() < min(5, abs(middle[1]) / 2))
    return positions * [np.cos(np.radians(middle[1])) if degrees else 1, 1]
