"""From a path to the reader of its format."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trodden._core.errors import InputError
from trodden.data.datasets.episodes import Episodes
from trodden.data.datasets.hdf5 import opened_hdf5
from trodden.data.datasets.imitation import read_imitation
from trodden.data.datasets.layouts import has_arrays, is_npz, read_dict, read_layout, read_npz
from trodden.data.datasets.lerobot import read_lerobot
from trodden.data.datasets.minari import MAIN_FILE, METADATA, is_id, local_datasets, read_minari
from trodden.data.datasets.robomimic import is_robomimic, read_robomimic


def read_dataset(source: Any) -> Episodes | None:
    """None for what can only be a table."""
    if isinstance(source, Mapping):
        return read_dict(source) if has_arrays(source) else None
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        return None
    path = Path(source)
    if os.path.isdir(path):  # first, as imitation's scripts call their folders rollouts.npz
        return _read_folder(path)
    if is_npz(path):
        return read_npz(source)
    if path.suffix.lower() in (".h5", ".hdf5", ".hdf"):
        return _read_hdf5(path)
    if path.suffix.lower() in (".pkl", ".pickle"):
        raise InputError(
            f"{path}: a pickle can run code, so it is never opened; if you trust it, load it "
            "yourself and save its arrays with numpy.savez"
        )
    if is_id(path) and not os.path.exists(path):
        if os.path.isdir(local_datasets() / path):
            return _read_folder(local_datasets() / path)
        raise InputError(
            f"{path}: there is no such file, nor such a Minari dataset in {local_datasets()}; "
            f"a published one is fetched with: minari download {path}"
        )
    return None


def _read_folder(folder: Path) -> Episodes:
    if os.path.exists(folder / "meta" / "info.json"):
        return read_lerobot(folder)
    if os.path.exists(folder / "state.json"):
        return read_imitation(folder)
    for data in (folder / "data", folder):
        if os.path.exists(data / METADATA) or os.path.exists(data / MAIN_FILE):
            return read_minari(data)
    raise InputError(
        f"{folder}: this folder is no dataset of Minari (data/metadata.json), LeRobot "
        "(meta/info.json) or imitation (state.json); name one, or a file"
    )


def _read_hdf5(path: Path) -> Episodes:
    with opened_hdf5(path) as file:
        if is_robomimic(file):
            return read_robomimic(path, file)
        if not file.has_group("episode_0"):
            return read_layout(str(path), file.names(), file)
    return read_minari(path)
