"""Minari datasets, in any of their storages.

Minari's own loader may make the environment that a dataset names, which imports code. Here the
environment is never looked at.
"""

import json
import os
import re
from collections.abc import Iterable
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trodden._core.errors import InputError
from trodden.data.datasets.arrow import arrow_library, as_array, flattened
from trodden.data.datasets.episodes import Collector, Episodes
from trodden.data.datasets.faults import check_total, read_json, reading
from trodden.data.datasets.hdf5 import opened_hdf5
from trodden.data.datasets.jpeg import Jpegs
from trodden.data.datasets.keys import Keys, fetched, flag_keys, picked, within
from trodden.data.datasets.minari_spaces import Leaf, leaves_of
from trodden.data.datasets.stacking import Parts, Stored
from trodden.data.endings import Ending

METADATA, MAIN_FILE = "metadata.json", "main_data.hdf5"
REPEATED = "final_observation_is_repeated"  # our own mark on an episode whose last is not known
_SPACES = {"observations": "observation_space", "actions": "action_space"}


def is_id(path: Path) -> bool:
    return bool(re.search(r".-v[0-9]+$", path.name))


def local_datasets() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")


def read_minari(data: Path) -> Episodes:
    """From the folder that has the metadata, or from an HDF5 file."""
    folder = data if data.is_dir() else data.parent
    is_described = (data.is_dir() or data.name == MAIN_FILE) and (folder / METADATA).exists()
    metadata = read_json(folder / METADATA) if is_described else {}
    storage = metadata.get("data_format", "hdf5")
    with reading(data, "a Minari dataset"):
        if storage in ("arrow", "parquet"):
            episodes = _from_tables(folder, metadata, storage)
        elif storage == "hdf5":
            episodes = _from_hdf5(data / MAIN_FILE if data.is_dir() else data, metadata)
        else:
            raise InputError(f"{data}: the storage {storage!r} is not hdf5, arrow or parquet")
        steps = int(np.count_nonzero(episodes.actions.filled))
        check_total(data, METADATA, "step", metadata.get("total_steps"), steps, "the episodes")
    return episodes


class _Plan(NamedTuple):
    """Which arrays of each episode are read."""

    seen: Keys
    done: Keys
    flags: dict[Ending, str]
    leaves: dict[str, Leaf]  # by name, where the metadata has the spaces

    @classmethod
    def of(cls, metadata: dict[str, Any], names: list[str], index: str) -> "_Plan":
        leaves = {
            leaf.name(group, index): leaf
            for group, space in _SPACES.items()
            if metadata.get(space)
            for leaf in leaves_of(json.loads(metadata[space]))
        }
        seen, done = (
            picked(ours, [*leaves, *names], group) or _usual(group, names, leaves)
            for ours, group in (("obs", "observations"), ("action", "actions"))
        )
        return cls(seen, done, flag_keys(names, "terminations", "truncations"), leaves)

    def decoded(self, where: str, keys: Keys, arrays: Parts) -> Parts:
        return {
            path: _decoded(where, n, arrays[path], self.leaves.get(n)) for path, n in keys.items()
        }


def _usual(group: str, names: list[str], leaves: dict[str, Leaf]) -> Keys:
    """All of a space in its own order, but for text beside numbers, such as a mission."""
    own = {leaves[name].path: name for name in within(group, leaves).values()}
    numbers = {path: name for path, name in own.items() if leaves[name].dtype != "str"}
    return numbers or own or within(group, names) or {(): group}


def _decoded(where: str, name: str, stored: Stored, leaf: Leaf | None) -> Stored:
    if leaf is None or stored.shape[1:] == leaf.shape:
        return stored
    if prod(stored.shape[1:]) == prod(leaf.shape):
        is_flat = len(stored.shape) == 2 and len(leaf.shape) > 1  # as tables hold an image
        return stored[:].reshape(-1, *leaf.shape) if is_flat else stored
    # By what is stored, since older datasets have raw pixels and do not say so.
    if len(leaf.shape) > 1 and len(stored.shape) < 3:
        return Jpegs(where, stored, leaf.shape)
    raise InputError(
        f"{where}: {name} has another shape, {stored.shape[1:]}, than its space, {leaf.shape}"
    )


def _numbers(
    where: Path, metadata: dict[str, Any], names: Iterable[str], prefix: str = ""
) -> Iterable[int]:
    """By the metadata's count where there is one, so that a missing episode is named."""
    found = [int(n.removeprefix(prefix)) for n in names if re.fullmatch(f"{prefix}[0-9]+", n)]
    if (promised := metadata.get("total_episodes")) is None:
        return sorted(found)
    check_total(where, METADATA, "episode", promised, max(promised, len(found)), "the data")
    return range(promised)


def _from_hdf5(path: Path, metadata: dict[str, Any]) -> Episodes:
    collector, plan = Collector(path), None
    with opened_hdf5(path) as file:
        metadata = metadata or {space: file.attribute(space) for space in _SPACES.values()}
        for number in _numbers(path, metadata, file.children(), "episode_"):
            where, episode = collector.where(number), file.group(f"episode_{number}")
            plan = plan or _Plan.of(metadata, episode.names(), "_index_")
            seen, done = (
                plan.decoded(where, k, fetched(episode, k)) for k in (plan.seen, plan.done)
            )
            if repeated := episode.attribute(REPEATED):
                seen = {place: part[:-1] for place, part in seen.items()}
            collector.add(number, seen, done, fetched(episode, plan.flags), final=not repeated)
    return collector.episodes()


def _from_tables(folder: Path, metadata: dict[str, Any], storage: str) -> Episodes:
    collector, plan = Collector(folder), None
    for number in _numbers(folder, metadata, os.listdir(folder)):
        where, columns = collector.where(number), _columns(folder / str(number), storage)
        plan = plan or _Plan.of(metadata, list(columns), "")
        names = [*plan.seen.values(), *plan.done.values(), *plan.flags.values()]
        # The last row holds the final observation and padding, unless it has a flag.
        padded = not any(columns[n][-1].as_py() for n in ("terminations", "truncations"))
        rows = {name: len(columns[name]) - padded for name in names}
        seen = {path: as_array(where, n, columns[n]) for path, n in plan.seen.items()}
        done = {path: as_array(where, n, columns[n][: rows[n]]) for path, n in plan.done.items()}
        flags = {end: as_array(where, n, columns[n][: rows[n]]) for end, n in plan.flags.items()}
        arrays = plan.decoded(where, plan.seen, seen), plan.decoded(where, plan.done, done)
        collector.add(number, *arrays, flags, final=True)
    return collector.episodes()


def _columns(episode: Path, storage: str) -> dict[str, Any]:
    path = episode / f"part-0.{storage}"
    pa = arrow_library(path)
    with reading(path, f"an episode in Minari's {storage} storage"), pa.OSFile(str(path)) as file:
        if storage == "arrow":
            table = pa.ipc.open_file(file).read_all()
            table.validate(full=True)  # or wrong offsets would be followed
        else:
            table = arrow_library(path, ".parquet").ParquetFile(file).read(use_threads=False)
        (batch,) = table.combine_chunks().to_batches()
    return dict(part for name in batch.schema.names for part in flattened(name, batch[name]))
