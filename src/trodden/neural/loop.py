"""The one loop of the adversarial methods: act, update each reward term, improve the policy."""

from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from trodden._core.arrays import Floats
from trodden.neural.anchoring import Demonstrated
from trodden.neural.attribution import Steps, persistence
from trodden.neural.collecting import Collector, NotFinite
from trodden.neural.compiling import compiled, jax
from trodden.neural.descent import blended
from trodden.neural.distance import Distance
from trodden.neural.entropies import EntropyEstimate
from trodden.neural.experience import Experience
from trodden.neural.heads import Head
from trodden.neural.learners import Goal, Learner
from trodden.neural.networks import Array, Weights
from trodden.neural.policy import NeuralPolicy
from trodden.neural.rewards import Player, RewardTerm
from trodden.neural.scoring import episode_codes
from trodden.neural.shown import Shown

_WARM_UP = 10  # updates in which a cloned policy waits for the discriminator and the critic
_KEPT_AT = (0.5, 0.6, 0.7, 0.8, 0.9)  # shares of the training
_REFIT_STEPS = 10_240
_UNTRAINED = 0.25  # the share of a cold start's training that goes without persistence
_AVERAGED = 0.2  # the share of the updates so far that the running average spans


@dataclass(frozen=True)
class Recipe:
    """The parts of a method. Equal recipes share their compiled code."""

    head: Head
    entropy: EntropyEstimate
    terms: tuple[RewardTerm, ...]
    learner: Learner


@dataclass(frozen=True)
class Schedule:
    """The numbers that steer each update. They are inputs, so changing one compiles nothing."""

    updates: int
    warm: bool
    alpha: float
    discount: float
    anchor: float

    def at(self, number: int, learner: Learner) -> Floats:
        """Alpha, discount, anchor, pace, the newest policy's share of the average, and progress."""
        pace = learner.pace(number / self.updates)
        if self.warm:
            pace *= min(number / _WARM_UP, 1) ** 2
        share, done = 1 / (1 + _AVERAGED * number), number / self.updates
        return np.array([self.alpha, self.discount, self.anchor, pace, share, done], np.float32)


class State(NamedTuple):
    learner: Any
    terms: tuple[Any, ...]
    average: Weights  # of the policy over recent updates, which evens out the game's swings
    persistence: Array


class Batches(NamedTuple):
    """All that one update takes from the host."""

    endings: Array  # whether each of the latest steps terminated
    judged: Experience  # flat, for the reward terms to learn from
    studied: Experience  # for the learner
    shown: Steps | None
    bounds: Array
    drawn: list[Any]  # the learner's random numbers, and then each term's


@compiled(static_argnums=0)
def improve(
    recipe: Recipe, state: State, batches: Batches, settings: Array
) -> tuple[State, dict[str, Array]]:
    alpha, discount, anchor, pace, share, done = settings
    head, weights = recipe.head, state.learner.policy.weights
    player = Player(head, weights, alpha, discount, done, batches.endings)
    terms, payments = [], []
    measures: dict[str, Array] = {}
    for term, own, drawn in zip(recipe.terms, state.terms, batches.drawn[1:], strict=True):
        own, measured = term.update(own, player, batches.judged, drawn)
        terms.append(own)
        payments.append(term.pay(own, player, batches.studied.flat()))
        measures |= measured
    goal = Goal(
        head,
        recipe.entropy,
        alpha,
        discount,
        sum(payment.rewards for payment in payments),
        sum(payment.absorbing for payment in payments),
        state.persistence,
        pace,
        batches.bounds,
        batches.shown and Demonstrated.of(batches.shown, head, weights, state.persistence),
        anchor,
    )
    learner, measured = recipe.learner.update(
        state.learner, batches.studied, goal, batches.drawn[0]
    )
    measures |= measured
    average = blended(state.average, learner.policy.weights, share)
    return State(learner, tuple(terms), average, state.persistence), measures


@dataclass(frozen=True)
class Progress:
    """All that changes in training, apart from the environments. Its arrays are NumPy's."""

    state: State
    updates: int = 0
    # Each update's measures. Later progress appends to the same list, so that it is never copied.
    log: list[dict[str, float]] = field(default_factory=list)
    # The steps, averaged weights and persistence at some late points, to fall back on.
    earlier: tuple[tuple[int, Weights, Array], ...] = ()

    @property
    def history(self) -> dict[str, Floats]:
        rows = self.log[: self.updates]
        return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}


@dataclass
class Loop:
    recipe: Recipe
    schedule: Schedule
    start: NeuralPolicy
    shown: Shown | None  # None under a reward that is given
    collector: Collector
    random: np.random.Generator

    def __post_init__(self) -> None:
        units, self.replay = self.start.action_units, self.recipe.learner.replay()
        bounds = units.standard(np.stack([units.low, units.high]))
        self._bounds = bounds[:, : self.start.head.action.reals]
        self._ahead: Experience | None = None
        if self.shown is not None:
            self.distance = Distance(self.shown)
            self._codes = episode_codes(self.start, self.shown.pairs)

    def begin(self, hidden: tuple[int, ...], terms: tuple[Any, ...]) -> Progress:
        """`terms` has the first state of each reward term."""
        head, weights = self.recipe.head, self.start.weights
        learner = self.recipe.learner.start(head, weights, hidden, self.schedule.warm, self.random)
        return Progress(State(learner, terms, weights, np.float32(self.start.persistence)))

    def advanced(self, progress: Progress) -> Progress:
        """After one more update. Raises `NotFinite` rather than return a spoiled state."""
        state, number, shown = progress.state, progress.updates + 1, self.shown
        done = number / self.schedule.updates
        latest = self._ahead or self._collect(state)
        settings = self.schedule.at(number, self.recipe.learner)
        result = improve(self.recipe, state, self._batches(latest, done), settings)
        # While that runs. A learner with a replay buffer can use the steps of a policy one behind.
        self._ahead = self._collect(state) if self.replay is not None and done < 1 else None
        steps = number * self.recipe.learner.rows
        measures = {"steps": steps, "terminations": latest.terminated.mean()}
        if shown is not None:
            measures["distance"] = self.distance(shown.lens(self.recipe.head, latest))
        state, measured = jax.device_get(result)
        measures = measured | measures
        weights = (("policy", leaf) for leaf in jax.tree.leaves(state.average))
        for name, values in [*measures.items(), *weights]:
            if not np.isfinite(values).all():
                raise NotFinite(f"the {name.replace('_', ' ')} is no longer a finite number")
        if shown is not None and number in self._refits:
            fitted = persistence(replace(self.start, weights=state.average), shown)
            state = state._replace(persistence=np.float32(fitted))
        progress.log.append({name: float(value) for name, value in measures.items()})
        earlier = progress.earlier
        if number in (int(share * self.schedule.updates) for share in _KEPT_AT):
            earlier += ((steps, state.average, state.persistence),)
        return Progress(state, number, progress.log, earlier)

    @property
    def _refits(self) -> range:
        """The updates after which the persistence is fitted. Then the policy settles to the last.

        An untrained component does the same in every state. If episodes kept to one, each would
        drift to its nearest mode, and a mode that was nobody's nearest would never be visited.
        """
        updates, every = self.schedule.updates, max(_REFIT_STEPS // self.recipe.learner.rows, 2)
        first = 1 if self.schedule.warm else ceil(_UNTRAINED * updates)
        return range(first, ceil(updates / 2), every)

    def _collect(self, state: State) -> Experience:
        weights, persistence = state.learner.policy.weights, float(state.persistence)
        policy = replace(self.start, weights=weights, persistence=persistence)
        return self.collector.collect(policy, self.recipe.learner.length, self.random)

    def _batches(self, latest: Experience, done: float) -> Batches:
        head, learner = self.recipe.head, self.recipe.learner
        random, shown = self.random, self.shown
        judged, studied, steps = latest.flat(), latest, None
        if self.replay is not None:
            self.replay.add(latest)
            judged, studied = self.replay.rows(random, learner.rows), self.replay.sample(random)
        revives = head.action.choices and head.gate == "sparsemax"
        if shown is not None and shown.pairs.acted and (self.schedule.anchor or revives):
            steps = Steps.of(shown, self._codes, shown.draw(random, learner.rows))
        drawn = [learner.draw(head, random)]
        drawn += [
            shown and term.draw(shown, learner.rows, done, random) for term in self.recipe.terms
        ]
        return Batches(latest.terminated, judged, studied, steps, self._bounds, drawn)

    def policy(self, progress: Progress) -> NeuralPolicy:
        return self._policy(progress.state.average, progress.state.persistence)

    def fallbacks(self, progress: Progress) -> list[tuple[int, NeuralPolicy]]:
        """With their steps, latest first."""
        return [(steps, self._policy(*parts)) for steps, *parts in reversed(progress.earlier)]

    def _policy(self, weights: Weights, persistence: Array) -> NeuralPolicy:
        return replace(self.start, weights=weights, persistence=float(persistence)).calm()
