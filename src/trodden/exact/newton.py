"""The one driver: Newton's method, damped in proportion to the gradient, with a line search."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Protocol

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import DivergenceError
from trodden._core.progress import task
from trodden.exact.objective import Point

_FIRST_RADIUS = 100.0
LARGEST_WEIGHT = 1e7  # in standard units: past this the objective is taken to be unbounded
_MOST_PRODUCTS = 500
_NEAR = 1e-3  # what the last step promised, per decision


class Stop(Enum):
    CONVERGED = "converged"
    OUT_OF_STEPS = "ran out of iterations; raise max_iterations, or use a larger ridge"
    STALLED = "no step lowers the loss, though its gradient is not 0; use a larger ridge"
    DIVERGING = (
        "the best weights lie where the values diverge; add a constant feature, or use a "
        "discount below 1"
    )
    UNBOUNDED = "no finite weights are best; use a ridge, or leave it at auto"


@dataclass(frozen=True, eq=False)
class Solution:
    point: Point
    stop: Stop
    history: list[tuple[float, float]] = field(default_factory=list)  # loss, gradient's length


class Driver(Protocol):
    def __call__(self, point: Point, *, precision: float = 0.0) -> Solution: ...


def minimise(point: Point, *, iterations: int, precision: float = 0.0) -> Solution:
    """Stops once a step promises less than `precision`, or than the loss's rounding."""
    radius, promise, history = _FIRST_RADIUS, np.inf, []
    with task("Fitting") as advance:
        for _ in range(iterations):
            slope = float(np.linalg.norm(point.gradient))
            history.append((point.loss, slope))
            advance(f"loss {point.loss:,.4f}")
            if slope == 0:
                return Solution(point, Stop.CONVERGED, history)
            # Far from the optimum the Fisher information, which is never indefinite, is the
            # better guide. Near it the Hessian converges faster.
            near = promise < _NEAR * point.evidence.visits.sum()
            solve = (_dense_solver if point.problem.is_dense else _iterative_solver)(point, near)
            # This damping keeps a step within the radius, and fades as the gradient does.
            step = solve(slope / radius)
            promise = -float(point.gradient @ step)
            if promise <= max(point.rounding, precision):
                return _finish(point, step if radius >= 1 else solve(slope), precision, history)
            trial, share, diverged = _line_search(point, step, promise)
            if trial is point:
                settled = -point.gradient @ solve(slope) <= 1e4 * point.rounding
                stuck = Stop.DIVERGING if diverged else Stop.STALLED
                return Solution(point, Stop.CONVERGED if settled else stuck, history)
            gain = (point.loss - trial.loss) / promise  # a half, if the loss is quadratic
            if share < 1:
                radius = min(radius, float(np.linalg.norm(step))) * share * 2
            else:
                radius = min(radius * (10 if gain > 0.4 else 2 if gain > 0.2 else 0.5), 1e9)
            point = trial
            if np.abs(point.weights).max() > LARGEST_WEIGHT:
                return Solution(point, Stop.UNBOUNDED, history)
    return Solution(point, Stop.OUT_OF_STEPS, history)


def _finish(
    point: Point, step: Floats, precision: float, history: list[tuple[float, float]]
) -> Solution:
    """The loss can no longer judge a step, but the gradient is still good for a last one."""
    if -point.gradient @ step > 1e4 * max(point.rounding, precision):
        return Solution(point, Stop.STALLED, history)  # it was only the damping that made it small
    return Solution(point, Stop.CONVERGED, history)


def _line_search(point: Point, step: Floats, promise: float) -> tuple[Point, float, bool]:
    """A better point (or the same), the share of the step taken, and whether values diverged."""
    share, diverged = 1.0, False
    while share * promise > point.rounding:
        try:
            trial = point.moved(share * step)
        except DivergenceError:
            share, diverged = share / 3, True
            continue
        rise = trial.loss - point.loss
        if rise <= -1e-4 * share * promise:
            return trial, share, diverged
        share *= float(np.clip(share * promise / (2 * (rise + share * promise)), 0.1, 0.5))
    return point, share, diverged


def _dense_solver(point: Point, near: bool) -> Callable[[float], Floats]:
    """The step for any damping, by the Hessian if `near` and it is positive."""
    curvatures, axes = np.linalg.eigh(point.hessian if near else point.information)
    floor = 1e-14 * max(np.abs(curvatures).max(), point.evidence.visits.sum())
    if near and curvatures[0] < -100 * floor:
        return _dense_solver(point, near=False)
    slopes = axes.T @ point.gradient
    return lambda damping: axes @ (-slopes / (np.maximum(curvatures, floor) + damping))


def _iterative_solver(point: Point, near: bool) -> Callable[[float], Floats]:
    sensitivity, visits = point.sensitivity, point.evidence.visits
    diagonal = sensitivity.diagonal(visits, sensitivity.choice_curvature) + point.ridge.strength
    floor = 1e-12 * max(diagonal.max(), point.evidence.unit)

    def solve(damping: float) -> Floats:
        for masses in (point.occupancy, visits) if near else (visits,):
            times = point.operator(masses, damping + floor).matvec
            step, positive = _conjugate_gradients(
                times, -point.gradient, diagonal + damping + floor
            )
            if positive:
                break
        return step

    return solve


def _conjugate_gradients(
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
