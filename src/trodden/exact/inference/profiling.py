"""From the discount's profile to what intervals need of it."""

from dataclasses import replace
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden.exact.diagnostics import Diagnostics
from trodden.exact.discount import LEAST_DISCOUNT, Profile, profiled
from trodden.exact.estimation import Estimate
from trodden.exact.inference.covariance import Covariance
from trodden.exact.intervals import DiscountProfile, t_quantile
from trodden.exact.newton import Driver
from trodden.exact.objective import Point
from trodden.exact.parameters import Parameters

_WIDER = 1.5  # an interval that an assumed discount widens so much depends on it
_ONWARD = 10  # how many times the last step is carried straight on, for levels above 95%


def with_discount_errors(
    diagnostics: Diagnostics,
    found: Estimate,
    at: Parameters,
    result: Covariance,
    units: Floats,
    drive: Driver | None,
) -> Diagnostics:
    """With the doubt about a discount that was not given. A driver is needed for its profile."""
    kept, discount = diagnostics.with_errors, at.point.problem.discount
    error, reach = np.sqrt(result.matrix[-1, -1]), t_quantile(result.degrees_of_freedom[-1], 0.95)
    if not (drive and found.profile):
        if not at.with_discount:
            return diagnostics
        interval: Any = tuple(np.clip(discount + reach * error * np.array([-1, 1]), 0, 1).tolist())
        return replace(diagnostics, discount_stderr=float(error), discount_interval=interval)
    profile = _discount_profile(found.profile, at, result, kept, units, drive)
    diagnostics, weights = replace(diagnostics, profile=profile), (at.point.weights * units)[kept]
    reaches = t_quantile(diagnostics.degrees_of_freedom, 0.95)
    errors, ends = np.sqrt(diagnostics.covariance.diagonal()), diagnostics.bounds(weights, 0.95)
    if not at.with_discount:
        moved = kept[np.ptp(ends, axis=1) > _WIDER * 2 * reaches * errors]
        names = tuple(at.point.problem.mdp.feature_names[place] for place in moved)
        return replace(diagnostics, moved_by_discount=names)
    interval = profile.discount_interval(profile.reach(0.95))
    error = _agreeing(error, np.array([interval]), np.array([discount]), reach)[0]
    factors = _agreeing(errors, ends, weights, reaches) / np.maximum(errors, 1e-300)
    return replace(
        diagnostics,
        covariance=diagnostics.covariance * np.outer(factors, factors),
        discount_stderr=float(error),
        discount_interval=interval,
    )


def _agreeing(errors: Floats, ends: Floats, estimates: Floats, reaches: Floats) -> Floats:
    """Local standard errors, kept between what the intervals' mean and longer arms imply."""
    arms = np.abs(ends - estimates[:, None])
    return np.clip(errors, arms.mean(axis=1) / reaches, arms.max(axis=1) / reaches)


def _discount_profile(
    profile: Profile, at: Parameters, result: Covariance, kept: Ints, units: Floats, drive: Driver
) -> DiscountProfile:
    """For the weights that are `kept`, in the user's `units`."""
    fitted, matrix = at.point, result.matrix
    scale, degrees = fitted.evidence.dispersion, np.inf
    if at.with_discount:
        # The likelihood ratio is scaled down as far as clusters and counted moves add variance.
        curvature, follow = profiled(at.curvature)
        scale = max(matrix[-1, -1] * curvature, _dispersion_along(at, np.append(follow, 1)))
        degrees = max(result.degrees_of_freedom[-1], 1)
        held = np.column_stack([np.eye(len(follow)), -follow])
        matrix = held @ matrix @ held.T
    profile.explore(scale * t_quantile(degrees, 0.95) ** 2 / 2)
    inflation = np.sqrt(np.maximum(matrix.diagonal(), 0))[kept] / _model_errors(fitted)[kept]
    rows = []
    for discount, rise in zip(profile.discounts, profile.rises, strict=True):
        point = replace(profile.point(discount), ridge=fitted.ridge, roughness=fitted.roughness)
        point = drive(point).point if at.penalty.any() else point
        own = point.weights[kept], inflation * _model_errors(point)[kept]
        rows.append([discount, np.sqrt(2 * rise / scale), *np.ravel(own * units[kept])])
    table, ends = np.array(rows), (LEAST_DISCOUNT, fitted.problem.largest_discount)
    for end in ends:  # each is at the table's end in turn
        table = table[::-1]
        if len(table) > 1 and table[-1, 0] != end and table[-1, 1] > table[-2, 1]:
            table = np.vstack([table, table[-1] + _ONWARD * (table[-1] - table[-2])])
    weights, errors = np.split(table[:, 2:], 2, axis=1)
    finite = float(degrees) if np.isfinite(degrees) else None
    return DiscountProfile(table[:, 0], table[:, 1], weights, np.abs(errors), finite)


def _dispersion_along(at: Parameters, direction: Floats) -> float:
    """The variance of independent scores over the loss's curvature, under the fitted policy."""
    expected = at.variances(at.gaps @ direction)
    variance = at.point.evidence.squared_weights @ expected[at.chosen]
    curvature = direction @ at.information @ direction
    return float(variance / curvature) if variance > 0 < curvature else at.point.evidence.dispersion


def _model_errors(point: Point) -> Floats:
    inverse = np.linalg.pinv(point.information, rtol=1e-13, hermitian=True)
    return np.sqrt(np.maximum(inverse.diagonal(), 1e-300))
