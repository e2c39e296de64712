"""Columns that tell the time under another name than `step`, and must agree with the rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, ReadOnlyArrays, first, places_within
from trodden._core.errors import InputError
from trodden.data.dates import mostly_known, packed_dates, read_dates, read_times_of_day
from trodden.data.headers import words
from trodden.data.table import Origin, Table

_DATES = ("date", "datetime", "timestamp")
_CALENDAR = ("year", "yr", "quarter", "month", "week", "day")
_PER_YEAR = {"month": 12, "quarter": 4}
_COUNTERS = (*_CALENDAR, "period", "wave", "round", "trial", "frame", "tick", "seq", "sequence",
             "step", "steps", "timestep")  # fmt: skip
_READINGS = ("t", "time", *_DATES)  # of a clock, so they may be uneven
_ENDING = re.compile(r"_(id|idx|index|no|nr|num|number|s|sec|secs|seconds|ms|us|ns|min|utc)$")
# As in miles_per_year, hour_of_day or remaining_steps, which end like a clock and are none.
_NO_CLOCK = re.compile(r"(^|_)(per|of|to|until|since|remaining|total|max|num|n)_")
_UNIX_TIMES, _DAY = 1e9, 86_400
_JITTER = 0.2  # of a tick; a month has 28 to 31 days


@dataclass(frozen=True, eq=False)
class Periods(ReadOnlyArrays):
    """A column that numbers each episode's rows in order. Where it starts matters to a horizon."""

    name: str
    values: Ints

    def take(self, rows: Ints | Bools | slice) -> "Periods":
        return Periods(self.name, self.values[rows])

    def check(self, steps: Ints, whole: Bools, origin: Origin) -> None:
        """The `whole` rows are of episodes that fill the horizon, and show its first period."""
        starts = self.values - steps
        shown = np.unique(starts[whole])
        start = shown[0] if len(shown) == 1 else int((starts == 1).all())  # people count from 1
        if (row := first(~whole & (starts != start))) is not None:
            raise origin.error(
                row,
                f"with no column step, this row would be step {steps[row]} of the horizon, but "
                f"{self.name} suggests another. Add a column step that counts the horizon's "
                "periods from 0, or name one as in --columns step=period. If every episode starts "
                "at step 0, add --columns step=none",
            )


@dataclass(frozen=True, eq=False)
class _Clock:
    """One way to read some columns, with their rows in the order of the episodes."""

    names: tuple[str, ...]  # two for a year and its month
    values: Floats  # NaN where there is none
    counts: bool = False  # periods, which are evenly spaced
    never_falls: bool = False  # else it may be a duration, or start again within an episode

    def fault(self, episodes: Ints, gaps: bool) -> tuple[int, int, str] | None:
        """The first two rows that do not follow each other by this clock, and how."""
        rows = np.flatnonzero(np.isfinite(self.values))
        if len(rows) < len(self.values) and not (self.never_falls or self.counts):
            return None
        values, episodes = self.values[rows], episodes[rows]
        within = episodes[1:] == episodes[:-1]
        before, after, rises = rows[:-1][within], rows[1:][within], np.diff(values)[within]
        falls = rises < 0
        spacings = np.diff(values[np.lexsort((values, episodes))])[within] if falls.any() else rises
        if not spacings.any() or not (self.never_falls or spacings.all()):
            return None
        ticks = spacings / spacings[spacings > 0].min()
        if (place := first(falls)) is not None:
            one_way = not 0.1 < falls.mean() < 0.9  # a duration falls about as often as it rises
            if self.never_falls or self.counts or one_way or _is_regular(ticks):
                return before[place], after[place], "goes back"
            return None
        place = first(ticks > (after - before) * (1 + _JITTER)) if gaps else None
        if place is not None and ((self.counts and ticks.all()) or _is_regular(ticks)):
            return before[place], after[place], "skips"
        return None

    def periods(self, episodes: Ints, steps: Ints) -> Periods | None:
        """None unless it numbers periods, and otherwise than the steps do."""
        rises = np.diff(self.values)[episodes[1:] == episodes[:-1]]
        numbers = (rises > 0).all() if self.counts else len(rises) and (rises == 1).all()
        whole = abs(self.values).max() < _UNIX_TIMES and not (self.values % 1).any()
        if numbers and whole and (self.values != steps).any():
            return Periods(" with ".join(self.names), self.values.astype(np.int32))
        return None


def _is_regular(ticks: Floats) -> bool:
    """Whether spacings, as multiples of the least, are about whole, and most often 1."""
    whole = np.rint(ticks)
    sizes, often = np.unique(whole, return_counts=True)
    commonest = sizes[often == often.max()].tolist()
    return commonest == [1] and bool((abs(ticks - whole) <= _JITTER * whole).all())


def check_clocks(table: Table, offsets: Ints, order: Ints | slice, trips: bool) -> Periods | None:
    """Refuse a table with no `step` whose rows are out of order, or missing, by another column."""
    periods = None
    for name, unit, plain in _named_as_time(table):
        episodes = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
        clocks = _clocks(table, name, unit, plain, order)
        # Between a trip's nodes, a clock moves on by as much as the road is long.
        faults = [clock.fault(episodes, gaps=clock.counts or not trips) for clock in clocks]
        if clocks and all(faults):
            *rows, how = max(filter(None, faults))
            raise _error(table, clocks[0].names, np.arange(len(table))[order][rows], how)
        if clocks and not (trips or periods):
            periods = clocks[0].periods(episodes, places_within(offsets))
    return periods


def _error(table: Table, names: tuple[str, ...], rows: Ints, how: str) -> InputError:
    columns, spelt = [*map(table.optional_labels, names)], [*map(table.spelling, names)]
    before, after = ("/".join(str(column[row]) for column in columns) for row in rows)
    numbered = len(names) == 1 and columns[0].labels.are_integers
    return table.origin.error(
        rows[1],
        f"{'/'.join(spelt)} {how} from {before} to {after} within an episode, but only a column "
        "step orders the rows and marks gaps. Add one that rises by 1 with each decision"
        + f", or --columns step={spelt[0]} if that does" * numbered
        + ". To take the rows as they come, add --columns step=none",
    )


def _named_as_time(table: Table) -> Iterator[tuple[str, str, bool]]:
    """Each such column, the word that says so, and whether that is all: not so in due_date."""
    stems = {name: words(name).replace("e_stamp", "estamp") for name in table.other_names}
    stems = {name: _ENDING.sub("", stem) for name, stem in stems.items()}
    present = [unit for unit in (*_DATES, *_CALENDAR) if unit in stems.values()]
    for name, stem in stems.items():
        unit = stem.rpartition("_")[2]
        is_part = stem in _CALENDAR and stem in present[1:]  # as a month is of a year or a date
        if unit in (*_COUNTERS, *_READINGS) and not (is_part or _NO_CLOCK.search(stem)):
            yield name, unit, unit == stem


def _clocks(table: Table, name: str, unit: str, plain: bool, order: Ints | slice) -> list[_Clock]:
    """The ways in which a column can be read as time."""
    values = table.optional_numbers(name)[order]
    values[np.isinf(values)] = np.nan
    if not mostly_known(values):
        if dates := read_dates(table, name):
            return [_Clock((name,), seconds[order], never_falls=plain) for seconds in dates]
        seconds = read_times_of_day(table, name)[order]
        known = plain and np.isfinite(seconds).all()
        return [_Clock((name,), np.unwrap(seconds, period=_DAY))] if known else []
    if (unpacked := packed_dates(values)) is not None:
        return [_Clock((name,), unpacked, never_falls=plain)]
    if np.nanmin(values) > _UNIX_TIMES:
        return [_Clock((name,), values, never_falls=plain)]
    if unit in ("year", "yr") and plain:
        for part in (part for part in _PER_YEAR if part in table):
            if mostly_known(parts := table.optional_numbers(part)[order]):
                return [_Clock((name, part), values * _PER_YEAR[part] + parts, True, True)]
        return [_Clock((name,), values, counts=True, never_falls=True)]
    if unit in _COUNTERS:
        readings = [values]
        if unit in _PER_YEAR and values.max() <= _PER_YEAR[unit]:  # January may follow December
            readings.append(np.unwrap(values, period=_PER_YEAR[unit]))
        return [_Clock((name,), each, counts=True) for each in readings]
    return [_Clock((name,), values, never_falls=unit in _DATES)] if plain else []  # not travel_time
