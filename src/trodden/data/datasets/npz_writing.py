"""Episodes as an .npz file in the flat layout."""

from typing import Any

import numpy as np

from trodden._core.files import PathLike, replacing
from trodden.data.datasets.episodes import Episodes
from trodden.data.endings import Ending
from trodden.data.labels import Column
from trodden.data.vectors import Vectors


def write_npz(path: PathLike, episodes: Episodes) -> None:
    """Either every episode or none must end on a row without an action."""
    filled = episodes.actions.filled
    acted = np.flatnonzero(filled if filled.any() else ~filled)
    last = acted.searchsorted(episodes.offsets[1:]) - 1
    arrays = _named_arrays("observations", episodes.observations.take(acted))
    if filled.any():
        arrays |= _named_arrays("actions", episodes.actions.take(acted))
    if len(acted) < len(episodes.actions):
        arrays |= _named_arrays("next_observations", episodes.observations.take(acted + 1))
    for key, ending in (("terminals", Ending.TERMINATED), ("timeouts", Ending.TRUNCATED)):
        arrays[key] = np.zeros(len(acted), dtype=bool)
        arrays[key][last] = episodes.endings == ending
    with replacing(path) as draft, draft.open("wb") as stream:
        np.savez(stream, **arrays)


def _named_arrays(key: str, cells: Column | Vectors) -> dict[str, Any]:
    if isinstance(cells, Column):
        return {key: cells.cells() if cells.labels.are_integers else cells.cells().astype(str)}
    if cells.shapes:
        paths, shapes = zip(*cells.shapes, strict=True)
        names = ["_".join(map(str, path)) for path in paths]
        parts = zip(names, cells.split(shapes), strict=True)
        return {f"{key}/{name}" if name else key: _compact(part) for name, part in parts}
    if all(name.isdecimal() for name in cells.names):
        return {key: cells.values}
    columns = zip(cells.names, cells.values.T, strict=True)
    return {f"{key}/{name}": column for name, column in columns}


def _compact(values: Any) -> Any:
    """Pixels as bytes, as they came."""
    small = values.clip(0, 255).astype(np.uint8)
    return small if values.size > len(values) and (small == values).all() else values
