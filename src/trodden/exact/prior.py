"""The Gaussian prior on standardised weights: its centre, and its scale from the evidence.

A ridge of strength lambda is that prior, with the variance `dispersion / lambda`. Its scale s is
measured in units where, at 1, a prior on k weights is worth k^2 decisions at chance.
log s is standard normal beforehand, and is set to its mode under the Laplace evidence by MacKay's
(1992) equation:

    lambda |weights - centre|^2 / dispersion = effective number of weights + log s
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trodden._core.arrays import Bools, Floats, offsets_of, places_within
from trodden._core.progress import task
from trodden.data.decisions import Decisions
from trodden.exact.evidence import Evidence
from trodden.exact.newton import Driver
from trodden.exact.objective import Point, Ridge
from trodden.exact.quadratic import conjugate_gradients

_MOST_STEPS = 15  # of the search for the scale, each a factor of e
_NEGLIGIBLE = 3  # nats
# Near discount 1, choices at chance can be so sensitive that they say nothing about the scale.
_MOST_INFORMATION = 100  # of a decision, about standardised weights
_PROBES = 4


def towards_chance(start: Point, drive: Driver) -> Point:
    """The start, moved to the weights whose choices are nearest to chance and centred on them.

    Zero weights will not do. Their policy earns entropy by shunning dead ends and endings, and can
    predict much worse than a coin.
    """
    if (neutral := start.problem.neutral) is not None:
        return replace(start, ridge=Ridge(centre=neutral))
    chance = _chance(start)
    if np.allclose(start.plan.probabilities[chance > 0], chance[chance > 0]):
        return start
    layers, rows = np.nonzero(chance)
    weights = chance[layers, rows] * start.problem.size / chance.sum()
    uniform = Evidence.of(
        start.problem.planner, Decisions.alone(layers, rows, weights), "decisions"
    )
    alone = replace(start, evidence=uniform, ridge=Ridge(0.01), roughness=None)
    even = drive(alone, precision=1e-6).point
    return replace(
        start, weights=even.weights, sensitivity=even.sensitivity, ridge=Ridge(centre=even.weights)
    )


def _chance(point: Point) -> Floats:
    """The uniform policy wherever there is a choice, and 0 elsewhere: layers x rows."""
    segments = point.problem.segments
    even = segments.spread((segments.sizes > 1) / segments.sizes)
    chance = np.tile(even, (point.problem.planner.layers, 1))
    chance[point.problem.mdp.horizon or 1 :] = 0
    return chance


def with_best_scale(centred: Point, start: Point, drive: Driver) -> Point:
    """A point near the optimum, found from `start`, under the prior that the data favour.

    `centred` is at the prior's centre, and its ridge says which weights the prior covers.
    """
    # Only the decisions have a likelihood, whichever objective the fit has.
    evidence, ridge = replace(start.evidence, surprises=None), centred.ridge
    # Sampling weights may be in any units, which the ridge must follow.
    mean_weight = evidence.squared_weights.sum() / evidence.weights.sum()
    unit = total_information(centred) / evidence.visits.sum() or 1.0
    unit = min(unit, _MOST_INFORMATION * mean_weight / evidence.dispersion)
    covered = start.problem.size if ridge.basis is None else ridge.basis.shape[1]
    point = replace(start, evidence=evidence.reweighted(_fresh(start, covered)))

    def ridge_at(log_scale: float) -> Ridge:
        # Two digits are plenty, and are the same on any machine.
        strength = float(f"{covered * unit * np.exp(-2 * log_scale):.2g}")
        return replace(ridge, strength=float(mean_weight * strength))

    def slope(log_scale: float) -> float:
        nonlocal point
        advance(f"trying {np.exp(log_scale):.3g}")
        trial = replace(point, ridge=ridge_at(log_scale))
        point = drive(trial, precision=1e-2 * evidence.dispersion).point
        offset = point.weights - ridge.centre
        pull = offset @ point.ridge.times(offset) / evidence.dispersion
        return float(pull - _effective_number(point) - log_scale)

    with task("Choosing the prior's scale") as advance:
        mode, doubt = _posterior(slope)
    return replace(point, evidence=start.evidence, ridge=replace(ridge_at(mode), doubt=doubt))


def _posterior(slope: Callable[[float], float]) -> tuple[float, float]:
    """From the slope of the log scale's log density: its mode, and E[scale^2] over the mode's."""
    slopes = {0.0: slope(0.0)}

    def log_density() -> tuple[Floats, Floats]:
        places = np.array(sorted(slopes))
        fine = np.linspace(places[0], places[-1], 1000)
        rises = np.interp(fine, places, [slopes[place] for place in places])
        return fine, np.cumsum(rises) * (fine[1] - fine[0])

    while slopes[least := min(slopes)] <= 0 and least > -_MOST_STEPS:
        slopes[least - 1] = slope(least - 1)
    for place in range(1, _MOST_STEPS):  # until larger scales add nothing to the mean square
        slopes[place] = slope(place)
        places, logs = log_density()
        if (logs + 2 * places).max() - (logs + 2 * places)[-1] > _NEGLIGIBLE:
            break
    while (mode := round(float(places[logs.argmax()]), 1)) not in slopes:
        slopes[mode] = slope(mode)
        places, logs = log_density()
    doubt = np.average(np.exp(2 * (places - mode)), weights=np.exp(logs - logs.max()))
    return mode, max(float(doubt), 1.0)


def _fresh(point: Point, stretch: int) -> Bools:
    """Each state's first two decisions in every stretch of an episode.

    Someone who paces to and fro for a while repeats one act. Taken as independent choices, those
    steps would vouch for a huge reward there, which would mislead everywhere else.
    """
    decisions, segments = point.evidence.decisions, point.problem.segments
    changes = np.diff(decisions.episodes, prepend=-1) | np.diff(
        decisions.elapsed // stretch, prepend=-1
    )
    keys = np.cumsum(changes != 0) * len(segments) + segments.owners[decisions.rows]
    order = np.argsort(keys, kind="stable")
    fresh = np.empty(len(keys), dtype=bool)
    fresh[order] = places_within(offsets_of(np.unique(keys, return_counts=True)[1])) < 2
    return fresh


def total_information(point: Point) -> float:
    """The trace of the data's, over the directions that the ridge covers."""
    sensitivity, basis = point.sensitivity, point.ridge.basis
    masses = point.evidence.visits, sensitivity.choice_curvature
    if not point.problem.is_dense:
        return float(sensitivity.diagonal(*masses).sum())
    matrix = sensitivity.matrix(*masses)
    return float(np.trace(matrix if basis is None else basis.T @ matrix @ basis))


def _effective_number(point: Point) -> float:
    """How many of the prior's directions the data determine: `trace(I (I + lambda)^-1)`."""
    sensitivity, visits, ridge = point.sensitivity, point.evidence.visits, point.ridge
    if point.problem.is_dense:
        basis = np.eye(point.problem.size) if ridge.basis is None else ridge.basis
        doubt = basis.T @ np.linalg.pinv(point.information, hermitian=True) @ basis
        return float(len(doubt) - ridge.strength * np.trace(doubt))
    probes = sensitivity.probes(visits, sensitivity.choice_curvature)
    times, diagonal = point.operator(visits, 0).matvec, np.mean(probes**2, axis=1) + ridge.strength
    return float(
        np.mean([z @ conjugate_gradients(times, z, diagonal)[0] for z in probes.T[:_PROBES]])
    )
