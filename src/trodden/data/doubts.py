"""Columns of numbers that may not be the features that they seem: row numbers, ids and markers."""

import re

import numpy as np

from trodden._core.arrays import Bools, Floats, first
from trodden.data.headers import words
from trodden.data.table import Table

PICK = "mend it, or pick the features with --use"
_MISSING_CODES = (999, 999.9, 999.99, 9999, 9999.9, 99999, 999999)
_MARKERS = (-1, -9, -99, *(-code for code in _MISSING_CODES))
_LARGEST, _FEW_REWARDS = 1e30, 10
_AMOUNT = re.compile(
    r"(.*_)?(cost|price|fare|toll|time|duration|length|distance|dist|speed|capacity|impedance)(_[a-z]{1,3})?"
)
_INDEX = re.compile(r"index|idx|level_[0-9]|(.*_)?id|row_?(id|num|number|no|nr|names?)")
_ROW = re.compile(r"row|no|nr|num|number|n|obs|line|record|")  # the last is for "#"


def missing_codes(rows: Floats) -> Bools:
    """Numbers such as -999 that lie far beyond all the others in their column, and huge ones."""
    sizes = np.abs(rows, dtype=float)
    coded, wrong = np.isin(sizes, _MISSING_CODES), sizes > _LARGEST
    for entry in np.flatnonzero(coded.any(axis=0) & ~coded.all(axis=0)).tolist():
        others = rows[~coded[:, entry], entry]
        if np.ptp(others) > 0:
            wrong[:, entry] |= sizes[:, entry] > 50 * np.abs(others).max()
    return wrong


def _marker_row(values: Floats) -> int | None:
    """Where a code such as -1 is, if no other number is negative and it is no point on a scale."""
    if values.min() not in _MARKERS or values.max() <= 0:
        return None
    levels = np.unique(values)
    on_scale = len(levels) > 2 and np.ptp(np.diff(levels)) == 0 and 0 in levels
    return None if levels[1] < 0 or on_scale else int(values.argmin())


def check_no_marker(table: Table, name: str, values: Floats, *, rewards: bool = False) -> None:
    """For amounts that cannot be negative, as where pgRouting closes a direction by cost -1."""
    if rewards and (np.abs(values) == 1).all() and abs(values.mean()) < 0.5:
        return  # effect coding, as in a choice experiment
    if (row := _marker_row(values)) is not None and _AMOUNT.fullmatch(words(name)):
        raise table.origin.error(
            row,
            f"{table.spelling(name)} is {values[row]:g} and never otherwise negative, which looks "
            "like a marker for what is closed or unknown; delete such rows or give their values. "
            "If it is a real value, rename the column",
        )


def doubt_about(table: Table, name: str, values: Floats, *, rewards: bool = False) -> str | None:
    """Why a column is a feature only if the user says so. Among a few `rewards`, -1 is usual."""
    spelling = table.spelling(name)
    if _may_number_rows(table, name, values):
        return f"{table.origin.name}: {spelling} may be a row number or an id, and no feature"
    row = _marker_row(values)
    least = _FEW_REWARDS if rewards and values.min() == -1 else 2
    if row is None or not values.all() or len(np.unique(values)) <= least:
        row = first(missing_codes(values[:, None]).ravel() & (np.abs(values) < _LARGEST))
    if row is None:
        return None
    cause = f"{spelling} is {values[row]:g}, which looks like a code for a missing value"
    return str(table.origin.error(row, cause))


def _may_number_rows(table: Table, name: str, values: Floats) -> bool:
    index, row = (pattern.fullmatch(words(name)) for pattern in (_INDEX, _ROW))
    # As R's X does, or any program's row names.
    leads = name == table.first_name and not _AMOUNT.fullmatch(words(name))
    if not (index or row or leads) or (values % 1).any() or values.min() < 0:
        return False
    if index:  # but has_id and level_1 may be indicators
        return bool(values.max() > 1) or "_" not in words(name)
    if row:
        return len(np.unique(values)) == len(values) > 1
    return bool(len(values) > 2 and (np.diff(values) > 0).all() and values[0] <= 1)
