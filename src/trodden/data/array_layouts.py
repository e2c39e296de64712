"""Demonstrations as named arrays, in an .npz file or a dict. There are two layouts.

Flat: `observations` and `actions`, with one row per action, and optionally `terminals`, `timeouts`
and `next_observations`. Split: `acts`, cut into episodes at `indices`; `obs`, with one more row per
episode; and optionally `terminal`, with one flag per episode. In either, the actions may be absent.
"""

import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Ints, first, offsets_of
from trodden._core.errors import InputError, counted, listing
from trodden._core.files import PathLike, replacing
from trodden.data.archive import ZIP_FAULTS, read_member
from trodden.data.endings import Ending
from trodden.data.labels import MISSING, Column
from trodden.data.table import Origin
from trodden.data.vectors import Vectors, entry_names, leaves, telling

_ROWS, _FLAGS = ("observations", "actions", "next_observations"), ("terminals", "timeouts")
_KEYS = (*_ROWS, *_FLAGS, "obs", "acts", "indices", "terminal")


@dataclass(frozen=True)
class Episodes:
    """Rows in time order. An episode's last row may have an observation and no action."""

    offsets: Ints
    endings: Ints
    observations: Column | Vectors
    actions: Column | Vectors
    origin: Origin


def is_npz(path: Any) -> bool:
    return isinstance(path, str | os.PathLike) and os.fspath(path).lower().endswith(".npz")


def has_arrays(source: Any) -> bool:
    return is_npz(source) or (
        isinstance(source, Mapping)
        and any(k in source for k in ("observations", "actions", "acts", "indices"))
    )


def read_arrays(source: Any) -> Episodes:
    name, arrays = (str(source), _load(source)) if is_npz(source) else ("demonstrations", source)
    if "observations" in arrays:
        return _from_flat(name, arrays)
    if "obs" in arrays and "indices" in arrays:
        return _from_split(name, arrays)
    raise InputError(
        f"{name}: expected the arrays observations, actions and terminals, or obs, acts and "
        f"indices; of these it has {listing([key for key in _KEYS if key in arrays]) or 'none'}"
    )


def _load(path: PathLike) -> dict[str, Any]:
    """Only the arrays that are used: others may need pickle. `observations/x` is a dict's key."""
    arrays: dict[str, Any] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for stored in archive.namelist():
                key, _, part = stored.removesuffix(".npy").partition("/")
                if key in _KEYS:
                    array = read_member(archive, stored)
                    arrays[key] = {**arrays.get(key, {}), part: array} if part else array
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except ZIP_FAULTS as error:
        raise InputError(f"{path}: not an .npz file of plain arrays ({error})") from error
    return arrays


def _cells(name: str, key: str, value: Any) -> Column | Vectors:
    """Labels from a flat array of integers or text, and otherwise rows of numbers."""
    try:
        parts = [(path, np.asarray(part)) for path, part in leaves(value)]
        path, array = parts[0]
        if len(array) and not path and array.ndim == 1 and array.dtype.kind in "biuU":
            return Column.of(array if array.dtype.kind == "U" else array.astype(np.int64))
        values = np.hstack([part.reshape(len(part), -1) for _, part in parts], dtype=float)
        if not values.size:
            raise ValueError("there are no numbers")
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"{name}: {key} must hold equally long rows of numbers, at least one"
        ) from error
    names = tuple(entry for path, part in parts for entry in entry_names(path, part.shape[1:]))
    if (place := first(~np.isfinite(values).ravel())) is not None:
        row, column = divmod(place, len(names))
        raise InputError(
            f"{name}, row {row}: {key} is {values[row, column]} in column {names[column]}, "
            "not a finite number"
        )
    return Vectors(names, values, telling([(path, part.shape[1:]) for path, part in parts]))


def _flags(name: str, arrays: Mapping[str, Any], key: str, count: int, unit: str) -> Bools:
    flags = np.asarray(arrays.get(key, np.zeros(count))).ravel()
    if len(flags) != count:
        raise InputError(f"{name}: {key} has {len(flags):,} flags for {counted(count, unit)}")
    if (row := first(~np.isin(flags, (0, 1)))) is not None:
        raise InputError(f"{name}, row {row}: {key} is {flags[row]}; write true or false, 1 or 0")
    return flags.astype(bool)


def _from_flat(name: str, arrays: Mapping[str, Any]) -> Episodes:
    cells = {key: _cells(name, key, arrays[key]) for key in _ROWS if key in arrays}
    count = len(cells.setdefault("actions", Column.empty(len(cells["observations"]))))
    for key, part in cells.items():
        if len(part) != count:
            raise InputError(
                f"{name}: {key} has {len(part):,} rows and actions has {count:,}; this layout "
                "needs one row per action"
            )
    terminals, timeouts = (_flags(name, arrays, k, count, "action") for k in _FLAGS)
    ends, observations = terminals | timeouts, cells["observations"]
    ends[-1] = True
    rows: Ints = np.arange(count)
    if "next_observations" in cells:
        observations = _joined(name, observations, cells["next_observations"])
        # A row that does not lead to the next one ends its episode, whatever the flags say.
        ends[:-1] |= ~_same(observations.take(rows[1:]), observations.take(count + rows[:-1]))
    last = np.flatnonzero(ends)
    lengths = np.diff(last, prepend=-1)
    if "next_observations" in cells:
        rows, lengths = np.insert(rows, last + 1, count + last), lengths + 1
    return Episodes(
        offsets_of(lengths),
        np.select([terminals[last], timeouts[last]], [Ending.TERMINATED, Ending.TRUNCATED]),
        observations.take(rows),
        _padded(cells["actions"]).take(np.minimum(rows, count)),
        Origin(name, rows % count),
    )


def _from_split(name: str, arrays: Mapping[str, Any]) -> Episodes:
    observations, cuts = _cells(name, "obs", arrays["obs"]), np.asarray(arrays["indices"]).ravel()
    moves = max(len(observations) - len(cuts) - 1, 0)
    actions = _cells(name, "acts", arrays["acts"]) if "acts" in arrays else Column.empty(moves)
    whole = not cuts.size or cuts.dtype.kind in "iu"
    lengths = np.diff([0, *cuts.tolist(), len(actions)]) if whole else np.zeros(1, dtype=int)
    if (lengths < 1).any():
        raise InputError(
            f"{name}: indices must be whole numbers that rise from 1 to {len(actions) - 1}"
        )
    if shortfall := len(actions) + len(lengths) - len(observations):
        # The cuts refer to the actions, so a shortfall can only show in the last episode.
        raise InputError(
            f"{name}: episode {len(lengths) - 1} has {counted(lengths[-1], 'action')} and "
            f"{counted(max(lengths[-1] + 1 - shortfall, 0), 'observation')}, if each earlier one "
            f"has one more observation than actions, as this layout needs (in all there are "
            f"{len(actions):,} actions and {len(observations):,} observations)"
        )
    flags = _flags(name, arrays, "terminal", len(lengths), "episode")
    endings = np.where(flags, Ending.TERMINATED, Ending.TRUNCATED * ("terminal" in arrays))
    rows = np.insert(np.arange(len(actions)), np.cumsum(lengths), len(actions))
    origin = Origin(name, np.arange(len(rows)))
    return Episodes(
        offsets_of(lengths + 1), endings, observations, _padded(actions).take(rows), origin
    )


def _padded(cells: Column | Vectors) -> Column | Vectors:
    """With an empty row at the end."""
    if isinstance(cells, Column):
        return Column(cells.labels, np.append(cells.codes, MISSING))
    return replace(cells, values=np.pad(cells.values, ((0, 1), (0, 0)), constant_values=np.nan))


def _joined(name: str, now: Column | Vectors, then: Column | Vectors) -> Column | Vectors:
    if isinstance(now, Column) and isinstance(then, Column):
        labels = now.labels.union(then.labels)
        return Column(labels, np.concatenate([now.recoded(labels), then.recoded(labels)]))
    if isinstance(now, Vectors) and isinstance(then, Vectors) and set(now.names) == set(then.names):
        places = {entry: place for place, entry in enumerate(then.names)}
        return replace(
            now, values=np.vstack([now.values, then.values[:, [places[n] for n in now.names]]])
        )
    raise InputError(f"{name}: next_observations has another shape or type than observations")


def _same(one: Any, other: Any) -> Bools:
    if isinstance(one, Column):
        return one.codes == other.codes
    return np.isclose(one.values, other.values, rtol=2e-7, atol=0).all(axis=1)  # single precision


def write_npz(path: PathLike, episodes: Episodes) -> None:
    """In the flat layout. Either every episode or none must end on a row without an action."""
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


def _compact(values: Any) -> Any:
    """Pixels as bytes, as they came."""
    small = values.clip(0, 255).astype(np.uint8)
    return small if values.shape[1] > 1 and (small == values).all() else values


def _named_arrays(key: str, cells: Column | Vectors) -> dict[str, Any]:
    if isinstance(cells, Column):
        return {key: cells.cells() if cells.labels.are_integers else cells.cells().astype(str)}
    if cells.shapes:
        parts = np.split(
            cells.values, np.cumsum([prod(shape) for _, shape in cells.shapes])[:-1], axis=1
        )
        return {
            "/".join(filter(None, (key, "_".join(map(str, path))))): _compact(part).reshape(
                -1, *shape
            )
            for (path, shape), part in zip(cells.shapes, parts, strict=True)
        }
    if all(name.isdecimal() for name in cells.names):
        return {key: cells.values}
    return {
        f"{key}/{name}": column for name, column in zip(cells.names, cells.values.T, strict=True)
    }
