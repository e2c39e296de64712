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
    clusters, follow_on = decisions.cluster_count, (np.diff(decisions.episodes) == 0).any()
    if follow_on and clusters in (1, len(decisions)):
        return np.arange(len(decisions)) * _FOLDS // len(decisions)
    return (decisions.clusters if clusters > 1 else np.arange(len(decisions))) % _FOLDS


@dataclass(frozen=True, eq=False)
class _Trial:
    level: int
    score: float
    fits: list[Point]  # one per fold


def cross_validate(start: Point, drive: Driver) -> tuple[Point, float]:
    """A point near the optimum with its ridge at the strength that predicts best, and that score.

    The search walks in half decades, each fit starting from its neighbour's.
    """
    evidence, unit = start.evidence, start.evidence.unit
    folds = _folds(evidence.decisions)
    held_out = [folds == fold for fold in np.unique(folds)]
    if len(held_out) < 2:
        return replace(start, ridge=replace(start.ridge, strength=unit)), 0.0
    unseen = _unseen_decisions(start)
    unfitted = [replace(start, evidence=evidence.reweighted(~rows)) for rows in held_out]

    def score(fits: list[Point]) -> float:
        total = 0.0
        for fit, rows in zip(fits, held_out, strict=True):
            scores = brier_scores(fit.plan, start.problem.segments)
            total += float(evidence.weights[rows] @ scores.ravel()[evidence.cells[rows]]) / unit
            total += float(np.vdot(unseen, scores)) / len(held_out)
        return total

    def trial(level: int, points: list[Point]) -> _Trial:
        ridge = replace(start.ridge, strength=unit * 10 ** (level / 2))
        fits = [drive(replace(point, ridge=ridge), precision=1e-2 * unit).point for point in points]
        advance(f"tried {ridge.strength:.3g}")
        return _Trial(level, score(fits), fits)

    def walk(first: int) -> _Trial:
        best = trial(first, unfitted)
        # A stronger ridge is the safer one, so it is tried first and wins on a smaller gain.
        for direction, least_gain in ((1, _WORTHWHILE / 20), (-1, _WORTHWHILE)):
            while _WEAKEST < best.level < _STRONGEST and (best.level - first) * direction >= 0:
                candidate = trial(best.level + direction, best.fits)
                if best.score - candidate.score < least_gain:
                    break
                best = candidate
        return best

    with task("Choosing the ridge") as advance:
        typical, strong = _first_levels(start)
        best = walk(typical)
        # The score can have a false trough. Doing worse than with no fit at all gives it away.
        if best.score > score(unfitted) + _WORTHWHILE:
            best = min(best, walk(strong), key=lambda found: found.score)
    return replace(best.fits[0], evidence=evidence), best.score


def _first_levels(start: Point) -> tuple[int, int]:
    """A tenth of the data's information about a typical weight, and the most about any."""
    if start.ridge.basis is not None:
        return 0, 0
    sensitivity, evidence = start.sensitivity, start.evidence
    if start.problem.is_dense:
        information = start.information.diagonal()
    else:
        information = sensitivity.diagonal(evidence.visits, sensitivity.choice_curvature)
    strengths = np.quantile(information, [0.5, 1], method="lower") * [0.1, 1] / evidence.unit
    typical, strong = np.minimum(2 * np.log10(np.maximum(strengths, 1)), _STRONGEST - 1)
    return round(typical), round(strong)


def _unseen_decisions(start: Point) -> Floats:
    """Imagined decisions at chance in the unvisited states, to be scored beside the held-out ones.

    A short walk that shuttles in one corner validates any reward that keeps it there, however
    wrong elsewhere. So these count most with few decisions per weight, few episodes, and many
    features that the walk never touched.
    """
    evidence, chance = start.evidence, _chance(start)
    unvisited = start.problem.segments.spread_layers(evidence.visits == 0)
    size, decisions = start.problem.size, evidence.decisions.weights.sum() / evidence.unit
    episodes = len(evidence.decisions.episode_lengths)
    features = start.problem.mdp.features
    touched = abs(features.table[features.lookup[~unvisited.all(axis=0)]]).sum(axis=0) > 0
    count = size**2 / decisions * (1 + _LONE_WALK * np.mean(~touched) / episodes**2)
    return count * chance * unvisited / max(chance.sum(), 1)
