"""The one loop of the adversarial methods: act, update each reward term, improve the policy."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np

from trodden._core.arrays import Floats
from trodden._core.seeds import generator
from trodden.neural.attribution import persistence
from trodden.neural.collecting import Collector, NotFinite
from trodden.neural.descent import blended
from trodden.neural.distance import Distance
from trodden.neural.entropies import EntropyEstimate
from trodden.neural.experience import Experience, Shown
from trodden.neural.heads import Head
from trodden.neural.learners import Goal, Learner, LearnerState
from trodden.neural.networks import Array, Weights
from trodden.neural.policy import NeuralPolicy
from trodden.neural.rewards import RewardTerm
from trodden.neural.scoring import episode_codes

_GROUPS = 4  # of environments, whose spread shows how sure a distance is
_TRIAL_STEPS = 256  # at least, for each copy
_WARM_UP = 10  # updates in which a cloned policy waits for the discriminator and the critic
_LAST_PACE = 0.03
_AVERAGED = 0.2  # the share of the updates so far that the running average spans


@dataclass(frozen=True)
class Recipe:
    """The parts of a method. Equal recipes share their compiled code."""

    head: Head
    entropy: EntropyEstimate
    terms: tuple[RewardTerm, ...]
    learner: Learner
    anchor: float


@dataclass(frozen=True)
class Schedule:
    """The numbers that steer each update. They are inputs, so changing one compiles nothing."""

    updates: int
    warm: bool
    alpha: float
    discount: float

    def at(self, number: int) -> Floats:
        """Alpha, the discount, the learner's pace, and the newest policy's share of the average."""
        pace = _LAST_PACE ** (number / self.updates)
        if self.warm:
            pace *= min(number / _WARM_UP, 1) ** 2
        return np.array(
            [self.alpha, self.discount, pace, 1 / (1 + _AVERAGED * number)], dtype=np.float32
        )


class State(eqx.Module):
    learner: LearnerState
    terms: tuple[Any, ...]
    average: Weights  # of the policy over recent updates, which evens out the game's swings
    persistence: Array


@partial(jax.jit, static_argnums=0)
def improve(
    recipe: Recipe,
    state: State,
    experience: Experience,
    drawn: Any,
    settings: Array,
) -> tuple[State, dict[str, Array]]:
    alpha, discount, pace, share = settings
    updates = [
        term.update(own, recipe.head, experience.flat(), draws)
        for term, own, draws in zip(recipe.terms, state.terms, drawn[1:], strict=True)
    ]
    terms, payments = zip(*updates, strict=True)
    rewards, absorbing = sum(p.rewards for p in payments), sum(p.absorbing for p in payments)
    goal = Goal(
        recipe.head,
        recipe.entropy,
        alpha,
        discount,
        rewards,
        absorbing,
        state.persistence,
        pace,
        recipe.anchor,
    )
    learner, measures = recipe.learner.update(state.learner, experience, goal, drawn[0])
    for payment in payments:
        measures |= payment.measures
    average = blended(state.average, learner.policy.weights, share)
    return State(learner, terms, average, state.persistence), measures


@dataclass(frozen=True)
class Progress:
    """All that changes in training, apart from the environments. Its arrays are NumPy's."""

    state: State
    updates: int = 0
    # Each update's measures. Later progress appends to the same list, so that it is never copied.
    log: list[dict[str, float]] = field(default_factory=list)

    @property
    def history(self) -> dict[str, Floats]:
        rows = self.log[: self.updates]
        return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}


@dataclass
class Loop:
    recipe: Recipe
    schedule: Schedule
    start: NeuralPolicy
    shown: Shown
    collector: Collector
    random: np.random.Generator

    def __post_init__(self) -> None:
        self._distance = Distance(self.shown)
        self._codes = episode_codes(self.start, self.shown.pairs)

    def begin(self, hidden: tuple[int, ...]) -> Progress:
        head, weights = self.recipe.head, self.start.weights
        learner = self.recipe.learner.start(head, weights, hidden, self.schedule.warm, self.random)
        terms = tuple(term.start(head, hidden, self.random) for term in self.recipe.terms)
        return Progress(State(learner, terms, weights, np.float32(self.start.persistence)))

    def advanced(self, progress: Progress) -> Progress:
        """After one more update. Raises `NotFinite` rather than return a spoiled state."""
        learner, random, state = self.recipe.learner, self.random, progress.state
        number = progress.updates + 1
        done = number / self.schedule.updates
        experience = self.collector.collect(
            state.learner.policy.weights, learner.length, random, float(state.persistence)
        )
        drawn = [learner.draw(self.shown, self._codes, random)]
        drawn += [term.draw(self.shown, learner.rows, done, random) for term in self.recipe.terms]
        result = improve(self.recipe, state, experience, drawn, self.schedule.at(number))
        distance = self._distance(experience.pairs(self.recipe.head))  # while that runs
        state, measures = jax.device_get(result)
        measures |= {"distance": distance, "steps": number * learner.rows}
        weights = (("policy", leaf) for leaf in jax.tree.leaves(state.average))
        for name, values in [*measures.items(), *weights]:
            if not np.isfinite(values).all():
                raise NotFinite(f"the {name.replace('_', ' ')} is no longer a finite number")
        if number % 10 == 1 and done < 0.5:  # then it is fixed, so that the policy can settle to it
            fitted = persistence(replace(self.start, weights=state.average), self.shown)
            state = replace(state, persistence=np.float32(fitted))
        progress.log.append({name: float(value) for name, value in measures.items()})
        return Progress(state, number, progress.log)

    def policy(self, progress: Progress) -> NeuralPolicy:
        state = progress.state
        return replace(self.start, weights=state.average, persistence=float(state.persistence))

    def distances(self, policy: NeuralPolicy, seed: int) -> Floats:
        """From fresh, whole episodes of a policy: one for each group of copies."""
        random, horizon, length = (
            generator(seed),
            self.collector.horizon,
            self.recipe.learner.length,
        )
        steps = horizon * -(-_TRIAL_STEPS // horizon)
        self.collector.restart(random, staggered=False)
        batches = [
            self.collector.collect(policy.weights, length, random, policy.persistence).pairs(
                policy.head
            )
            for _ in range(-(-steps // length))
        ]
        pairs = np.concatenate(batches)[:steps]
        groups = np.array_split(pairs, min(_GROUPS, pairs.shape[1]), axis=1)
        return np.array([self._distance(group) for group in groups])
