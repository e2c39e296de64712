"""AIRL's reward (Fu, Luo and Levine, 2018), which parts what is wanted from how to get there."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trodden._core.errors import check_number, check_whole
from trodden.model.registry import register
from trodden.neural.compiling import jax, jnp
from trodden.neural.descent import Trained, blended, rows_of, shuffles
from trodden.neural.discriminator import confusion, places_between, steepness
from trodden.neural.experience import ACTIONS, STATES, Experience, Lens
from trodden.neural.heads import Head
from trodden.neural.networks import Array, Weights, forward, new_weights
from trodden.neural.policy import with_codes
from trodden.neural.rewards import MINIBATCH, Payment, Player, RewardNetwork, RewardTerm
from trodden.neural.shown import Shown
from trodden.neural.units import Layout

_LEAST_LOG = -6.0  # per entry; a far less likely action would leave the reward nothing to explain
_POTENTIAL_UNIT = 10.0  # a value sums many rewards
_WIDE, _MARGIN = 3.0, 1.0  # in standard deviations of the demonstrations, and in units of reward
_AVERAGED = 0.3  # the share of the updates so far that the kept reward's average spans


def shaped(
    reward: Array, potential: Array, next_potential: Array, terminated: Array, discount: Array
) -> Array:
    """`g + discount * h(s') - h(s)`. The potential after a termination is 0."""
    return reward + discount * jnp.where(terminated, 0, next_potential) - potential


def logit(score: Array, log_probability: Array, alpha: Array) -> Array:
    """Of the chance that a step is the demonstrator's."""
    return score - alpha * log_probability


def against_entropy(rewards: Array, player: Player, batch: Experience) -> Payment:
    """A reward that is meant to be traded against the entropy of a whole action.

    Learners take the entropy per entry, and give the absorbing state its average. Here it has none.
    """
    some = rows_of(batch, slice(MINIBATCH))
    policy = player.head(player.weights, some.inputs)
    logs = jnp.maximum(policy.log_probability(some.actions) / policy.entries, _LEAST_LOG)
    return Payment(rewards / policy.entries, player.alpha * logs.mean())


class Parts(NamedTuple):
    networks: Trained  # the reward g, and the potential h
    average: Weights  # of g
    updates: Array
    # Where the demonstrations have no actions: a guess at them, from the learner's own moves.
    guesser: Trained | None
    moves: Lens


@register("reward term", "shaped discriminator")
@dataclass(frozen=True, kw_only=True)
class ShapedDiscriminator(RewardTerm):
    """A classifier whose logit is `g(s) + discount * h(s') - h(s) - alpha * log pi(a | s)`.

    Attributes:
        actions: Let `g` depend on the action too. It can then hide the dynamics, and carries over
            to a changed world less well.
        penalty: The weight of the squared gradient of `g`.
        doubt: The weight of a prior that `g` is lower elsewhere than where the demonstrator goes.
            Without it, a learner in a changed world finds peaks that no data ever spoke against.
        rate: Adam's.
        epochs: Passes over each batch.
    """

    actions: bool = False
    penalty: float = 0.1
    rate: float = 3e-3
    doubt: float = 0.3
    epochs: int = 4

    def __post_init__(self) -> None:
        check_number("penalty", self.penalty, 0)
        check_number("doubt", self.doubt, 0)
        check_number("rate", self.rate, 0)
        check_whole("epochs", self.epochs, 1)

    @property
    def _lens(self) -> Lens:
        return ACTIONS if self.actions else STATES

    def start(self, shown: Shown, hidden: tuple[int, ...], random: np.random.Generator) -> Parts:
        head = shown.policy.head
        networks = [
            new_weights([lens.width(head), *hidden, 1], random, 0.1)
            for lens in (self._lens, STATES)
        ]
        guesser = None if shown.pairs.acted else _inverse(head).new_weights(hidden, random)
        return Parts(
            Trained.start(networks),
            networks[0],
            np.float32(0),
            None if guesser is None else Trained.start(guesser),
            shown.lens,
        )

    def draw(self, shown: Shown, rows: int, progress: float, random: np.random.Generator) -> Any:
        own = shuffles(random, rows, self.epochs, MINIBATCH)
        steps = shown.steps(shown.draw(random, *own.shape, moving=True))
        shape = len(own), MINIBATCH // 4, self._lens.width(shown.policy.head)
        wide = _WIDE * random.standard_normal(shape, dtype=np.float32)
        return own, steps, (places_between(own, random), wide), np.float32(max(1, shown.spacing))

    def _scores(self, networks: list[Weights], player: Player, steps: Experience) -> Array:
        head, (reward, potential) = player.head, networks
        both = jnp.stack([steps.inputs, steps.next_inputs])[..., :-1]
        now, then = _POTENTIAL_UNIT * forward(potential, head.observation.features(both))[..., 0]
        earned = forward(reward, self._lens(head, steps))[..., 0]
        return shaped(earned, now, then, steps.terminated, player.discount)

    def update(
        self, state: Parts, player: Player, batch: Experience, drawn: Any
    ) -> tuple[Parts, dict[str, Array]]:
        head, guesser, (own, shown, between, spacing) = player.head, state.guesser, drawn
        if guesser is not None:
            guesser = _practised(guesser, state.moves, head, batch, own)
            batch, shown = (_guessed(guesser.weights, state.moves, head, s) for s in (batch, shown))

        def logs(steps: Experience) -> Array:
            policy = head(player.weights, steps.inputs)
            return jnp.maximum(policy.log_probability(steps.clipped), _LEAST_LOG * policy.entries)

        def loss(networks: list[Weights], minibatch: Any) -> Array:
            *sides, (between, wide) = minibatch
            logits = [
                logit(self._scores(networks, player, s), log, player.alpha) for s, log in sides
            ]
            ours, theirs = (self._lens(head, steps) for steps, _ in sides)
            excess = forward(networks[0], wide) - forward(networks[0], theirs).mean()
            return (
                confusion(*logits)
                + self.doubt * jax.nn.relu(excess + _MARGIN).mean()
                + self.penalty * spacing * steepness(networks[0], ours, theirs, between)
            )

        minibatches = rows_of((batch, logs(batch)), own), (shown, logs(shown)), between
        networks, mean_loss = state.networks.descend(loss, minibatches, self.rate)
        average = blended(state.average, networks.weights[0], 1 / (1 + _AVERAGED * state.updates))
        state = Parts(networks, average, state.updates + 1, guesser, state.moves)
        return state, {"discriminator_loss": mean_loss}

    def pay(self, state: Parts, player: Player, batch: Experience) -> Payment:
        return against_entropy(self._scores(state.networks.weights, player, batch), player, batch)

    def network(self, state: Parts) -> RewardNetwork:
        return RewardNetwork(state.average, self._lens, False)


def _inverse(head: Head) -> Head:
    """From a move to the action that made it."""
    return Head(Layout(2 * head.observation.width), head.action, 1, "softmax", 1, head.floor)


def _guess(weights: Weights, moves: Lens, head: Head, steps: Experience) -> Any:
    return _inverse(head)(weights, with_codes(moves(head, steps), jnp.zeros(steps.stopped.shape)))


def _practised(
    guesser: Trained, moves: Lens, head: Head, batch: Experience, rows: Array
) -> Trained:
    def loss(weights: Weights, steps: Experience) -> Array:
        return -_guess(weights, moves, head, steps).log_probability(steps.clipped).mean()

    return guesser.descend(loss, rows_of(batch, rows), 3e-3)[0]


def _guessed(weights: Weights, moves: Lens, head: Head, steps: Experience) -> Experience:
    component = jnp.zeros(steps.stopped.shape)
    return steps._replace(clipped=_guess(weights, moves, head, steps).action(component, None))
