"""Episodes as an .npz file in the flat layout."""

from typing import Any

import numpy as np

from trodden._core.files import PathLike, replacing
from trodden.data.datasets.episodes import Episodes
from trodden.data.datasets.minari_spaces import Leaf, described, leaves_of
from trodden.data.endings import Ending
from trodden.data.labels import Column
from trodden.data.vectors import Vectors


def write_npz(path: PathLike, episodes: Episodes) -> None:
    """Either every episode or none must end on a row without an action."""
    filled = episodes.actions.filled
    acted = np.flatnonzero(filled if filled.any() else ~filled)
    last = acted.searchsorted(episodes.offsets[1:]) - 1
    known = episodes.recording
    seen, done = (known.observation_space, known.action_space) if known else (None, None)
    arrays = _named_arrays("observations", episodes.observations.take(acted), seen)
    if filled.any():
        arrays |= _named_arrays("actions", episodes.actions.take(acted), done)
    if len(acted) < len(episodes.actions):
        arrays |= _named_arrays("next_observations", episodes.observations.take(acted + 1), seen)
    for key, ending in (("terminals", Ending.TERMINATED), ("timeouts", Ending.TRUNCATED)):
        arrays[key] = np.zeros(len(acted), dtype=bool)
        arrays[key][last] = episodes.endings == ending
    with replacing(path) as draft, draft.open("wb") as stream:
        np.savez(stream, **arrays)


def _named_arrays(key: str, cells: Column | Vectors, space: Any) -> dict[str, Any]:
    """One array, or one for each key. Without the space, the keys are told from the names."""
    if isinstance(cells, Column):
        return {key: cells.cells() if cells.labels.are_integers else cells.cells().astype(str)}
    if not cells.shapes and all(name.isdecimal() for name in cells.names):
        return {key: cells.values}
    leaves = list(leaves_of(described(space))) if space is not None else _leaves_shown_by(cells)
    parts = zip(leaves, cells.split([leaf.shape for leaf in leaves]), strict=True)
    return {leaf.name(key, ""): _exactly_as(leaf.dtype, part) for leaf, part in parts}


def _leaves_shown_by(cells: Vectors) -> list[Leaf]:
    own = cells.values.dtype.name
    if not cells.shapes and not cells.arrays[0][0]:  # numbered columns beside named ones
        return [Leaf((name,), (), own) for name in cells.names]
    return [Leaf(path, shape, "uint8" if len(shape) > 1 else own) for path, shape in cells.arrays]


def _exactly_as(dtype: str, values: Any) -> Any:
    """Such as pixels as bytes, as they came; but only if no number changes."""
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype)
    return cast if (cast == values).all() else values
