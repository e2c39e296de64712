"""Where the episodes in flat arrays end, by whichever name and convention a file says so."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Bools, first
from trodden._core.errors import InputError, counted
from trodden.data.datasets.d4rl import without_runs
from trodden.data.datasets.keys import Store, picked_one
from trodden.data.datasets.stacking import Stored, flat, read_flags
from trodden.data.labels import Column, folded
from trodden.data.renaming import is_declined, renamings
from trodden.data.vectors import Vectors

_EPISODE = "(episode|ep|trajectory|traj|path)"
_USUAL_NAMES = {  # by our name for what the array holds
    "terminated": r"(is_)?termina(l|ted|tion)s?",
    "truncated": r"(is_)?(time_?outs?|truncat(ed|ion)s?)",
    "done": r"(is_)?dones?(_float)?",
    "episode": rf"{_EPISODE}(s|_ids?|_index|_indices|_idx)?",
    "episode_starts": rf"{_EPISODE}_starts?|is_first",
    "episode_ends": rf"{_EPISODE}_ends?|is_last",
    "episode_lengths": rf"{_EPISODE}_len(gth)?s?",
}


class Boundaries(NamedTuple):
    """Each array has a flag for each row."""

    terminals: Bools
    timeouts: Bools
    breaks: Bools  # an episode ends here, for a reason that the file does not give
    marks_timeouts: bool  # whether the file has any way but `terminals` to end an episode there
    trusts_terminals: bool  # whether they are known not to be set at a time limit


def read_boundaries(
    where: str, names: Collection[str], store: Store, observations: Column | Vectors
) -> Boundaries:
    """`names` are the arrays that hold no observations or actions."""
    count = len(observations)
    found = _last_rows_by_role(where, names, store, count)
    marks_timeouts, nowhere = bool(found.keys() - {"terminated"}), np.zeros(count, bool)
    terminals, timeouts, dones = (found.pop(n, None) for n in ("terminated", "truncated", "done"))
    trusted = "terminated" in renamings() or timeouts is not None or dones is not None
    breaks = np.logical_or.reduce([nowhere, *found.values()])
    if dones is not None:  # Gym's flag for both kinds of ending, so either kind tells the other
        if terminals is None and timeouts is not None:
            terminals = dones & ~timeouts
        elif timeouts is None and terminals is not None:
            timeouts = dones & ~terminals
        elif terminals is None and not found:
            breaks = without_runs(dones, nowhere, observations)
            timeouts = np.append(nowhere[1:], dones.any() and not dones[-1])
    terminals, timeouts = (nowhere if each is None else each for each in (terminals, timeouts))
    return Boundaries(terminals, timeouts, breaks, marks_timeouts, trusted)


def _last_rows_by_role(
    where: str, names: Collection[str], store: Store, count: int
) -> dict[str, Bools]:
    chosen = {role: key for role in _USUAL_NAMES if (key := picked_one(role, names))}
    others = [key for key in names if key not in chosen.values()]
    found: dict[str, Bools] = {}
    for role in _USUAL_NAMES:
        keys = [chosen[role]] if role in chosen else _usual_keys(role, others, store)
        for key in keys:
            rows = _last_rows(where, role, key, store[key], count)
            if (row := first(found.setdefault(role, rows) != rows)) is not None:
                raise InputError(
                    f"{where}, row {row}: {keys[0]} and {key} disagree; name the right one with "
                    f"--columns {role}=NAME (in Python, columns=)"
                )
    return found


def _usual_keys(role: str, names: Collection[str], store: Store) -> list[str]:
    """Those outside any group, such as `timeouts`, go before the likes of `infos/timeout`."""
    if is_declined(role):
        return []
    keys = [n for n in names if re.fullmatch(_USUAL_NAMES[role], folded(n.rpartition("/")[2]))]
    # One value is a setting, such as `timeout` or the `path` that the data came from.
    settings = [(), (1,)] if role == "episode" else [()]
    keys = [key for key in keys if store[key].shape not in settings]
    return [key for key in keys if "/" not in key] or keys


def _last_rows(where: str, role: str, key: str, stored: Stored, count: int) -> Bools:
    if role in ("terminated", "truncated", "done"):
        return read_flags(where, key, stored, count)
    values = flat(stored)
    if role == "episode":
        return _last_of_each_label(where, key, values, count)
    if role != "episode_lengths" and len(values) == count and np.isin(values, (0, 1)).all():
        flags = values.astype(bool)
        return flags if role == "episode_ends" else np.append(flags[1:], True)
    return _last_of_each_span(where, role, key, values, count)


def _last_of_each_label(where: str, key: str, labels: NDArray[Any], count: int) -> Bools:
    if len(labels) != count:
        raise InputError(
            f"{where}: {key} has {counted(len(labels), 'label')} for {counted(count, 'action')}; "
            "if it means something else, add --columns episode=none"
        )
    last = np.append(labels[1:] != labels[:-1], True)
    starts = np.flatnonzero(np.roll(last, 1))
    if len(again := np.delete(starts, np.unique(labels[starts], return_index=True)[1])):
        raise InputError(
            f"{where}, row {again[0]}: {key} comes back to {labels[again[0]]}; give each episode "
            "its own label, and keep its rows together"
        )
    return last


def _last_of_each_span(where: str, role: str, key: str, values: NDArray[Any], count: int) -> Bools:
    """From a number for each episode: its length, its first row, or its last row or the next."""
    bounds = np.zeros(1, int)
    if len(values) and values.dtype.kind in "iuf" and (values % 1 == 0).all():
        numbers = values.astype(int)
        if role == "episode_starts":
            bounds = np.append(numbers, count)
        elif role == "episode_ends":
            bounds = np.append(0, numbers + (numbers[-1] == count - 1))
        else:
            bounds = np.append(0, numbers.cumsum())
    if bounds[0] != 0 or bounds[-1] != count or (np.diff(bounds) < 1).any():
        raise InputError(
            f"{where}: {key} does not divide the {counted(count, 'row')} into episodes; mend it, "
            f"or add --columns {role}=none"
        )
    last = np.zeros(count, bool)
    last[bounds[1:] - 1] = True
    return last
