"""Numbers that are valid, but that would quietly ruin a fit."""

import numpy as np

from trodden._core.arrays import Bools, Floats, first
from trodden._core.errors import InputError
from trodden.envs.pairs import Pairs
from trodden.envs.spaces import Space

_MISSING_CODES = (999, 999.9, 999.99, 9999, 9999.9, 99999, 999999)
_LARGEST, _ENOUGH = 1e30, 20


def outside_bounds(rows: Floats, space: Space) -> Bools:
    slack = 1e-6 * np.abs(rows)  # bounds are often in single precision
    return (rows + slack < space.low) | (rows - slack > space.high)


def missing_codes(rows: Floats) -> Bools:
    """Numbers such as -999 that lie far beyond all the others in their column, and huge ones."""
    sizes = np.abs(rows, dtype=float)
    coded, wrong = np.isin(sizes, _MISSING_CODES), sizes > _LARGEST
    for entry in np.flatnonzero(coded.any(axis=0) & ~coded.all(axis=0)).tolist():
        others = rows[~coded[:, entry], entry]
        if np.ptp(others) > 0:
            wrong[:, entry] |= sizes[:, entry] > 50 * np.abs(others).max()
    return wrong


def check_plausible(pairs: Pairs, seen: Space, done: Space) -> None:
    origin = pairs.demos.origin
    for space, rows in ((seen, pairs.observations), (done, pairs.actions)):
        wrong = missing_codes(rows) & ~space.discrete
        if (place := first(wrong.ravel())) is not None:
            row, entry = divmod(place, space.size)
            raise origin.error(
                pairs.rows[row],
                f"{space.role} {space.names[entry]} is {rows[row, entry]:g}, which looks like a "
                "code for a missing value; mend it, or give the row weight 0",
            )
    if len(pairs) >= _ENOUGH and outside_bounds(pairs.actions, done).all():
        raise InputError(
            f"{origin.name}: every action is outside the environment's bounds ({done.low.min():g} "
            f"to {done.high.max():g}); are they in other units?"
        )
