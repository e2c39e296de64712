"""From a table with a row for each step, or from bare lists, to episodes in time order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Ints, first, offsets_of, places_within
from trodden._core.errors import InputError
from trodden.data.endings import Ending
from trodden.data.labels import Column, as_label
from trodden.data.readers import is_table, read_table
from trodden.data.table import Table
from trodden.data.vectors import read_cells

_OTHERS = ("episode", "action or action_*", "step", "weight", "terminated", "truncated", "edge")


def read_episode_table(
    source: Any, role: str, cluster: str | None, discrete: bool, trips: bool
) -> dict[str, Any]:
    """The fields of `Demonstrations`."""
    if (
        trips
        and isinstance(source, list | tuple)
        and all(np.iterable(t) and not isinstance(t, str) for t in source)
    ):
        source = [[(as_label(node), None) for node in trip] for trip in source]
    columns = source if is_table(source) else _named_columns(source)
    table = read_table(columns, role, ["state or edge" if trips else "state or obs_*"], _OTHERS)
    cells: tuple[Any, Any]
    if trips and "state" not in table and "edge" in table:
        cells = Column.empty(len(table)), Column.empty(len(table))
        table.labels("edge")  # none may be empty
    elif discrete and (trips or "state" in table):
        cells = table.labels("state"), table.optional_labels("action")
    else:
        cells = read_cells(table)
    return _in_episodes(table, cluster, *cells)


def _named_columns(source: Any) -> Any:
    names = ("episode", "state", "action")
    if isinstance(source, np.ndarray) and source.shape[1:] == (3,):
        return dict(zip(names, source.T, strict=True))
    if not isinstance(source, Sequence | np.ndarray):
        return source
    try:
        rows = [(i, state, action) for i, episode in enumerate(source) for state, action in episode]
    except (TypeError, ValueError) as error:
        raise InputError(
            "demonstrations: bare arrays must be an array with the 3 columns episode, state and "
            "action, or a list of episodes that are each a list of (state, action)"
        ) from error
    columns = {name: [row[place] for row in rows] for place, name in enumerate(names)}
    if rows and isinstance(rows[0][1], np.ndarray | list):
        columns["obs"] = columns.pop("state")
    return columns


def _in_episodes(table: Table, cluster: str | None, states: Any, actions: Any) -> dict[str, Any]:
    terminated, truncated = table.flags("terminated"), table.flags("truncated")
    if "episode" not in table and ("terminated" in table or "truncated" in table):
        episodes = Column.of(offsets_of((terminated | truncated)[:-1].astype(np.int64)))
    else:
        episodes = table.labels("episode")
    order: Ints | slice = slice(None)  # most files are in order, and then nothing is copied
    if (episodes.codes[1:] < episodes.codes[:-1]).any():
        order = np.argsort(episodes.codes, kind="stable")
    numbers = np.arange(len(episodes.labels) + 1, dtype=episodes.codes.dtype)
    offsets = episodes.codes[order].searchsorted(numbers)
    if "step" in table:
        order, steps = _in_step_order(table, episodes, order)
    else:
        steps = places_within(offsets)
    ones = np.broadcast_to(1.0, len(table))
    fields = {
        "episodes": episodes.labels,
        "offsets": offsets,
        "states": states.take(order),
        "actions": actions.take(order),
        "steps": steps,
        "weights": table.numbers("weight", least=0)[order] if "weight" in table else ones,
        "origin": table.origin.take(order),
        "cluster": cluster,
        "clusters": table.labels(cluster).take(order) if cluster else None,
        "edges": table.optional_labels("edge").take(order) if "edge" in table else None,
    }
    flagged = [_flagged(fields, flags[order]) for flags in (terminated, truncated)]
    endings = np.select(flagged, [Ending.TERMINATED, Ending.TRUNCATED], Ending.UNFLAGGED)
    return fields | {"endings": endings}


def _in_step_order(
    table: Table, episodes: Column, order: Ints | slice
) -> tuple[Ints | slice, Ints]:
    steps = table.integers("step")
    same_episode = np.diff(episodes.codes[order]) == 0
    if (same_episode & (steps[order][1:] < steps[order][:-1])).any():
        order = np.lexsort((steps, episodes.codes))
    if (place := first(same_episode & (steps[order][1:] == steps[order][:-1]))) is not None:
        row = np.arange(len(table))[order][place + 1]
        raise table.origin.error(row, f"episode {episodes[row]!r} has step {steps[row]} twice")
    return order, steps[order]


def _flagged(fields: dict[str, Any], flags: Bools) -> Bools:
    """The episodes that have a flag: on their last row, on their last action, or on every row."""
    rows, last = np.flatnonzero(flags), fields["offsets"][1:] - 1
    episodes = last.searchsorted(rows)
    count = np.bincount(episodes, minlength=len(last))
    last_action = last - ~fields["actions"].take(last).filled
    early = (rows < last_action[episodes]) & (count < np.diff(fields["offsets"]))[episodes]
    if (place := first(early)) is not None:
        episode = fields["episodes"][episodes[place]]
        raise fields["origin"].error(
            rows[place], f"episode {episode!r} is flagged as ending here, but it goes on"
        )
    return count > 0
