"""Choosing the strength of a ridge by cross-validation."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden._core.progress import task
from trodden.data.decisions import Decisions
from trodden.exact.newton import Driver
from trodden.exact.objective import Point, Ridge
from trodden.exact.scores import brier_scores

_FOLDS = 5
_BLOCKS = 20
_WEAKEST, _STRONGEST = -8, 12  # in half decades
_WORTHWHILE = 0.02  # the least gain in the summed Brier score that counts, in decisions


def folds_of(decisions: Decisions) -> Ints:
    """Whole clusters where there are any, else runs of decisions: neighbours are alike."""
    clusters = decisions.clusters.max() + 1
    if clusters == len(decisions) or clusters == 1:
        return np.arange(len(decisions)) * min(_BLOCKS, len(decisions)) // len(decisions) % _FOLDS
    return decisions.clusters % _FOLDS


def cross_validate(start: Point, basis: Floats | None, drive: Driver) -> Point:
    """A point near the optimum, with the ridge whose held-out Brier score is best.

    The search walks from strength 1 in half decades, each fit starting from its neighbour's.
    """
    evidence, unit = start.evidence, start.evidence.unit
    folds = folds_of(evidence.decisions)
    held_out = [folds == fold for fold in np.unique(folds)]
    if len(held_out) < 2:
        return replace(start, ridge=Ridge(unit, basis))

    with task("Choosing the ridge") as advance:

        def trial(level: int, points: list[Point]) -> tuple[float, list[Point]]:
            ridge, total, fitted = Ridge(unit * 10 ** (level / 2), basis), 0.0, []
            for point, rows in zip(points, held_out, strict=True):
                fitted.append(drive(replace(point, ridge=ridge), precision=1e-2 * unit).point)
                scores = brier_scores(fitted[-1].plan, start.problem.segments)
                total += evidence.weights[rows] @ scores.ravel()[evidence.cells[rows]]
            advance(f"tried {ridge.strength:.3g}")
            return total / unit, fitted

        best = trial(0, [replace(start, evidence=evidence.reweighted(~rows)) for rows in held_out])
        for direction in (1, -1):
            found = _walk(trial, best, direction)
            if found is not best:
                best = found
                break
    return replace(best[1][0], evidence=evidence)


def _walk(
    trial: Callable[[int, list[Point]], tuple[float, list[Point]]],
    best: tuple[float, list[Point]],
    direction: int,
) -> tuple[float, list[Point]]:
    for level in count(direction, direction):
        if not _WEAKEST <= level <= _STRONGEST:
            break
        candidate = trial(level, best[1])
        # A stronger ridge is the safer one, so it wins on any real gain.
        if best[0] - candidate[0] < (_WORTHWHILE if direction < 0 else _WORTHWHILE / 20):
            break
        best = candidate
    return best
