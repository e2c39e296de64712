"""The automatic ridge: what it shrinks towards, and its strength by cross-validation."""

from dataclasses import dataclass, replace

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden._core.progress import task
from trodden.data.decisions import Decisions
from trodden.exact.evidence import Evidence
from trodden.exact.newton import Driver
from trodden.exact.objective import Point, Ridge
from trodden.exact.scores import brier_scores

_FOLDS = 5
_WEAKEST, _STRONGEST = -8, 24  # in half decades
_LONE_WALK = 40  # set by trials on real walks in a maze and simulated ones on a grid
_WORTHWHILE = 0.02  # the least gain in the summed Brier score that counts, in decisions


def towards_chance(start: Point, drive: Driver) -> Point:
    """The start, moved to the weights whose choices are nearest to chance and centred on them.

    Zero weights will not do. Their policy earns entropy by shunning dead ends and endings, and can
    predict much worse than a coin.
    """
    chance = _chance(start)
    if np.allclose(start.plan.probabilities[chance > 0], chance[chance > 0]):
        return start
    layers, rows = np.nonzero(chance)
    weights = chance[layers, rows] * start.problem.size / chance.sum()
    imagined = Evidence.of(
        start.problem.planner, Decisions.alone(layers, rows, weights), "decisions"
    )
    even = drive(replace(start, evidence=imagined, ridge=Ridge(0.01)), precision=1e-6).point
    return replace(even, evidence=start.evidence, ridge=Ridge(centre=even.weights))


def _chance(point: Point) -> Floats:
    """The uniform policy wherever there is a choice, and 0 elsewhere: layers x rows."""
    segments = point.problem.segments
    even = segments.spread((segments.sizes > 1) / segments.sizes)
    chance = np.tile(even, (point.problem.planner.layers, 1))
    chance[point.problem.mdp.horizon or 1 :] = 0
    return chance


def _folds(decisions: Decisions) -> Ints:
    """Whole clusters where there are any, else runs of decisions, since neighbours are alike."""
    clusters, follow_on = decisions.clusters.max() + 1, (np.diff(decisions.episodes) == 0).any()
    if follow_on and clusters in (1, len(decisions)):
        return np.arange(len(decisions)) * _FOLDS // len(decisions)
    return (decisions.clusters if clusters > 1 else np.arange(len(decisions))) % _FOLDS


@dataclass(frozen=True, eq=False)
class _Trial:
    level: int
    score: float
    fits: list[Point]  # one per fold


def cross_validate(start: Point, drive: Driver) -> Point:
    """A point near the optimum, with its ridge at the strength that predicts best.

    The search walks in half decades, each fit starting from its neighbour's.
    """
    evidence, unit = start.evidence, start.evidence.unit
    folds = _folds(evidence.decisions)
    held_out = [folds == fold for fold in np.unique(folds)]
    if len(held_out) < 2:
        return replace(start, ridge=replace(start.ridge, strength=unit))
    unseen = _unseen_decisions(start)

    def trial(level: int, points: list[Point]) -> _Trial:
        ridge, total, fits = replace(start.ridge, strength=unit * 10 ** (level / 2)), 0.0, []
        for point, rows in zip(points, held_out, strict=True):
            fits.append(drive(replace(point, ridge=ridge), precision=1e-2 * unit).point)
            scores = brier_scores(fits[-1].plan, start.problem.segments)
            total += evidence.weights[rows] @ scores.ravel()[evidence.cells[rows]] / unit
            total += np.vdot(unseen, scores) / len(held_out)
        advance(f"tried {ridge.strength:.3g}")
        return _Trial(level, total, fits)

    with task("Choosing the ridge") as advance:
        first = _first_level(start)
        best = trial(first, [replace(start, evidence=evidence.reweighted(~r)) for r in held_out])
        # A stronger ridge is the safer one, so it is tried first and wins on a smaller gain.
        for direction, least_gain in ((1, _WORTHWHILE / 20), (-1, _WORTHWHILE)):
            while _WEAKEST < best.level < _STRONGEST and (best.level - first) * direction >= 0:
                candidate = trial(best.level + direction, best.fits)
                if best.score - candidate.score < least_gain:
                    break
                best = candidate
    return replace(best.fits[0], evidence=evidence)


def _first_level(start: Point) -> int:
    """A tenth of the data's own information about a typical weight, and at least 1."""
    if start.ridge.basis is not None:
        return 0
    sensitivity, evidence = start.sensitivity, start.evidence
    if start.problem.is_dense:
        information = start.information.diagonal()
    else:
        information = sensitivity.diagonal(evidence.visits, sensitivity.choice_curvature)
    typical = float(np.quantile(information, 0.5, method="lower")) / evidence.unit
    return min(round(2 * np.log10(max(typical / 10, 1))), _STRONGEST - 1)


def _unseen_decisions(start: Point) -> Floats:
    """Imagined decisions at chance in the unvisited states, to be scored beside the held-out ones.

    A short walk that shuttles in one corner validates any reward that keeps it there, however
    wrong elsewhere. So these count most with few decisions per weight, few episodes, and many
    features that the walk never touched.
    """
    evidence, chance = start.evidence, _chance(start)
    unvisited = start.problem.segments.spread_layers(evidence.visits == 0)
    size, decisions = start.problem.size, evidence.decisions.weights.sum() / evidence.unit
    episodes = np.count_nonzero(np.bincount(evidence.decisions.episodes))
    features = start.problem.mdp.features
    touched = abs(features.table[features.lookup[~unvisited.all(axis=0)]]).sum(axis=0) > 0
    count = size**2 / decisions * (1 + _LONE_WALK * np.mean(~touched) / episodes**2)
    return count * chance * unvisited / max(chance.sum(), 1)
