"""From evidence to weights: whether to penalise, which directions, and how much."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from trodden._core.errors import DivergenceError
from trodden.exact.evidence import Evidence
from trodden.exact.identification import Identification
from trodden.exact.newton import Driver, Solution, Stop
from trodden.exact.objective import Point, Ridge
from trodden.exact.problem import Problem
from trodden.exact.validation import cross_validate, towards_chance

DECISIONS_PER_WEIGHT = 50  # with fewer, the automatic ridge is never 0


@dataclass(frozen=True, eq=False)
class Estimate:
    solution: Solution
    identification: Identification
    reason: str = ""  # why the ridge is what it is
    unbounded: np.ndarray | None = None  # directions that had no best value without a penalty


def estimate(
    problem: Problem, evidence: Evidence, ridge: float | Literal["auto"], drive: Driver
) -> Estimate:
    start = Point.start(problem, evidence, Ridge())
    if ridge == "auto":
        return _automatic(start, drive)
    found = _solve(replace(start, ridge=Ridge(ridge)), drive)
    if ridge == 0 and found.identification.unbounded.size:
        found = replace(found, unbounded=found.identification.unbounded)
        # The sparsemax loss does reach its least value, though over a whole range of weights.
        if problem.planner.entropy.is_likelihood:
            found = replace(found, solution=replace(found.solution, stop=Stop.UNBOUNDED))
    return replace(found, reason="as set")


def _automatic(start: Point, drive: Driver) -> Estimate:
    decisions, size = start.evidence.decisions, start.problem.size
    unbounded = None
    if max(len(decisions), decisions.weights.sum()) < DECISIONS_PER_WEIGHT * size:
        cause = f"there are fewer than {DECISIONS_PER_WEIGHT} decisions per weight"
    elif not Identification(start).is_complete:
        cause = "there are too many weights to confirm a finite optimum"
    else:
        free = _solve(start, drive)
        cause = "no finite optimum was found"
        if free.solution.stop is Stop.DIVERGING:
            return replace(free, reason="automatic")
        if free.solution.stop is Stop.CONVERGED:
            unbounded = free.identification.unbounded
            if not unbounded.size:
                return replace(free, reason="automatic: the data determine a finite optimum")
            # Some directions look unlearnable only from so far out, so those are held back too.
            basis = np.hstack([unbounded, free.identification.unlearnable])
            if basis.shape[1] < size:
                found = _solve(
                    cross_validate(replace(start, ridge=Ridge(basis=basis)), drive), drive
                )
                if (
                    found.solution.stop is Stop.CONVERGED
                    and not found.identification.unbounded.size
                ):
                    reason = "by cross-validation, on the unbounded directions alone"
                    return replace(found, reason=reason, unbounded=unbounded)
    found = _solve(cross_validate(towards_chance(start, drive), drive), drive)
    return replace(found, reason=f"by cross-validation, because {cause}", unbounded=unbounded)


def _solve(start: Point, drive: Driver) -> Estimate:
    """The optimum with the shortest weights, which a ridge on all of them is anyway."""
    solution = drive(start)
    identification = Identification(solution.point)
    if start.ridge.strength and start.ridge.basis is None:
        return Estimate(solution, identification)
    # One projection is exact unless the unlearnable directions turn as the weights move.
    for _ in range(10):
        point, flat = solution.point, identification.unlearnable
        excess = flat @ (flat.T @ point.weights)
        if solution.stop is not Stop.CONVERGED or _negligible(excess, point.weights):
            break
        try:
            shorter = drive(point.moved(-excess))
        except DivergenceError:
            break
        worse = shorter.point.loss > point.loss + 1e3 * point.rounding
        longer = np.linalg.norm(shorter.point.weights) > np.linalg.norm(point.weights)
        if shorter.stop is not Stop.CONVERGED or worse or longer:
            break
        solution = replace(shorter, history=solution.history + shorter.history[1:])
        identification = Identification(solution.point)
    return Estimate(solution, identification)


def _negligible(part: np.ndarray, whole: np.ndarray) -> bool:
    return bool(np.linalg.norm(part) <= 1e-8 * (1 + np.linalg.norm(whole)))
