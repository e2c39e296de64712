"""The evidence about a neural model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, Ints, offsets_of, ranges, totals_by
from trodden._core.errors import InputError
from trodden._core.seeds import generator
from trodden.data.demonstrations import Demonstrations
from trodden.data.making import opened
from trodden.data.segments import Segments
from trodden.envs.pairs import Pairs
from trodden.envs.rollouts import random_actor, record
from trodden.neural.distance import Distance
from trodden.neural.fit import NeuralFit
from trodden.neural.heads import Mixture
from trodden.neural.policy import NO_COMPONENT, next_action
from trodden.neural.scoring import episode_codes, score
from trodden.neural.shown import Shown
from trodden.report.forecasts import Choices, Forecast, forecast_of_draws, independent_groups
from trodden.report.neural_checks import Trial, of_neural_fit
from trodden.report.reviews import ActionTable, Review
from trodden.report.verdict import Finding

_MOST_DECISIONS, _MOST_NUMBERS = 10_000, 30_000_000  # that are predicted, or rolled out
_LEAST_EPISODES, _MOST_EPISODES = 5, 100
_DRAWS = 39  # which leave an action 40 ranks, so that each central range has whole ones
_RESAMPLES = 8
_MADE_UP = 2000  # observations


@dataclass(frozen=True)
class Sample:
    """Some observations, and what the policy makes of them."""

    observations: Floats
    mixture: Mixture
    pairs: Pairs | None  # if they were demonstrated


class NeuralReview(Review[NeuralFit]):
    def _pairs(self, demos: Demonstrations[Any], states_only: bool = False) -> Pairs:
        policy = self.fit.policy
        return Pairs.of(
            demos, policy.observation_space, policy.action_space, "the model", states_only
        )

    @cached_property
    def pairs(self) -> Pairs | None:
        demos = self.demos
        return None if demos is None else self._pairs(demos, not demos.actions.filled.any())

    @cached_property
    def scores(self) -> dict[str, Any]:
        return score(self.fit.policy, self.pairs) if self.pairs and self.pairs.acted else {}

    @property
    def _most_rows(self) -> int:
        return min(_MOST_DECISIONS, _MOST_NUMBERS // self.fit.policy.observation_space.size)

    @cached_property
    def in_sample(self) -> bool:
        """A policy's units hold the means of what it learned from, which tell two sets apart."""
        fit, pairs = self.fit, self.pairs
        if pairs is None or pairs.opens.sum() != fit.facts["episodes"]:
            return False
        if fit.method.thin > 1 or fit.borrowing:
            return True
        policy = fit.policy
        real = policy.standard(pairs.observations)[:, : policy.head.observation.reals]
        is_centred = np.allclose(real.mean(axis=0, dtype=float), 0, atol=1e-4)
        return len(pairs) == fit.facts["decisions"] and (bool(policy.encoder) or is_centred)

    @cached_property
    def sample(self) -> Sample:
        """Demonstrated observations; or else its own, or else some like those it learned from."""
        policy, random = self.fit.policy, generator(self.seed)
        if (pairs := self.pairs or self.runs) is None:
            units, space = policy.observation_units, policy.observation_space
            if policy.encoder:
                rows = space.middle[None]
            else:
                reals = units.centre + units.scale * random.normal(size=(_MADE_UP, space.size))
                low, high = np.where(space.discrete, [space.low, space.high], 0)
                options = random.integers(low, high + 1, reals.shape)
                rows = np.where(space.discrete, options, reals.clip(space.low, space.high))
            return Sample(rows, policy.mixture(rows, np.zeros(len(rows), dtype=int)), None)
        kept = random.permutation(len(pairs)) < self._most_rows
        codes = episode_codes(policy, pairs) if pairs.acted else pairs.episodes % policy.head.codes
        mixture = policy.mixture(pairs.observations[kept], codes[kept])
        return Sample(pairs.observations[kept], mixture, self.pairs and pairs.take(kept))

    @cached_property
    def likeliest(self) -> Floats:
        """The action for each of the sample's observations."""
        return self.fit.policy.users_actions(self.sample.mixture.likeliest())

    @cached_property
    def forecast(self) -> Forecast | None:
        if self.pairs is None or not self.pairs.acted:
            return None
        policy, mixture, pairs = self.fit.policy, self.sample.mixture, self.sample.pairs
        assert pairs is not None
        space, groups = policy.action_space, independent_groups(pairs.episodes)
        if not policy.head.action.reals:
            return self._choices(mixture, pairs, groups)
        random, none = generator(self.seed), np.full(len(pairs), NO_COMPONENT)
        drawn = next_action(mixture, none, 0.0, policy.head.noise(random, _DRAWS, len(pairs)))[0]
        draws = policy.users_actions(drawn.reshape(-1, space.size)).reshape(drawn.shape)
        actual = pairs.actions.clip(space.low, space.high)
        return forecast_of_draws(draws, actual, space.discrete, pairs.weights, groups, random)

    def _choices(self, mixture: Mixture, pairs: Pairs, groups: Ints) -> Forecast:
        """Each entry of each action is a decision of its own."""
        policy = self.fit.policy
        sizes = np.array(policy.head.action.choices)
        offered = np.arange(sizes.max()) < sizes[:, None]
        situations = Segments(offsets_of(np.tile(sizes, len(pairs))))
        options = (pairs.actions - policy.action_space.low).ravel().astype(int)
        taken = situations.offsets[:-1] + options
        chances = mixture.chances[:, offered].ravel().astype(float)
        weights, groups = np.repeat(pairs.weights, len(sizes)), np.repeat(groups, len(sizes))
        habits = np.tile(np.arange(sizes.sum()), len(pairs))
        return Choices(situations, chances, taken, weights, groups).forecast(habits)

    @cached_property
    def action_table(self) -> ActionTable | None:
        policy, pairs = self.fit.policy, self.pairs
        seen, done = policy.observation_space, policy.action_space
        if not (seen.is_choice and done.is_choice):
            return None
        states, actions = seen.options(), done.options()
        chances = policy.mixture(states, np.zeros(len(states), dtype=int)).chances.ravel()
        taken: Floats = np.zeros(len(chances))
        if pairs and pairs.acted:
            places = (pairs.observations - seen.low) * len(actions) + pairs.actions - done.low
            taken = totals_by(places.ravel().astype(int), pairs.weights, len(chances))
        cells = np.divmod(np.arange(len(chances)), len(actions))
        return ActionTable.of(seen.build(states), done.build(actions), cells, chances, taken)

    @cached_property
    def _plan_of_runs(self) -> dict[str, int]:
        """As long as the demonstrations if those were cut off, and otherwise with time to spare."""
        longest, cut_off = self.fit.facts["longest_episode"], True
        if self.demos is not None:
            lengths = self.demos.true_lengths
            longest, cut_off = int(lengths.max()), np.median(lengths) >= 0.9 * lengths.max()
        episodes = int(np.clip(self._most_rows // longest, _LEAST_EPISODES, _MOST_EPISODES))
        length = longest if cut_off else 2 * longest
        return {"episodes": episodes, "length": length, "seed": self.seed}

    @cached_property
    def runs(self) -> Pairs | None:
        """The policy's own episodes: in the environment given, or else in the one it knows."""
        plan: dict[str, Any] = self._plan_of_runs
        try:
            return self._pairs(self.fit.sample(env=self.env, **plan))
        except InputError:
            if self.env is not None:
                raise
            return None

    @cached_property
    def trial(self) -> Trial | None:
        if self.pairs is None or self.runs is None:
            return None
        policy, pairs, random = self.fit.policy, self.pairs, generator(self.seed)
        with opened(self.fit.env if self.env is None else self.env) as env:
            aimless = self._pairs(record(env, random_actor(env, random), **self._plan_of_runs))
        shown = Shown.of(pairs, policy)
        distance = Distance(shown)

        def far(other: Pairs) -> float:
            steps = Shown.of(other, policy).steps(slice(None), moving=not pairs.acted)
            return distance(shown.lens(policy.head, steps))

        # How far as many of the demonstrator's own episodes would lie, to judge by resamples.
        starts = np.flatnonzero(pairs.opens)
        sizes, count = np.diff(starts, append=len(pairs)), len(self.runs.demos)
        draws = random.integers(len(starts), size=(_RESAMPLES, min(count, len(starts))))
        luck = np.mean([distance(shown.features(ranges(starts[d], sizes[d]))) for d in draws])
        lengths = (float(each.demos.true_lengths.mean()) for each in (self.runs, pairs))
        noise = float(luck * np.sqrt(1 + min(count / len(starts), 1)))
        return Trial(count, far(self.runs), far(aimless), noise, *lengths)

    def findings(self) -> list[Finding]:
        return list(of_neural_fit(self, self.trial))
