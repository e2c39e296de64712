"""Episodes as a Minari dataset in its HDF5 storage, with images kept exact."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trodden._core.errors import InputError
from trodden._core.extras import optional
from trodden.data.datasets.episodes import Episodes
from trodden.data.datasets.minari import MAIN_FILE, METADATA, REPEATED, local_datasets
from trodden.data.datasets.minari_spaces import Description, described, leaves_of, shown_by
from trodden.data.endings import Ending
from trodden.data.labels import Column
from trodden.data.vectors import Vectors


def write_minari(path: Path, episodes: Episodes) -> None:
    """Each episode must have an action on every row, but perhaps for its last."""
    h5py = optional("h5py", "formats", path)
    if known := episodes.recording:
        seen, done = described(known.observation_space), described(known.action_space)
    else:
        seen, done = shown_by(episodes.observations), shown_by(episodes.actions)
    with _new_folder(path) as draft:
        data = draft / "data"
        data.mkdir()
        # Through a Python file, so that a full disk is an ordinary error.
        with (data / MAIN_FILE).open("w+b") as stream:
            with h5py.File(stream, "w", track_order=True) as file:
                _write_episodes(file, episodes, seen, done)
            size = stream.seek(0, os.SEEK_END)
        metadata = _metadata(path, episodes) | {
            "minari_version": _oldest_reader(seen, done),
            "observation_space": json.dumps(seen),
            "action_space": json.dumps(done),
            "dataset_size": round(size / 1e6, 1),
        }
        (data / METADATA).write_text(json.dumps(metadata))


def _write_episodes(file: Any, episodes: Episodes, seen: Description, done: Description) -> None:
    acted, known = episodes.actions.filled, episodes.recording
    for number, (start, stop) in enumerate(pairwise(episodes.offsets.tolist())):
        moves = int(acted[start:stop].sum())
        rows = np.arange(start, start + moves + 1).clip(max=stop - 1)
        closes, ending = np.arange(moves) == moves - 1, episodes.endings[number]
        arrays = {
            **_arrays("observations", seen, episodes.observations.take(rows)),
            **_arrays("actions", done, episodes.actions.take(rows[:-1])),
            "rewards": known.rewards[rows[:-1]] if known else np.full(moves, np.nan),
            "terminations": closes & (ending == Ending.TERMINATED),
            "truncations": closes & (ending == Ending.TRUNCATED),
        }
        group = file.create_group(f"episode_{number}")
        group.attrs.update({"id": number, "total_steps": moves})
        if acted[stop - 1]:
            group.attrs[REPEATED] = True
        for name, array in arrays.items():
            group[name] = array


def _arrays(group: str, space: Description, cells: Column | Vectors) -> dict[str, NDArray[Any]]:
    if isinstance(cells, Column):
        labels = cells.cells()
        return {group: labels if cells.labels.are_integers else labels.astype(str).astype(object)}
    leaves = list(leaves_of(space))
    parts = zip(leaves, cells.split([leaf.shape for leaf in leaves]), strict=True)
    return {leaf.name(group): part.astype(leaf.dtype) for leaf, part in parts}


def _metadata(path: Path, episodes: Episodes) -> dict[str, Any]:
    acted, known = episodes.actions.filled, episodes.recording
    notes = ["Written by trodden."]
    if not known:
        notes.append("The rewards are not known, and are NaN.")
    if acted[episodes.offsets[1:] - 1].any():
        notes.append(f"In episodes marked {REPEATED}, the final observation is not known.")
    return {
        "dataset_id": _id_of(path),
        "data_format": "hdf5",
        "jpeg_encoding": False,
        "total_episodes": len(episodes.endings),
        "total_steps": int(acted.sum()),
        "description": " ".join(notes),
    } | ({"env_spec": known.env_spec} if known and known.env_spec else {})


def _oldest_reader(*spaces: Description) -> str:
    """Minari refuses what a later release wrote. 0.5.3 would take exact images for JPEG."""
    has_images = any(leaf.is_image for space in spaces for leaf in leaves_of(space))
    return "0.5.4" if has_images else "0.5.0"


def _id_of(path: Path) -> str:
    """Among Minari's own datasets, the folders above it are its namespace."""
    whole, root = path.resolve(), local_datasets().resolve()
    name = whole.relative_to(root).as_posix() if whole.is_relative_to(root) else path.name
    return re.sub(r"[^-\w/]", "_", name)


@contextmanager
def _new_folder(path: Path) -> Iterator[Path]:
    """Yields a folder to fill, which gets the name `path` if the block succeeds."""
    draft = path.with_name(f".{path.name[:40]}.{os.urandom(4).hex()}.part")
    try:
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and a dataset is never replaced; choose another name")
        draft.mkdir(parents=True)
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            with file.open("rb+") as written:  # or a power cut could leave it empty
                os.fsync(written.fileno())
        draft.rename(path)  # which fails if anything has been put there since
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
