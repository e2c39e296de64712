"""A model's predictions of recorded decisions, held against simple rivals and against the facts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from trodden._core.arrays import Floats, Ints, distinct, totals_by
from trodden.data.segments import Segments

CHANCE, HABIT = "chance", "ignoring the state"
MOST_DECISIONS = 1_000_000  # to which rows that have counts are written out
_FOLDS = 5
_ENOUGH_EPISODES = 20  # to measure luck by
_SURE = 0.99  # the one-sided level at which a difference is clear
_BINS = np.array([0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97])
_RARE = 0.2
_COVERAGES = np.arange(1, 10) / 10


@dataclass(frozen=True)
class Calibration:
    """How often things happened that the model gave some probability."""

    stated: Floats
    observed: Floats
    noise: Floats  # the standard error of `observed`
    miss: float  # a share of decisions: those that the probabilities misplace, beyond noise
    is_of_intervals: bool = False  # if so, `miss` is negative where they are too wide
    rare_miss: float = 0  # the same, as a share of the decisions for options under one in five


@dataclass(frozen=True)
class Forecast:
    """Losses per decision: the Brier score for choices, and its analogue, CRPS, for amounts."""

    losses: Floats
    rivals: Mapping[str, Floats]
    weights: Floats
    groups: Ints  # which are taken to be independent
    calibration: Calibration
    missed: Floats | None = None  # its mean estimates how much lower the truth's loss would be

    def mean(self, losses: Floats) -> float:
        return float(np.average(losses, weights=self.weights))

    @cached_property
    def best_rival(self) -> str:
        """One that is never wrong shows only that the demonstrator always does the same."""
        means = {name: self.mean(losses) for name, losses in self.rivals.items()}
        return min(means, key=lambda name: means[name] if means[name] > 1e-12 else np.inf)

    def noise(self, amounts: Floats) -> float:
        """How far luck could well move the mean of some amounts per decision."""
        if (count := int(self.groups.max()) + 1) < 2:
            return np.inf
        strays = np.bincount(self.groups, self.weights * (amounts - self.mean(amounts)))
        error = np.sqrt(strays @ strays * count / (count - 1)) / self.weights.sum()
        return float(stdtrit(count - 1, _SURE) * error)

    def is_clear(self, gains: Floats) -> bool:
        return self.mean(gains) > self.noise(gains) + 1e-12


def independent_groups(episodes: Ints) -> Ints:
    """The episodes or, if they are few, stretches of time."""
    labels, groups = distinct(episodes)
    if len(labels) >= _ENOUGH_EPISODES:
        return groups
    return distinct(np.arange(len(episodes)) * _ENOUGH_EPISODES // len(episodes))[1]


@dataclass(frozen=True)
class Choices:
    """Situations that each offer some options, and the decisions that took one."""

    situations: Segments
    chances: Floats  # of each option
    taken: Ints  # each decision's option
    weights: Floats
    groups: Ints

    def forecast(self, habits: Ints, moves: Ints | None = None, name: str = HABIT) -> Forecast:
        """`habits` says which options a rival of that `name` takes to be the same, and `moves`
        which to count together in looking for what the model misses.
        """
        even = self.situations.spread(1 / self.situations.sizes)
        rivals = {CHANCE: self._briers(even)}
        if len(self.situations) > 1:  # or there is nothing to ignore, and no model could do better
            rivals[name] = self._crossed(self._habit, even, habits)
        missed = None if moves is None else self._crossed(self._missed, self.chances, moves)
        losses = self._briers(self.chances)
        return Forecast(losses, rivals, self.weights, self.groups, self._calibration(), missed)

    def _briers(self, chances: Floats) -> Floats:
        return self.situations.brier_scores(chances[None])[0, self.taken]

    def _counts(self, weights: Floats) -> tuple[Floats, Floats]:
        """How often each option was taken, and how often it was offered."""
        taken = totals_by(self.taken, weights / self.weights.mean(), len(self.chances))
        return taken, self.situations.spread(self.situations.sum(taken))

    def _crossed(self, measure: Callable[..., Floats], chances: Floats, kinds: Ints) -> Floats:
        """Each decision's measure, from how often the other folds took, were expected to take, and
        were offered each kind of option.
        """
        results, folds = np.empty(len(self.taken)), self.groups % _FOLDS
        for fold in range(_FOLDS):
            taken, offered = self._counts(self.weights * (folds != fold))
            totals = (
                np.bincount(kinds, each)[kinds] for each in (taken, offered * chances, offered)
            )
            results[folds == fold] = measure(*totals)[folds == fold]
        return results

    def _habit(self, taken: Floats, expected: Floats, offered: Floats) -> Floats:
        odds = (taken + 1e-9) / (expected + 1e-9)
        return self._briers(odds / self.situations.spread(self.situations.sum(odds)))

    def _missed(self, taken: Floats, expected: Floats, offered: Floats) -> Floats:
        """Two independent surprises have the mean product `|truth - chances|^2`, free of noise."""
        biases = (taken - expected) / np.maximum(offered, 1e-300)
        usual = self.situations.spread(self.situations.sum(self.chances * biases))
        return (biases - usual)[self.taken] / 2

    def _calibration(self) -> Calibration:
        real = self.situations.spread(self.situations.sizes > 1)  # a lone option is no forecast
        real |= not real.any()
        taken, offered = self._counts(self.weights)
        chances, taken, offered = self.chances[real], taken[real], offered[real]
        bins = distinct(_BINS.searchsorted(chances))[1]
        total, found, expected, variance = (
            np.bincount(bins, each)
            for each in (offered, taken, offered * chances, offered * chances * (1 - chances))
        )
        noise = np.sqrt(np.maximum(variance, 0))
        miss = np.maximum(np.abs(found - expected) - 2 * noise, 0).sum() / (2 * taken.sum())
        rare = expected / total <= _RARE
        seen, foreseen = found[rare].sum(), expected[rare].sum()
        larger = max(seen, foreseen, 1)
        rare_miss = max(abs(seen - foreseen) - 3 * np.sqrt(larger), 0) / larger
        return Calibration(
            expected / total, found / total, noise / total, float(miss), rare_miss=float(rare_miss)
        )


def forecast_of_draws(
    draws: Floats,
    actual: Floats,
    discrete: np.ndarray,
    weights: Floats,
    groups: Ints,
    random: np.random.Generator,
) -> Forecast:
    """From draws x decisions x entries of the model's actions, some entries being real numbers.

    Draws show what the policy really does, with its clipping and rounding; densities would not.
    """
    scales = np.where(np.ptp(actual, axis=0) > 0, actual.std(axis=0), 1)

    def apart(these: Floats, those: Floats) -> Floats:
        return np.where(discrete, these != those, np.abs(these - those) / scales).mean(axis=(0, 2))

    def losses(guesses: Floats) -> Floats:
        return apart(guesses, actual) - apart(guesses, np.roll(guesses, 1, axis=0)) / 2

    others = actual[random.choice(len(actual), draws.shape[:2], p=weights / weights.sum())]
    reals = draws[..., ~discrete], actual[:, ~discrete]
    calibration = _coverage(*reals, weights, random)
    return Forecast(losses(draws), {HABIT: losses(others)}, weights, groups, calibration)


def _coverage(
    draws: Floats, actual: Floats, weights: Floats, random: np.random.Generator
) -> Calibration:
    """An action's rank among draws of a calibrated policy is uniform, if ties are broken by lot."""
    tied = np.isclose(draws, actual, rtol=1e-6, atol=0)
    below, ties = ((draws < actual) & ~tied).sum(axis=0), tied.sum(axis=0)
    ranks = (below + random.random(actual.shape) * (ties + 1)) / (len(draws) + 1)
    inside = np.abs(2 * ranks - 1)[..., None] <= _COVERAGES
    observed = np.average(inside.mean(axis=1), axis=0, weights=weights)
    noise = np.sqrt(_COVERAGES * (1 - _COVERAGES) / len(actual))
    narrow, wide = ((sign * (_COVERAGES - observed) - 2 * noise).max() for sign in (1, -1))
    miss = max(narrow, 0) if narrow > min(wide, 0.05) else -max(wide, 0)
    return Calibration(_COVERAGES, observed, noise, float(miss), is_of_intervals=True)
