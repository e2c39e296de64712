"""From a table with a row for each step, or from bare lists, to episodes in time order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, Ints, first, places_within
from trodden._core.errors import InputError
from trodden.data.clocks import check_clocks
from trodden.data.flags import FLAG_NAMES, Flags
from trodden.data.labels import MISSING, Column, Labels, as_label
from trodden.data.readers import is_table, read_table
from trodden.data.renaming import is_declined
from trodden.data.spelling import check_none_unknown, check_spellings
from trodden.data.table import Table
from trodden.data.vectors import read_cells

_OTHERS = ("episode", "action or action_*", "step", "count", "weight", "edge", *FLAG_NAMES)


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
    return _in_episodes(table, cluster, discrete, trips)


def _cells(table: Table, discrete: bool, trips: bool) -> dict[str, Any]:
    cells: tuple[Any, Any]
    if trips and "state" not in table and "edge" in table:
        cells = Column.empty(len(table)), Column.empty(len(table))
        table.labels("edge")  # none may be empty
    elif discrete and (trips or "state" in table):
        cells = table.labels("state"), table.optional_labels("action")
    else:
        cells = read_cells(table)
    return dict(zip(("states", "actions"), cells, strict=True))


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


def _in_episodes(table: Table, cluster: str | None, discrete: bool, trips: bool) -> dict[str, Any]:
    """Each array is put in order in turn, so that few are held twice."""
    flags = Flags.of(table)
    labels, offsets, order, steps = _ordered(table, flags)
    timed = steps is not None or is_declined("step")
    periods = None if timed else check_clocks(table, offsets, order, trips)
    fields = _cells(table, discrete, trips)
    for name in fields:
        fields[name] = fields[name].take(order)
    fields["actions"] = _without_final_na(fields["actions"], offsets)
    ones = np.broadcast_to(1.0, len(table))
    weights = table.numbers("weight", least=0)[order] if "weight" in table else ones
    counts = _counts(table)[order] if "count" in table else None
    fields |= {
        "episodes": labels,
        "offsets": offsets,
        "weights": weights if counts is None else weights * counts,
        "counts": counts,
        "origin": table.origin.take(order),
        "cluster": cluster,
        "clusters": _ids(table, cluster).take(order) if cluster else None,
        "edges": table.optional_labels("edge").take(order) if "edge" in table else None,
    }
    endings = flags.endings(labels, offsets, order, fields["actions"].take(offsets[1:] - 1).filled)
    del order
    steps = places_within(offsets) if steps is None else steps.astype(np.int64, copy=False)
    return fields | {"endings": endings, "steps": steps, "periods": periods}


def _ids(table: Table, name: str) -> Column:
    column = table.labels(name)
    check_spellings(table.spelling(name), table.origin, column)
    check_none_unknown(table.spelling(name), table.origin, column)
    return column


def _counts(table: Table) -> Floats:
    counts = table.numbers("count", least=0)
    if (row := first(counts != np.round(counts))) is not None:
        raise table.origin.error(
            row,
            f"{table.spelling('count')} is {counts[row]:g}, not a whole number of repeats; "
            "name the column weight if it holds sampling weights, or else add --columns count=none",
        )
    return counts


def _ordered(table: Table, flags: Flags) -> tuple[Labels, Ints, Ints | slice, Ints | None]:
    """The episodes, their offsets, the order of the rows, and any steps in that order."""
    unnamed = "episode" not in table and flags.columns
    episodes = flags.episodes() if unnamed else _ids(table, "episode")
    steps = table.integers("step") if "step" in table else None
    order: Ints | slice = slice(None)  # most files are in order, and then nothing is copied
    labels, codes = episodes.labels, episodes.codes
    del episodes
    if (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes, kind="stable").astype(np.uint32)
        codes = codes[order]
    offsets = codes.searchsorted(np.arange(len(labels) + 1, dtype=codes.dtype))
    if steps is None:
        return labels, offsets, order, None
    steps, same_episode = steps[order], codes[1:] == codes[:-1]
    if (same_episode & (steps[1:] < steps[:-1])).any():
        within = np.lexsort((steps, codes)).astype(np.uint32)
        order, steps = within if isinstance(order, slice) else order[within], steps[within]
    if (place := first(same_episode & (steps[1:] == steps[:-1]))) is not None:
        cause = f"episode {labels[codes[place]]!r} has step {steps[place]} twice"
        raise table.origin.take(order).error(place + 1, cause)
    return labels, offsets, order, steps


def _without_final_na(actions: Any, offsets: Ints) -> Any:
    """R writes NA for the action after an episode's end. Anywhere else NA is a label."""
    if not isinstance(actions, Column) or (code := actions.labels.code("NA")) == MISSING:
        return actions
    rows, last = np.flatnonzero(actions.codes == code), (offsets[1:] - 1)[np.diff(offsets) > 1]
    if len(rows) < 2 or not np.isin(rows, last).all():
        return actions
    labels = [None if label == "NA" else label for label in actions.labels]
    return Column.of_distinct([*labels, None], actions.codes)
