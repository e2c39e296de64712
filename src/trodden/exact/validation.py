"""The strength of MESSI's penalty, by cross-validation."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden._core.parallel import Local, parallel_map
from trodden._core.progress import task
from trodden.data.decisions import Decisions
from trodden.exact.newton import Driver
from trodden.exact.objective import Point
from trodden.exact.prior import total_information

_FOLDS = 5
_WORTHWHILE = 0.02  # the least gain in the summed Brier score that counts, in decisions


def _folds(decisions: Decisions) -> Ints:
    """Whole clusters or, if there is one, runs of decisions, since neighbours are alike."""
    if decisions.cluster_count > 1:
        return decisions.clusters % _FOLDS
    return np.arange(len(decisions)) * _FOLDS // len(decisions)


@dataclass(frozen=True, eq=False)
class _Trial:
    score: float
    fits: list[Point]  # one per fold


class _Validation:
    """Scores penalties by the Brier score of held-out decisions."""

    def __init__(self, start: Point, drive: Driver) -> None:
        folds, self._evidence = _folds(start.evidence.decisions), start.evidence
        self._held_out = [folds == fold for fold in np.unique(folds)]
        self._drive = drive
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


def choose_roughness(
    fitted: Point, hessians: Floats, weaken_ridge: bool, drive: Driver
) -> tuple[Point, float, int]:
    """A point with a multiple of one of the penalties; that factor, perhaps 0; and which one.

    The penalty shrinks the weights too, so it is tried with a weaker ridge where that is allowed.
    """
    validation, sizes = _Validation(fitted, drive), np.trace(hessians, axis1=1, axis2=2)
    if not (validation.is_possible and (sizes > 0).all()):
        return fitted, 0.0, 0
    factors = 0.1 * (total_information(fitted) + fitted.ridge.strength * len(hessians[0])) / sizes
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
