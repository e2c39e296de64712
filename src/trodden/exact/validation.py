"""The automatic penalties: what the ridge shrinks towards, and strengths by cross-validation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden._core.parallel import Local, parallel_map
from trodden._core.progress import task
from trodden.data.decisions import Decisions
from trodden.exact.evidence import Evidence
from trodden.exact.newton import Driver
from trodden.exact.objective import Point, Ridge

_FOLDS = 5
_WEAKEST, _STRONGEST = -8, 24  # in half decades
_LONE_WALK, _FEW = 50, 32  # set by trials on real walks in a maze and simulated ones on grids
_WORTHWHILE = 0.02  # the least gain in the summed Brier score that counts, in decisions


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
    imagined = Evidence.of(
        start.problem.planner, Decisions.alone(layers, rows, weights), "decisions"
    )
    alone = replace(start, evidence=imagined, ridge=Ridge(0.01), roughness=None)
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


def _folds(decisions: Decisions) -> Ints:
    """Whole clusters where there are any, else runs of decisions, since neighbours are alike."""
    clusters, follow_on = decisions.cluster_count, (np.diff(decisions.episodes) == 0).any()
    if follow_on and clusters in (1, len(decisions)):
        return np.arange(len(decisions)) * _FOLDS // len(decisions)
    return (decisions.clusters if clusters > 1 else np.arange(len(decisions))) % _FOLDS


@dataclass(frozen=True, eq=False)
class _Trial:
    score: float
    fits: list[Point]  # one per fold


class _Validation:
    """Scores penalties by the Brier score of held-out decisions."""

    def __init__(self, start: Point, drive: Driver) -> None:
        folds, self._evidence = _folds(start.evidence.decisions), start.evidence
        self._held_out = [folds == fold for fold in np.unique(folds)]
        self._drive, self._unseen = drive, _unseen_decisions(start)
        self.is_possible = len(self._held_out) > 1
        self.unfitted = self._scored(
            [replace(start, evidence=start.evidence.reweighted(~rows)) for rows in self._held_out]
        )
        self._shared = start.shared(*(fit.evidence for fit in self.unfitted.fits))

    def _scored(self, fits: list[Point]) -> _Trial:
        total, evidence = 0.0, self._evidence
        for fit, rows in zip(fits, self._held_out, strict=True):
            scores = fit.problem.segments.brier_scores(fit.plan.probabilities)
            total += evidence.weights[rows] @ scores.ravel()[evidence.cells[rows]] / evidence.unit
            total += float(np.vdot(self._unseen, scores)) / len(fits)
        return _Trial(float(total), fits)

    def trial(self, near: _Trial, **penalties: Any) -> _Trial:
        starts = [replace(fit, **penalties) for fit in near.fits]
        drive = partial(self._drive, precision=1e-2 * self._evidence.unit)
        local: Local = "threads" if starts[0].problem.suits_threads else "here"
        return self._scored([s.point for s in parallel_map(drive, starts, local, self._shared)])

    def walk(
        self, best: _Trial, steps: Iterable[dict[str, Any]], least_gain: float
    ) -> tuple[_Trial, int]:
        """Tries penalties in turn while each is a gain; also returns how many were."""
        taken = 0
        for penalties in steps:
            if best.score - (candidate := self.trial(best, **penalties)).score < least_gain:
                break
            best, taken = candidate, taken + 1
        return best, taken

    def whole(self, trial: _Trial) -> Point:
        return replace(trial.fits[0], evidence=self._evidence)


def cross_validate(start: Point, drive: Driver) -> tuple[Point, float]:
    """A point near the optimum with its ridge at the strength that predicts best, and that score.

    The search walks in half decades, each fit starting from its neighbour's.
    """
    unit, validation = start.evidence.unit, _Validation(start, drive)
    if not validation.is_possible:
        return replace(start, ridge=replace(start.ridge, strength=unit)), 0.0

    def ridges(levels: Iterable[int]) -> Iterator[dict[str, Ridge]]:
        for level in levels:
            advance(f"trying {unit * 10 ** (level / 2):.3g}")
            yield {"ridge": replace(start.ridge, strength=unit * 10 ** (level / 2))}

    def walk(first: int) -> _Trial:
        best = validation.trial(validation.unfitted, **next(ridges([first])))
        # A stronger ridge is the safer one, so it is tried first and wins on a smaller gain.
        stronger, weaker = range(first + 1, _STRONGEST + 1), range(first - 1, _WEAKEST - 1, -1)
        best, taken = validation.walk(best, ridges(stronger), _WORTHWHILE / 20)
        return best if taken else validation.walk(best, ridges(weaker), _WORTHWHILE)[0]

    with task("Choosing the ridge") as advance:
        typical, strong = _first_levels(start)
        best = walk(typical)
        # The score can have a false trough. Doing worse than with no fit at all gives it away.
        if best.score > validation.unfitted.score + _WORTHWHILE:
            best = min(best, walk(strong), key=lambda found: found.score)
    return validation.whole(best), best.score


def choose_roughness(
    fitted: Point, hessians: Floats, weaken_ridge: bool, drive: Driver
) -> tuple[Point, float, int]:
    """A point with a multiple of one of the penalties; that factor, perhaps 0; and which one.

    The penalty shrinks the weights too, so it is tried with a weaker ridge where that is allowed.
    """
    validation, sizes = _Validation(fitted, drive), np.trace(hessians, axis1=1, axis2=2)
    if not (validation.is_possible and (sizes > 0).all()):
        return fitted, 0.0, 0
    factors = 0.1 * (_information(fitted).sum() + fitted.ridge.strength * len(hessians[0])) / sizes
    steps = 10 ** (np.arange(1, 9) / 2)
    weaker = [
        {"ridge": replace(fitted.ridge, strength=fitted.ridge.strength / step)}
        for step in steps[: len(steps) * (weaken_ridge and fitted.ridge.strength > 0)]
    ]
    with task("Choosing lambda"):
        plain = validation.trial(validation.unfitted)
        trials = [
            validation.trial(plain, roughness=factor * hessian)
            for factor, hessian in zip(factors, hessians, strict=True)
        ]
        place = int(np.argmin([trial.score for trial in trials]))
        best, factor, least = trials[place], float(factors[place]), _WORTHWHILE / 20
        for scales in (steps, 1 / steps):
            candidates = ({"roughness": factor * scale * hessians[place]} for scale in scales)
            best, taken = validation.walk(best, candidates, least)
            if taken:
                factor *= float(scales[taken - 1])
                break
        best = validation.walk(best, weaker, _WORTHWHILE)[0]
    if plain.score - best.score < _WORTHWHILE:
        return fitted, 0.0, 0
    return validation.whole(best), factor, place


def _information(point: Point) -> Floats:
    """The data's about each weight."""
    sensitivity = point.sensitivity
    measure = sensitivity.matrix if point.problem.is_dense else sensitivity.diagonal
    found = measure(point.evidence.visits, sensitivity.choice_curvature)
    return found.diagonal() if point.problem.is_dense else found


def _first_levels(start: Point) -> tuple[int, int]:
    """A tenth of the data's information about a typical weight, and the most about any."""
    if start.ridge.basis is not None:
        return 0, 0
    information, evidence = _information(start), start.evidence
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
    count = size**2 / decisions * (1 + _LONE_WALK * np.sum(~touched) / (size + _FEW) / episodes**2)
    return count * chance * unvisited / max(chance.sum(), 1)
