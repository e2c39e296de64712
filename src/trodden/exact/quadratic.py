"""The Newton step for any damping: from a matrix for few weights, from products for many."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from trodden._core.arrays import Floats
from trodden.exact.objective import Point

Secant: TypeAlias = tuple[Floats, Floats]  # the last step, and the change it made in the gradient

_MOST_PRODUCTS = 500
_WALL = 10


def step_solver(point: Point, exact: bool, secant: Secant | None) -> Callable[[float], Floats]:
    """By the Hessian if `exact` and it is positive, and otherwise by the Fisher information."""
    return (
        _by_matrix(point, exact, secant) if point.problem.is_dense else _by_products(point, exact)
    )


def _by_matrix(point: Point, exact: bool, secant: Secant | None) -> Callable[[float], Floats]:
    matrix = point.hessian if exact else point.information
    if secant is not None:
        step, change = secant
        # Far more curvature on the way than here: the last step came off a valley's wall. Keep
        # the wall in the model, or the next step would run straight back into it.
        if step @ change > _WALL * abs(step @ matrix @ step):
            matrix = matrix + np.outer(change, change) / (step @ change)
    curvatures, axes = np.linalg.eigh(matrix)
    floor = 1e-14 * max(np.abs(curvatures).max(), point.evidence.visits.sum())
    if exact and curvatures[0] < -100 * floor:
        return _by_matrix(point, False, secant)
    slopes = axes.T @ point.gradient
    slopes[(curvatures < 100 * floor) & (np.abs(slopes) < point.rounding)] = 0  # only noise
    return lambda damping: axes @ (-slopes / (np.maximum(curvatures, floor) + damping))


def _by_products(point: Point, exact: bool) -> Callable[[float], Floats]:
    sensitivity, visits = point.sensitivity, point.evidence.visits
    diagonal = sensitivity.diagonal(visits, sensitivity.choice_curvature) + point.ridge.strength
    if point.roughness is not None:
        diagonal += point.roughness.diagonal()

    def solve(damping: float) -> Floats:
        damping += 1e-12 * max(diagonal.max(), point.evidence.unit)
        for masses in (point.occupancy, visits) if exact else (visits,):
            times = point.operator(masses, damping).matvec
            step, positive = conjugate_gradients(times, -point.gradient, diagonal + damping)
            if positive:
                break
        return step

    return solve


def conjugate_gradients(
    times: Callable[[Floats], Floats], b: Floats, diagonal: Floats
) -> tuple[Floats, bool]:
    """Truncated where the quadratic stops falling; also says if all curvature met was positive."""
    x, residual = np.zeros_like(b), b.copy()
    direction = residual / diagonal
    size, fall = residual @ direction, 0.0
    for count in range(1, _MOST_PRODUCTS + 1):
        image = times(direction)
        if (curvature := direction @ image) <= 0:
            return x, False
        length = size / curvature
        x += length * direction
        residual -= length * image
        fall += float(length * size)
        previous, size = size, residual @ (residual / diagonal)
        if count * length * previous <= 0.05 * fall or size <= 1e-24 * previous:
            break
        direction = residual / diagonal + size / previous * direction
    return x, True
