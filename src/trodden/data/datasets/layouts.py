"""Demonstrations as named arrays, in an .npz or HDF5 file or a dict. There are two layouts.

Flat: `observations` and `actions`, with one row per action, and optionally `next_observations` and
arrays that mark the episodes. Split: `acts`, cut into episodes at `indices`; `obs`, with one more
row per episode; and optionally `terminal`, with one flag per episode. The actions may be absent.
"""

import os
import zipfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Ints, offsets_of
from trodden._core.errors import InputError, counted
from trodden._core.files import PathLike
from trodden.data.archive import ZIP_FAULTS, read_member
from trodden.data.datasets.boundaries import Boundaries, read_boundaries
from trodden.data.datasets.d4rl import borrowed_successors, without_runs
from trodden.data.datasets.episodes import Episodes, counting
from trodden.data.datasets.imitation import with_terminal
from trodden.data.datasets.keys import (
    Keys,
    Store,
    fetched,
    no_observations,
    picked,
    successors,
    within,
)
from trodden.data.datasets.stacking import (
    Parts,
    blocks,
    flat,
    not_numbers,
    read_flags,
    row_count,
    stacked,
)
from trodden.data.endings import Ending
from trodden.data.labels import MISSING, Column, folded
from trodden.data.renaming import renamings
from trodden.data.table import Origin
from trodden.data.vectors import Vectors, leaves


@dataclass(frozen=True)
class _OnDemand:
    """Only the arrays that are used are made: others may need pickle."""

    make: Callable[[str], Any]

    def __getitem__(self, key: str) -> Any:
        return self.make(key)


def is_npz(path: Any) -> bool:
    return isinstance(path, str | os.PathLike) and os.fspath(path).lower().endswith(".npz")


def has_arrays(source: Mapping[Any, Any]) -> bool:
    """As opposed to a table's columns. Under other names, the episodes' column tells them apart."""
    usual = any(key in source for key in ("observations", "actions", "acts", "indices"))
    if not renamings():
        return usual
    if "episode" in renamings() or "episode" in map(folded, source):
        return False
    return usual or any(len(path) > 1 or getattr(v, "ndim", 1) > 1 for path, v in leaves(source))


def read_dict(source: Mapping[Any, Any]) -> Episodes:
    values = {"/".join(map(str, path)): value for path, value in leaves(source)}

    def array(key: str) -> Any:
        try:
            return np.asarray(values[key])
        except (TypeError, ValueError) as error:
            raise not_numbers("demonstrations", key) from error

    return read_layout("demonstrations", values, _OnDemand(array))


def read_npz(path: PathLike) -> Episodes:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            store = _OnDemand(lambda key: read_member(archive, members[key]))
            return read_layout(str(path), members, store)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    except (*ZIP_FAULTS, MemoryError) as error:
        raise InputError(f"{path}: not an .npz file of plain arrays ({error})") from error


def read_layout(where: str, names: Collection[str], store: Store) -> Episodes:
    is_split = "indices" in names and within("obs", names) and not within("observations", names)
    observations = _first_present(names, "observations", "obs")
    actions = _first_present(names, "actions", "acts", "action")
    seen = picked("obs", names, observations) or within(observations, names)
    done = picked("action", names, actions) or within(actions, names)
    if not seen:
        expected = "the arrays observations, actions and terminals, or obs, acts and indices"
        raise no_observations(where, expected, names)
    return (_from_split if is_split else _from_flat)(where, names, store, seen, done)


def _first_present(names: Collection[str], *groups: str) -> str:
    return next((group for group in groups if within(group, names)), groups[0])


def _from_flat(
    where: str, names: Collection[str], store: Store, seen: Keys, done: Keys
) -> Episodes:
    observations = stacked(where, "observations", fetched(store, seen))
    count = len(observations)
    actions = _actions(where, "actions", fetched(store, done), count)
    _check_rows(where, "observations", count, len(actions))
    following = successors(seen, names)
    if not following and "obs" not in renamings() and within("next_observations", names):
        raise _unlike(where)
    following = picked("next_obs", names, "next_observations") or following
    taken = {*seen.values(), *done.values(), *following.values()}
    marks = read_boundaries(where, [n for n in names if n not in taken], store, observations)
    if following:
        parts = fetched(store, following)
        _check_rows(where, "next_observations", row_count(where, "next_observations", parts), count)
        episodes, last = _with_successors(where, observations, actions, marks, parts)
    else:
        stops = marks.timeouts | marks.breaks
        terminals = without_runs(marks.terminals, stops, observations)
        last, endings = _endings(terminals, marks.timeouts, stops)
        episodes = Episodes(
            np.append(0, last + 1),
            endings,
            observations,
            actions,
            Origin(where, counting(count)),
            lacks_timeouts=not marks.marks_timeouts,
        )
    if marks.trusts_terminals:
        return episodes
    return episodes.doubting_terminals(np.diff(last, prepend=-1), Ending.TERMINATED)


def _actions(where: str, key: str, parts: Parts, count: int) -> Column | Vectors:
    """Without arrays, `count` empty ones."""
    return stacked(where, key, parts, gaps=True) if parts else Column.empty(count)


def _check_rows(where: str, key: str, rows: int, actions: int) -> None:
    if rows != actions:
        raise InputError(
            f"{where}: {key} has {rows:,} rows and actions has {actions:,}; this layout needs one "
            "row per action"
        )


def _unlike(where: str) -> InputError:
    return InputError(f"{where}: next_observations has another shape or type than observations")


def _endings(terminals: Bools, timeouts: Bools, stops: Bools) -> tuple[Ints, Ints]:
    """Each episode's last row, and how it ends."""
    last = np.append(np.flatnonzero((terminals | stops)[:-1]), len(stops) - 1)
    endings = np.select([terminals[last], timeouts[last]], [Ending.TERMINATED, Ending.TRUNCATED])
    if endings.any():  # whoever flags the others stopped recording during the last
        endings[-1] = endings[-1] or Ending.TRUNCATED
    return last, endings


def _with_successors(
    where: str,
    observations: Column | Vectors,
    actions: Column | Vectors,
    marks: Boundaries,
    following: Parts,
) -> tuple[Episodes, Ints]:
    """The episodes with their final observations, and the last row that each has in the file.

    All other successors are only compared.
    """
    count, (terminals, timeouts, breaks, *_) = len(observations), marks
    leads_on, flagged, stays = np.zeros(count, bool), terminals | timeouts | breaks, True
    kept: list[Any] = []
    for block in blocks(following, range(count)):
        rows = slice(block.start, block.stop)
        then = stacked(where, "next_observations", following, block)
        same = _same(where, observations.take(slice(block.start + 1, block.stop + 1)), then)
        leads_on[rows][: len(same)] = same
        kept.append(then.take(flagged[rows] | ~leads_on[rows]))
        stays = stays and bool(_same(where, observations.take(rows), then).all())
    if stays and not (leads_on | flagged)[:-1].all():
        raise InputError(
            f"{where}: next_observations is the same as observations in every row, so these may "
            "have been stored after their action; store the one that each action was chosen in"
        )
    # A row that does not lead to the next one ends its episode, whatever the flags say.
    stops = timeouts | breaks | ~leads_on
    terminals = without_runs(terminals, stops, observations)
    last, endings = _endings(terminals, timeouts, stops)
    borrowed = borrowed_successors(terminals, leads_on, observations)
    for flags in (timeouts, breaks):
        borrowed |= borrowed_successors(flags, leads_on, observations)
    known = last[~(borrowed & leads_on)[last]]
    finals = (
        type(observations).join(kept).take(np.flatnonzero(flagged | ~leads_on).searchsorted(known))
    )
    del kept
    episodes = Episodes(
        np.append(0, last + 1 + known.searchsorted(last, side="right")),
        endings,
        _inserted(observations, known + 1, finals),
        _inserted(actions, known + 1),
        Origin(where, np.insert(counting(count), known + 1, known)),
    )
    return episodes, last


def _from_split(
    where: str, names: Collection[str], store: Store, seen: Keys, done: Keys
) -> Episodes:
    observations = stacked(where, "obs", fetched(store, seen))
    cuts = flat(store["indices"])
    moves = max(len(observations) - len(cuts) - 1, 0)
    actions = _actions(where, "acts", fetched(store, done), moves)
    whole = not cuts.size or cuts.dtype.kind in "iu"
    lengths = np.diff([0, *cuts.tolist(), len(actions)]) if whole else np.zeros(1, dtype=int)
    if (lengths < 1).any():
        raise InputError(
            f"{where}: indices must be whole numbers that rise from 1 to {len(actions) - 1}"
        )
    if shortfall := len(actions) + len(lengths) - len(observations):
        # The cuts refer to the actions, so a shortfall can only show in the last episode.
        raise InputError(
            f"{where}: episode {len(lengths) - 1} has {counted(lengths[-1], 'action')} and "
            f"{counted(max(lengths[-1] + 1 - shortfall, 0), 'observation')}, if each earlier one "
            f"has one more observation than actions, as this layout needs (in all there are "
            f"{len(actions):,} actions and {len(observations):,} observations)"
        )
    episodes = Episodes(
        offsets_of(lengths + 1),
        np.full(len(lengths), Ending.UNFLAGGED),
        observations,
        _inserted(actions, np.cumsum(lengths)),
        Origin(where, counting(len(observations))),
    )
    if "terminal" not in names:
        return episodes
    flags = read_flags(where, "terminal", store["terminal"], len(lengths), "episode")
    return with_terminal(episodes, flags)


def _inserted(cells: Column | Vectors, places: Ints, more: Any = None) -> Column | Vectors:
    """With more rows, by default empty ones, before those at some places."""
    if isinstance(cells, Vectors):
        rows = np.nan if more is None else more.values
        values = cells.values.astype(np.result_type(cells.values, rows), copy=False)
        return replace(cells, values=np.insert(values, places, rows, axis=0))
    if more is None:
        return Column(cells.labels, np.insert(cells.codes, places, MISSING))
    labels = cells.labels.union(more.labels)
    return Column(labels, np.insert(cells.recoded(labels), places, more.recoded(labels)))


def _same(where: str, now: Column | Vectors, then: Column | Vectors) -> Bools:
    """For each row of `now`, which may lack the last."""
    if isinstance(now, Column) and isinstance(then, Column):
        return now.codes == then.recoded(now.labels)[: len(now)]
    if isinstance(now, Column) or isinstance(then, Column) or len(now.names) != len(then.names):
        raise _unlike(where)
    one, other = now.values, then.values[: len(now)]
    same = (one == other).all(axis=1)
    # One of the two may have been rounded to single precision.
    same[~same] = np.isclose(one[~same], other[~same], rtol=2e-7, atol=0).all(axis=1)
    return same
