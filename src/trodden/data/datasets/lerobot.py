"""LeRobot datasets: Parquet files with a row for each action. Pictures and videos are left out."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from trodden._core.arrays import first
from trodden._core.errors import EmptyError, InputError
from trodden.data.datasets.arrow import arrow_library, as_array
from trodden.data.datasets.episodes import Episodes, numbered_origin
from trodden.data.datasets.faults import check_total, read_json, reading
from trodden.data.datasets.keys import Keys, flag_keys, no_observations, picked
from trodden.data.datasets.stacking import Stack, read_flags
from trodden.data.labels import Column, Labels

_VERSIONS = ("v2.0", "v2.1", "v3.0")
_STATES = ("observation.state", "observation.environment_state")
_ORDER = ("episode_index", "frame_index")
_BATCH = 2**20  # numbers


def read_lerobot(folder: Path) -> Episodes:
    info = read_json(folder / "meta" / "info.json")
    if (version := info.get("codebase_version")) not in _VERSIONS:
        raise InputError(
            f"{folder}: LeRobot's format {version} is not one of {', '.join(_VERSIONS)}"
        )
    with reading(folder, "a LeRobot dataset"):
        widths = {
            name: prod(feature["shape"])
            for name, feature in info["features"].items()
            if feature["dtype"] not in ("video", "image", "string")
        }
        return _read(folder, widths, info)


def _usual(names: list[str], conventional: tuple[str, ...], prefix: str) -> Keys:
    found = [n for n in conventional if n in names] or [n for n in names if n.startswith(prefix)]
    return {(name,) if len(found) > 1 else (): name for name in found}


def _read(folder: Path, widths: dict[str, int], info: dict[str, Any]) -> Episodes:
    names = list(widths)
    seen = picked("obs", names) or _usual(names, _STATES, "observation.")
    done = picked("action", names) or _usual(names, ("action",), "action.")
    if not seen:
        raise no_observations(folder, "observation.state, as videos are not read", names)
    # `next.done` is set at successes and time limits alike, so only the user's word counts.
    flags = flag_keys(names)
    observations, actions = Stack("observations"), Stack("actions", gaps=True)
    order = {name: Stack(name) for name in _ORDER}
    targets: list[tuple[Stack, Keys]] = [(observations, seen), (actions, done)]
    targets += [(stack, {(): name}) for name, stack in order.items()]
    raised = bytearray()
    wanted = list(dict.fromkeys([*seen.values(), *done.values(), *flags.values(), *_ORDER]))
    for where, start, batch in _batches(folder, wanted, sum(widths.get(n, 1) for n in wanted)):
        for stack, keys in targets:
            if keys:
                stack.add(where, {path: batch[n] for path, n in keys.items()}, first_row=start)
        endings = np.zeros(len(batch[_ORDER[0]]), np.int8)
        for ending, key in reversed(flags.items()):  # terminated wins
            endings[read_flags(where, key, batch[key], len(endings))] = ending
        raised += endings.data
    if not raised:
        _check_total(folder, info, "frame", 0)
        raise EmptyError(f"{folder}: there are no episodes")
    numbers, steps = (_integers(folder, name, order[name]) for name in _ORDER)
    rows: Any = slice(None)
    if ((np.diff(numbers) < 0) | (np.diff(numbers) == 0) & (np.diff(steps) <= 0)).any():
        rows = np.lexsort((steps, numbers))
    numbers, steps = numbers[rows], steps[rows]
    same = np.diff(numbers) == 0
    if (row := first(same & (np.diff(steps) == 0))) is not None:
        raise InputError(f"{folder}, episode {numbers[row]}: frame {steps[row]} is there twice")
    offsets = np.concatenate([[0], np.flatnonzero(~same) + 1, [len(steps)]])
    labels = Labels(numbers[offsets[:-1]])
    _check_total(folder, info, "frame", len(steps))
    _check_total(folder, info, "episode", len(labels))
    return Episodes(
        offsets,
        np.frombuffer(raised, np.int8)[rows][offsets[1:] - 1].astype(int),
        observations.cells().take(rows),
        actions.cells().take(rows) if done else Column.empty(len(steps)),
        numbered_origin(str(folder), offsets, labels),
        labels,
        steps,
    )


def _check_total(folder: Path, info: dict[str, Any], unit: str, found: int) -> None:
    promised = info.get(f"total_{unit}s")
    check_total(folder, "meta/info.json", unit, promised, found, "the files in data")


def _integers(folder: Path, name: str, stack: Stack) -> Any:
    cells = stack.cells()
    if not (isinstance(cells, Column) and cells.labels.are_integers):
        raise InputError(f"{folder}: {name} must hold whole numbers")
    return cells.cells()


def _batches(folder: Path, names: list[str], width: int) -> Iterator[tuple[str, int, Any]]:
    """Every version has the order in its columns, so the paths in the metadata are not needed."""
    parquet = arrow_library(folder, ".parquet")
    for path in sorted(folder.glob("data/*/[!.]*.parquet")):
        with reading(path, "a Parquet file"), parquet.ParquetFile(path) as file:
            if absent := set(names) - set(file.schema_arrow.names):
                raise InputError(f"{path}: there is no column {min(absent)!r}")
            start = 0
            for batch in file.iter_batches(_BATCH // width + 1, columns=names, use_threads=False):
                yield str(path), start, {n: as_array(path, n, batch[n], start) for n in names}
                start += len(batch)
