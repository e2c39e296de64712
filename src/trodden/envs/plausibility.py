"""Numbers that are valid, but that would quietly ruin a fit."""

import numpy as np

from trodden._core.arrays import Bools, Floats, first
from trodden._core.errors import InputError
from trodden.data.doubts import missing_codes
from trodden.envs.pairs import Pairs
from trodden.envs.spaces import Space

_ENOUGH = 20


def outside_bounds(rows: Floats, space: Space) -> Bools:
    slack = 1e-6 * np.abs(rows)  # bounds are often in single precision
    return (rows + slack < space.low) | (rows - slack > space.high)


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
