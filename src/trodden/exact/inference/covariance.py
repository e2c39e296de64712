"""The covariance of the estimated parameters, in standard units, by each kind of formula."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from trodden._core.arrays import Bools, Floats
from trodden._core.errors import DivergenceError, InputError
from trodden.exact.inference.counted import CountedMoves
from trodden.exact.inference.jackknife import jackknife
from trodden.exact.inference.scores import Groups, outer_products
from trodden.exact.objective import Point
from trodden.exact.parameters import Parameters

ERRORS = ("jackknife", "cluster", "robust", "hessian", "opg", "bootstrap", "none")
LIKELIHOOD_ERRORS = ("hessian", "opg")


@dataclass(frozen=True, eq=False)
class Covariance:
    matrix: Floats
    degrees_of_freedom: Floats  # of each variance; infinite if it is exact, and 0 if it is unknown


def covariance(at: Parameters, kind: str, groups: Groups, flat: Floats) -> Covariance | None:
    """None if the optimum is not a strict one. Nothing determines the `flat` directions.

    A penalty counts as a prior, whose doubt is added to the data's. So is that of counted dynamics.
    """
    point, moves = at.point, CountedMoves.of(at)
    if not point.problem.jacobian_fits and (kind != "hessian" or moves):
        raise InputError(
            "this problem is too large for standard errors by formula; use --errors bootstrap"
        )
    flat = np.pad(flat, ((0, int(at.with_discount)), (0, 0)))
    curvature = _outer_per_repeat(at) if kind == "opg" else at.curvature
    if (bread := _inverse(_filled(curvature, flat))) is None:
        return None
    # Moves join their clusters' scores if they can, since clusters may differ in those too.
    own = moves if moves and kind not in LIKELIHOOD_ERRORS and moves.are_the_fitted else None
    known = np.zeros_like(bread)  # the part of the gradient's variance that is not sampled
    if moves and not own:
        known += moves.variance()
    if moves:
        with suppress(DivergenceError):
            bias = moves.gradient_bias()
            known += np.outer(bias, bias)
    if kind in LIKELIHOOD_ERRORS:  # whose curvature has the prior in it, though not its doubt
        known += (point.ridge.doubt - 1) * at.penalty
        return Covariance(bread + bread @ known @ bread, np.full(at.size, np.inf))
    exact = bread @ (known + point.evidence.dispersion * point.ridge.doubt * at.penalty) @ bread
    if kind == "jackknife":
        sampled, degrees = _jackknifed(at, groups, own, bread, flat)
    else:
        sampled = bread @ outer_products(at, groups, own) @ bread
        degrees = np.full(at.size, groups.total - 1 if kind == "cluster" else np.inf)
    # Satterthwaite's rule, for the sum of an estimated variance and an exact one.
    gains = 1 + exact.diagonal() / np.maximum(sampled.diagonal(), 1e-100)
    return Covariance(sampled + exact, degrees * np.minimum(gains, 1e50) ** 2)


def _outer_per_repeat(at: Parameters) -> Floats:
    seen = np.bincount(at.chosen, at.point.evidence.weights, len(at.gaps))
    return at.gaps.T @ (seen[:, None] * at.gaps) + at.penalty


def _inverse(matrix: Floats) -> Floats | None:
    try:
        inverse: Floats = linalg.cho_solve(linalg.cho_factor(matrix), np.eye(len(matrix)))
    except linalg.LinAlgError:
        return None
    return inverse


def _filled(matrix: Floats, flat: Floats) -> Floats:
    """So that it can be inverted. The flat directions are then not to be used."""
    return matrix + max(matrix.diagonal().mean(), 1e-300) * (flat @ flat.T)


def _jackknifed(
    at: Parameters, groups: Groups, moves: CountedMoves | None, bread: Floats, flat: Floats
) -> tuple[Floats, Floats]:
    """Clusters may be alike by design, or if there are two by luck, which shows no precision."""
    matrix, degrees = jackknife(
        at, groups, moves, bread, _filled(at.information + at.penalty, flat)
    )
    each = Groups.of_decisions(at.point.evidence.decisions)
    independent, count = bread @ outer_products(at, each, None) @ bread, np.clip(degrees, 1, 1e9)
    least = 1 if groups.total == 2 else _least_by_luck(count)
    alike = (matrix.diagonal() < least * independent.diagonal()) & (groups.total < each.total)
    lacking = np.where(alike, 1 - matrix.diagonal() / np.maximum(independent.diagonal(), 1e-300), 0)
    return matrix + independent * np.sqrt(np.outer(lacking, lacking)), degrees


def _least_by_luck(degrees: Floats) -> Floats:
    """The 0.1% point of a variance's estimate over its mean, by Wilson and Hilferty's formula."""
    spread = np.sqrt(2 / (9 * degrees))
    return np.maximum((1 - spread**2 - 3.09 * spread) ** 3, 1e-3)


def flat_nearby(point: Point, covariance: Floats, eligible: Bools) -> Bools:
    """The weights around which the loss, two standard errors away, is far below its quadratic.

    A sparsemax optimum can sit right beside a kink, whose curvature holds on one side only. Large
    problems have so many kinks that no single one matters, and a prior is never flat.
    """
    flat, problem = np.zeros_like(eligible), point.problem
    under_prior = point.ridge.strength and point.ridge.basis is None
    if problem.planner.entropy.is_likelihood or not problem.is_small or under_prior:
        return flat
    for place in np.flatnonzero(eligible & (covariance.diagonal() > 0)):
        step = 2 * covariance[place] / np.sqrt(covariance[place, place])
        with suppress(DivergenceError):
            rise = min(point.moved(step).loss, point.moved(-step).loss) - point.loss
            flat[place] = rise + point.rounding < 0.1 * (step @ point.hessian @ step) / 2
    return flat
