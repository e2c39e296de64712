"""One-sided limits for weights that have no finite best value."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import DivergenceError
from trodden.exact.diagnostics import LIMIT_LEVEL
from trodden.exact.estimation import Estimate
from trodden.exact.identification import involved
from trodden.exact.newton import Driver
from trodden.exact.objective import Point, Ridge

_RISE = -np.log(1 - LIMIT_LEVEL)
_FAINT, _PINNED = 1e-4, 1e6  # of the prior's strength, and of the number of decisions
_MOST_STEPS = 8


def _profile_limits(point: Point, place: int, side: int, drive: Driver) -> tuple[float, float]:
    """For a weight that the data push without end towards one `side`, +1 or -1.

    On the other side it ends where the data, with the other weights at their best, are 5% as likely
    as they can be. For an action that is never taken, that is the exact rule of three.
    """
    from scipy.optimize import brentq

    ridge, evidence, size = point.ridge, point.evidence, point.problem.size
    own, centre = np.eye(size)[place], np.broadcast_to(ridge.centre, size)
    others = np.sqrt(_FAINT * ridge.strength) * (
        np.eye(size) if ridge.basis is None else ridge.basis
    )
    precision = 1e-2 * evidence.dispersion
    best = drive(replace(point, ridge=Ridge(1.0, others, centre)), precision=precision).point
    basis = np.column_stack(
        [others * (1 - own)[:, None], own * np.sqrt(_PINNED * evidence.visits.sum())]
    )
    near = point

    @cache
    def excess(value: float) -> float:
        nonlocal near
        pinned = Ridge(1.0, basis, np.where(own, value, centre))
        with suppress(DivergenceError):
            start = replace(near, ridge=pinned).moved(own * (value - near.weights[place]))
            near = drive(start, precision=precision).point
            rise = (near.data_loss - best.data_loss) / evidence.dispersion
            return float(np.log(max(rise, 1e-9) / _RISE))
        return 30.0

    limit, value = -side * np.inf, float(point.weights[place])
    step = side * (1 if excess(value) > 0 else -1) * max(abs(value - centre[place]) / 4, 0.1)
    for _ in range(_MOST_STEPS):
        if excess(value) * excess(value + step) <= 0:
            limit = brentq(excess, value, value + step, xtol=1e-2 * abs(step))
            break
        value, step = value + step, 2 * step
    return (limit, np.inf) if side > 0 else (-np.inf, limit)


def unbounded_limits(found: Estimate, places: list[int], drive: Driver | None) -> Floats:
    """Places x (low, high). There are none without a driver, nor for an unlearnable weight."""
    point, limits = found.solution.point, np.tile([-np.inf, np.inf], (len(places), 1))
    if drive and found.unbounded is not None:
        drift = found.unbounded @ (found.unbounded.T @ (point.weights - point.ridge.centre))
        for row, place in enumerate(places):
            if not involved(found.identification.unlearnable)[place]:
                limits[row] = _profile_limits(point, place, 1 if drift[place] > 0 else -1, drive)
    return limits
