"""The covariance from refits on resampled clusters."""

from dataclasses import replace
from functools import partial

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import DivergenceError
from trodden._core.parallel import Local, parallel_map
from trodden._core.progress import task
from trodden._core.seeds import generator
from trodden.exact.discount import Profile
from trodden.exact.inference.counted import CountedMoves
from trodden.exact.inference.covariance import Covariance
from trodden.exact.inference.scores import Groups
from trodden.exact.newton import Driver
from trodden.exact.objective import Point
from trodden.exact.parameters import Parameters

RESAMPLES = 200


def bootstrap(
    at: Parameters, groups: Groups, drive: Driver, random: np.random.Generator
) -> Covariance | None:
    """Each refit has the same penalty, and counts afresh. None if over a tenth of them fail."""
    seeds, samples = random.integers(2**63, size=RESAMPLES).tolist(), []
    moves = CountedMoves.of(at)
    local: Local = "threads" if at.point.problem.suits_threads else "timed"
    with task("Bootstrap", RESAMPLES) as advance:
        for found in parallel_map(partial(_refit, at, groups, moves, drive), seeds, local):
            samples += [] if found is None else [found]
            advance("")
    if len(samples) < 0.9 * RESAMPLES:
        return None
    matrix = np.atleast_2d(np.cov(samples, rowvar=False))
    if moves:  # counting again shrinks the weights again, which shows how much it did at first
        matrix += np.outer(*[np.mean(samples, axis=0) - _values(at.point, at)] * 2)
    return Covariance(matrix, np.full(at.size, groups.total - 1.0))


def _refit(
    at: Parameters, groups: Groups, moves: CountedMoves | None, drive: Driver, seed: int
) -> Floats | None:
    random, point = generator(seed), at.point
    draws = random.multinomial(groups.total, groups.repeats / groups.repeats.sum())
    factors = (draws / groups.repeats)[groups.members]
    drive = partial(drive, precision=1e-6 * point.evidence.unit)
    try:
        point = moves.resampled(factors, random) if moves else point
    except DivergenceError:
        return None
    point = replace(point, evidence=point.evidence.reweighted(factors))
    if at.with_discount:
        profile = Profile(point, drive)
        profile.minimise()
        point = replace(profile.best, ridge=point.ridge, roughness=point.roughness)
    solution = drive(point)
    return _values(solution.point, at) if solution.converged else None


def _values(point: Point, at: Parameters) -> Floats:
    return np.append(point.weights, point.problem.discount)[: at.size]
