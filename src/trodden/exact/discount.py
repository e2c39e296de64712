"""Estimating the discount from its profile: the loss at the best weights for each discount.

Penalties take no part, since they would favour whichever discount makes the weights small.
"""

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
_LONGEST_STEP, _LARGEST_FALL, _MOST_STEPS = 0.25, 5, 30  # the second is a factor
_PRECISION = 1e-4  # in standard errors


def profiled(matrix: Floats) -> tuple[float, Floats]:
    """From a joint curvature: the discount's when the weights follow it, and how they do."""
    follow = -np.linalg.pinv(matrix[:-1, :-1], rtol=1e-12, hermitian=True) @ matrix[:-1, -1]
    return float(matrix[-1, -1] + matrix[-1, :-1] @ follow), follow


class Profile:
    """The discounts tried so far, with the best weights for each."""

    def __init__(self, start: Point, drive: Driver) -> None:
        self._drive, self._dispersion = drive, start.evidence.dispersion
        self._largest = start.problem.largest_discount
        self.best = drive(replace(start, ridge=Ridge(), roughness=None)).point
        self._tried = {start.problem.discount: (self.best.weights, self.best.loss)}

    @property
    def discounts(self) -> list[float]:
        return sorted(self._tried)

    @property
    def rises(self) -> Floats:
        """Of the loss above its least, at each of the discounts."""
        losses = np.array([self._tried[discount][1] for discount in self.discounts])
        return losses - losses.min()

    def point(self, discount: float) -> Point:
        """At one that was tried. Only the best is kept whole, as each holds a factorisation."""
        step = self._tried[discount][0] - self.best.weights
        return self.best.within(self.best.problem.discounted(discount), step)

    def minimise(self) -> None:
        """By Newton's method from the best so far. The signs of the slope keep a bracket."""
        point, low, high, last = self.best, -np.inf, np.inf, None
        for _ in range(_MOST_STEPS):
            discount, at = point.problem.discount, Parameters(point, with_discount=True)
            slope, (curvature, follow) = at.by_discount(lambda p: p.loss), profiled(at.information)
            if (
                last
                and last[0] != discount
                and (secant := (slope - last[1]) / (discount - last[0])) > 0
            ):
                curvature = secant
            last, curvature = (discount, slope), max(curvature, 1e-300)
            low, high = (low, discount) if slope > 0 else (discount, high)
            aim = self._stepped(discount, -slope / max(curvature, abs(slope)))
            if aim != discount and not low < aim < high:
                aim = (low + high) / 2
            if abs((aim - discount) * slope) <= _PRECISION**2 * self._dispersion:
                return
            if trial := self._refitted(point, aim, follow):
                point = trial
            else:
                low, high = (aim, high) if aim < discount else (low, aim)

    def explore(self, rise: float) -> None:
        """Outwards on both sides, until the loss has risen by so much or the range ends."""
        curvature, follow = profiled(Parameters(self.best, with_discount=True).information)
        # Each step aims at half of the way, measured by the root of the rise.
        first = np.sqrt(rise / 2 / max(curvature, rise / 2))
        with task("Profiling the discount") as advance:
            for side in (-1, 1):
                point, step, slopes, reached = self.best, first, follow, 0.0
                for _ in range(_MOST_STEPS):
                    discount = point.problem.discount
                    if reached >= 1 or (aim := self._stepped(discount, side * step)) == discount:
                        break
                    advance(f"trying {aim:.4f}")
                    trial = self._refitted(point, aim, slopes)
                    gone = np.sqrt(max(trial.loss - self.best.loss, 0) / rise) if trial else np.inf
                    if not trial or gone - reached > 1:
                        step = abs(aim - discount) / 3
                        continue
                    step *= 2 if gone - reached < 0.25 else 1
                    slopes = (trial.weights - point.weights) / (aim - discount)
                    point, reached = trial, gone

    def _stepped(self, discount: float, step: float) -> float:
        least = max(discount - _LONGEST_STEP, discount / _LARGEST_FALL, LEAST_DISCOUNT)
        return float(np.clip(discount + step, least, min(discount + _LONGEST_STEP, self._largest)))

    def _refitted(self, point: Point, discount: float, slopes: Floats) -> Point | None:
        problem, starts = point.problem.discounted(discount), []
        for step in (slopes * (discount - point.problem.discount), 0.0):
            with suppress(DivergenceError):
                starts.append(point.within(problem, step))
        solution = self._drive(min(starts, key=lambda start: start.loss)) if starts else None
        if not (solution and solution.converged):
            return None
        found = solution.point
        self._tried[discount] = found.weights, found.loss
        if found.loss < self.best.loss:
            self.best = found
        return found


def search_discount(start: Point, drive: Driver) -> Profile:
    """A profile that has its minimum, and goes on for a standard error to either side of that."""
    profile, dispersion = Profile(start, drive), start.evidence.dispersion
    with task("Estimating the discount"):
        profile.minimise()
        found = profile.best
        profile.explore(dispersion / 2)
        if profile.best.loss < found.loss - _PRECISION * dispersion:  # the first was a local one
            profile.minimise()
    return profile
