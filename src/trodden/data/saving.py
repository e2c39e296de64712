"""Demonstrations on their way out: which formats can hold them, and their columns in a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from trodden._core.errors import InputError
from trodden._core.files import PathLike
from trodden.data.datasets.episodes import Episodes
from trodden.data.datasets.layouts import is_npz
from trodden.data.datasets.minari import is_id
from trodden.data.datasets.minari_writing import write_minari
from trodden.data.datasets.npz_writing import write_npz
from trodden.data.endings import Ending
from trodden.data.labels import Column, folded
from trodden.data.vectors import Vectors
from trodden.data.writing import Columns, write_table

if TYPE_CHECKING:
    from trodden.data.demonstrations import Demonstrations


def write_demonstrations(path: PathLike, demos: "Demonstrations[Any]") -> None:
    arrays = demos.offsets, demos.endings, demos.states, demos.actions, demos.origin
    episodes = Episodes(*arrays, recording=demos.recording)
    if is_npz(path):
        if not _fit_for_npz(demos):
            raise InputError(
                f"{path}: .npz holds only whole episodes with known endings and no weights; "
                "save these as .csv"
            )
        write_npz(path, episodes)
    elif is_id(Path(path)):
        if not (_are_whole(demos) and demos.actions.filled[demos.continues].all()):
            raise InputError(
                f"{path}: Minari holds only whole episodes with actions and no weights; "
                "save these as .csv"
            )
        write_minari(Path(path), episodes)
    else:
        write_table(path, as_columns(demos))


def as_columns(demos: "Demonstrations[Any]") -> Columns:
    columns: dict[str, Column | NDArray[Any]] = {
        "episode": Column(demos.episodes, demos.episode_codes),
        "step": demos.steps,
        **_named(demos.states, "state", "obs"),
        **_named(demos.actions, "action", "action"),
    }
    for ending in (Ending.TERMINATED, Ending.TRUNCATED):
        flags = np.zeros(len(demos.steps), dtype=np.int8)
        flags[demos.last_rows] = demos.endings == ending
        columns[ending.name.lower()] = flags
    if demos.edges:
        columns["edge"] = demos.edges
    weights = demos.weights
    if (counts := demos.counts) is not None:
        columns["count"] = counts.astype(np.int64)
        weights = np.divide(weights, counts, out=np.ones(len(counts)), where=counts > 0)
    if (weights != 1).any():
        columns["weight"] = weights
    if demos.cluster and demos.clusters:
        columns.setdefault(folded(demos.cluster), demos.clusters)
    return columns


def _named(cells: Column | Vectors, name: str, prefix: str) -> Columns:
    return {name: cells} if isinstance(cells, Column) else cells.in_double().columns(prefix)


def _are_whole(demos: "Demonstrations[Any]") -> bool:
    return bool(
        demos.true_lengths.all()
        and not (demos.gaps or demos.steps[demos.offsets[:-1]].any())
        and (demos.weights == 1).all()
    )


def _fit_for_npz(demos: "Demonstrations[Any]") -> bool:
    acted = demos.actions.filled
    return bool(
        (acted.all() or not acted.any() or (acted == demos.continues).all())
        and _are_whole(demos)
        and (demos.endings != Ending.UNFLAGGED).all()
    )
