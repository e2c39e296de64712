"""The covariance of the fitted weights, in standard units."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg, sparse

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.errors import DivergenceError, InputError
from trodden._core.parallel import Local, parallel_map
from trodden._core.progress import task
from trodden._core.seeds import generator
from trodden.exact.newton import Driver
from trodden.exact.objective import Point
from trodden.exact.sensitivity import BLOCK

ERRORS = ("cluster", "hessian", "opg", "bootstrap", "none")
LIKELIHOOD_ERRORS = ("hessian", "opg")
RESAMPLES = 200


def covariance(point: Point, kind: str, unlearnable: Floats) -> Floats | None:
    """By the "cluster" sandwich, "hessian" or "opg"; None if the optimum is not a strict one."""
    if kind == "opg":
        return _inverse(_outer_products(point, None), unlearnable)
    bread = _inverse(point.hessian, unlearnable)
    if kind == "hessian" or bread is None:
        return bread
    return bread @ _outer_products(point, point.evidence.decisions.clusters) @ bread


def bootstrap(point: Point, drive: Driver, random: np.random.Generator) -> Floats | None:
    """Refits on resampled clusters, with the same penalty; None if over a tenth of them fail."""
    seeds, samples = random.integers(2**63, size=RESAMPLES).tolist(), []
    refit = partial(_refit, point, drive)
    local: Local = "threads" if point.problem.suits_threads else "timed"
    with task("Bootstrap", RESAMPLES) as advance:
        for weights in parallel_map(refit, seeds, local):
            samples += [] if weights is None else [weights]
            advance("")
    return np.atleast_2d(np.cov(samples, rowvar=False)) if len(samples) >= 0.9 * RESAMPLES else None


def _refit(point: Point, drive: Driver, seed: int) -> Floats | None:
    decisions = point.evidence.decisions
    count = decisions.cluster_count
    draws = np.bincount(generator(seed).integers(count, size=count), minlength=count)
    resampled = replace(point, evidence=point.evidence.reweighted(draws[decisions.clusters]))
    solution = drive(resampled, precision=1e-6 * point.evidence.unit)
    return solution.point.weights if solution.converged else None


def flat_nearby(point: Point, covariance: Floats, eligible: Bools) -> Bools:
    """The weights around which the loss, two standard errors away, is far below its quadratic.

    A sparsemax optimum can sit right beside a kink, whose curvature holds on one side only. Large
    problems have so many kinks that no single one matters.
    """
    flat, problem = np.zeros_like(eligible), point.problem
    if problem.planner.entropy.is_likelihood or not problem.is_small:
        return flat
    for place in np.flatnonzero(eligible & (covariance.diagonal() > 0)):
        step = 2 * covariance[place] / np.sqrt(covariance[place, place])
        with suppress(DivergenceError):
            rise = min(point.moved(step).loss, point.moved(-step).loss) - point.loss
            flat[place] = rise + point.rounding < 0.1 * (step @ point.hessian @ step) / 2
    return flat


def _inverse(matrix: Floats, unlearnable: Floats) -> Floats | None:
    """Right on the learnable directions. The others are filled in, and are not to be used."""
    filled = matrix + max(matrix.diagonal().mean(), 1e-300) * (unlearnable @ unlearnable.T)
    try:
        inverse: Floats = linalg.cho_solve(linalg.cho_factor(filled), np.eye(len(filled)))
    except linalg.LinAlgError:
        return None
    return inverse


def _outer_products(point: Point, clusters: Ints | None) -> Floats:
    """The sum of each cluster's score times itself. With none, a weight counts as repeats."""
    problem, evidence = point.problem, point.evidence
    if not problem.jacobian_fits:
        raise InputError(
            "this problem is too large for standard errors by formula; use --errors bootstrap"
        )
    seen = evidence.counts.ravel() > 0
    gaps = point.sensitivity.gaps(np.flatnonzero(seen))
    if clusters is None:
        return gaps.T @ (evidence.counts.ravel()[seen, None] * gaps)
    kept = np.flatnonzero(evidence.weights)
    weights, places = evidence.weights[kept], (np.cumsum(seen) - 1)[evidence.cells[kept]]
    count = evidence.decisions.cluster_count
    if count == len(clusters) and evidence.surprises is None:
        return gaps.T @ (np.bincount(places, weights**2, len(gaps))[:, None] * gaps)
    terms = [(sparse.csr_array((weights, (clusters[kept], places)), (count, len(gaps))), gaps)]
    if evidence.surprises is not None:
        members = sparse.csr_array((weights, (clusters[kept], kept)), (count, len(clusters)))
        jacobian = point.sensitivity.jacobian.reshape(-1, problem.size)
        terms.append((members @ evidence.surprises, jacobian))
    total, step = np.zeros((problem.size, problem.size)), max(1000, BLOCK // problem.size)
    for start in range(0, count, step):
        scores = np.sum([picks[start : start + step] @ slopes for picks, slopes in terms], axis=0)
        total += scores.T @ scores
    return total
