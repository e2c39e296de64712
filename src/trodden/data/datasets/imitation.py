"""The folders that `imitation` saves: Arrow streams with a row for each episode.

The column `infos` is never looked at, as decoding it can run code.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from trodden._core.arrays import Bools
from trodden._core.errors import InputError, listing
from trodden.data.datasets.arrow import arrow_library, as_array
from trodden.data.datasets.episodes import Collector, Episodes
from trodden.data.datasets.faults import read_json, reading
from trodden.data.endings import Ending

_COLUMNS = ["obs", "acts", "terminal"]


def read_imitation(folder: Path) -> Episodes:
    collector = Collector(folder)
    over: list[bool] = []
    with reading(folder, "a dataset saved by imitation"):
        for batch in _batches(folder):
            for observations, actions, terminal in zip(*batch.columns, strict=True):
                where = collector.where(len(over))
                seen = as_array(where, "obs", observations.values)
                done = as_array(where, "acts", actions.values)
                collector.add(len(over), {(): seen}, {(): done}, {}, final=True)
                over.append(bool(terminal.as_py()))
    return with_terminal(collector.episodes(), np.array(over))


def with_terminal(episodes: Episodes, terminal: Bools) -> Episodes:
    """Given imitation's flag for each episode, which it sets at a time limit too."""
    flagged = replace(episodes, endings=np.where(terminal, Ending.TERMINATED, Ending.TRUNCATED))
    return flagged.doubting_terminals(np.diff(episodes.offsets) - 1, Ending.UNFLAGGED)


def _batches(folder: Path) -> Iterator[Any]:
    pa = arrow_library(folder)
    for shard in read_json(folder / "state.json")["_data_files"]:
        path = folder / shard["filename"]
        if path.parent != folder:
            raise InputError(f"{folder}: state.json names {path}, which is not in this folder")
        with reading(path, "an Arrow stream"), pa.memory_map(str(path)) as file:
            stream = pa.ipc.open_stream(file)
            if not set(_COLUMNS) <= set(stream.schema.names):
                raise InputError(
                    f"{path}: expected imitation's columns {listing(_COLUMNS)}, but it has "
                    f"{listing(stream.schema.names, 12)}"
                )
            for batch in stream:
                wanted = batch.select(_COLUMNS)
                wanted.validate(full=True)  # or wrong offsets would be followed
                yield wanted
