"""A column of dates or times of day, in any usual format, as seconds."""

import numpy as np

from trodden._core.arrays import Floats
from trodden.data.sql_table import computed
from trodden.data.table import Table


def _parsed(*formats: str) -> str:
    return f"try_strptime(regexp_replace({{0}}, '[-. ]+', '/', 'g'), {list(formats)})"


def _with_times(day: str) -> list[str]:
    times = ("", "/%H:%M", "/%H:%M:%S", "/%I:%M/%p", "/%I:%M:%S/%p")
    return [f"{day}/{year}{time}" for year in ("%y", "%Y") for time in times]


# In SQL, where {0} is a cell's text.
_ISO = "CASE WHEN regexp_matches({0}, '^[0-9]{{4}}') THEN try_cast({0} AS TIMESTAMP) END"
_OTHERS = (
    _parsed(*_with_times("%d/%m")),
    _parsed(*_with_times("%m/%d")),
    _parsed("%Y/%m", "%Ym%m", "%m/%Y", "%b/%Y", "%B/%Y", "%d%b%Y", *_with_times("%d/%b")),
    "try(make_date(left({0}, 4)::INT, 3 * regexp_extract({0}, '^.{{4}}.?[Qq](.)$', 1)::INT, 1))",
)


def mostly_known(values: Floats) -> bool:
    return bool(np.isfinite(values).mean() > 0.5)


def read_dates(table: Table, name: str) -> list[Floats]:
    """By each format that reads the most cells: 01/02/2024 fits two, and other text none."""
    if mostly_known(seconds := computed(table, name, f"epoch({_ISO})")):
        return [seconds]
    found = [computed(table, name, f"epoch({date})") for date in _OTHERS]
    most = max(np.isfinite(seconds).sum() for seconds in found)
    return [each for each in found if np.isfinite(each).sum() == most and mostly_known(each)]


def packed_dates(numbers: Floats) -> Floats | None:
    """From numbers such as 20240131 or 202401, if that is what they all are."""
    digits = numbers * 100 + 1 if numbers.max() < 1e6 else numbers
    if not (digits.min() > 1900e4 and digits.max() < 2100e4):
        return None
    years, months, days = (
        part.astype(int) for part in (digits // 1e4, digits // 100 % 100, digits % 100)
    )
    if (numbers % 1).any() or not (
        (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
    ).all():
        return None
    firsts = ((years - 1970) * 12 + months - 1).astype("M8[M]")
    return (firsts + (days - 1).astype("m8[D]")).astype("M8[s]").astype(float)


def read_times_of_day(table: Table, name: str) -> Floats:
    return computed(table, name, "epoch(try_cast({0} AS TIME))")
