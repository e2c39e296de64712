"""Estimating the discount, by Newton's method on the loss at the best weights for each discount."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import DivergenceError
from trodden._core.progress import task
from trodden.exact.newton import Driver
from trodden.exact.objective import Point, Ridge
from trodden.exact.parameters import Parameters

LEAST_DISCOUNT = 0.001  # at 0 the rewards of states would have no effect at all
_LONGEST_STEP, _MOST_STEPS = 0.25, 30
_PRECISION = 1e-4  # in standard errors


def is_determined(point: Point) -> bool:
    """Whether the data alone give the discount a standard error below 1, its whole range."""
    curvature = _profile(Parameters(point, with_discount=True).information)[0]
    return curvature > point.evidence.dispersion


def _profile(matrix: Floats) -> tuple[float, Floats]:
    """The curvature in the discount when the weights follow it, and how they do."""
    follow = -np.linalg.pinv(matrix[:-1, :-1], rtol=1e-12, hermitian=True) @ matrix[:-1, -1]
    return float(matrix[-1, -1] + matrix[-1, :-1] @ follow), follow


def best_discount(start: Point, drive: Driver) -> Point:
    """The start's penalties at the best discount, and at the weights that are best there without.

    Penalties take no part, since they would favour whichever discount makes the weights small.
    """
    point = drive(replace(start, ridge=Ridge(), roughness=None)).point
    low, high = -np.inf, np.inf  # the signs of the slope keep a bracket round the best
    with task("Estimating the discount") as advance:
        for _ in range(_MOST_STEPS):
            discount, at = point.problem.discount, Parameters(point, with_discount=True)
            advance(f"trying {discount:.4f}")
            curvature, follow = _profile(at.hessian)
            if curvature <= 0:
                curvature, follow = _profile(at.information)
            slope = at.by_discount(lambda near: near.data_loss)
            low, high = (low, discount) if slope > 0 else (discount, high)
            curvature = max(curvature, abs(slope) / _LONGEST_STEP, 1e-300)
            aim = np.clip(
                discount - slope / curvature, LEAST_DISCOUNT, point.problem.largest_discount
            )
            if aim != discount and not low < aim < high:
                aim = (low + high) / 2
            if (aim - discount) ** 2 * curvature <= _PRECISION**2 * point.evidence.dispersion:
                break
            trial = _refitted(point, float(aim), follow, drive)
            if trial is None:
                low, high = (aim, high) if aim < discount else (low, aim)
            else:
                point = trial
    return replace(point, ridge=start.ridge, roughness=start.roughness)


def _refitted(point: Point, discount: float, follow: Floats, drive: Driver) -> Point | None:
    problem, starts = point.problem.discounted(discount), []
    for step in (follow * (discount - point.problem.discount), 0.0):
        with suppress(DivergenceError):
            starts.append(point.within(problem, step))
    solution = drive(min(starts, key=lambda start: start.loss)) if starts else None
    return solution.point if solution and solution.converged else None
