"""An actor-critic that learns from a replay buffer: with Tsallis entropy, a sparse actor-critic."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trodden._core.errors import check_number, check_whole
from trodden.model.registry import register
from trodden.neural.anchoring import Demonstrated, demonstration_cost, losing_cost
from trodden.neural.compiling import jax, jnp
from trodden.neural.descent import Trained, blended, rows_of
from trodden.neural.experience import Experience
from trodden.neural.gates import safe_log
from trodden.neural.heads import Head, Mixture, Noise, one_hot, pick
from trodden.neural.learners import LAST_PACE, Goal, Learner
from trodden.neural.networks import Array, Weights, new_weights
from trodden.neural.replay import Replay

_REUSES = 2  # of each row that is drawn from the buffer, since paying a row costs too
_ACTOR_ROWS = 64
_COLD_RESTRAINT, _COLD_RATE = 0.05, 2.5  # factors, where there is no warm start to lose
_TARGET_BLEND, _LAGGING_BLEND = 0.02, 0.002  # for each update
_UNIT = 2.0  # of the critic's output. In larger ones, Adam's jitter hides what an action changes.
_OUTSIDE = 0.05  # the cost of a mean beyond the bounds, where the critic has no slope
_ANCHOR_UNIT = 0.25  # advantages are not standardised here, and are usually about this large


class ActorCritic(NamedTuple):
    policy: Trained
    critic: Trained
    target: Weights  # the critic's running average
    lagging: Weights  # the policy's
    warm: Array


class Returns(NamedTuple):
    """For each flat row, `Q = earned + onward * V`, with `V` of the state after row `last`."""

    earned: Array
    onward: Array
    last: Array


def returns(experience: Experience, goal: Goal, bonuses: Array, span: int) -> Returns:
    """Over `span` steps or up to the end of the episode or run. A bonus is for the next state."""
    batch, keep, runs = experience.flat(), goal.discount, experience.stopped.shape[1]
    rows = jnp.arange(len(batch.stopped))
    goes_on = ~batch.stopped & (rows < len(rows) - runs)
    after = jnp.where(goes_on, rows + runs, rows)
    paid = goal.rewards + keep * jnp.where(batch.terminated, goal.absorbing / (1 - keep), bonuses)
    step = jnp.where(batch.terminated, 0, keep)
    earned, onward, last = paid, step, rows
    for _ in range(span - 1):
        earned = paid + goes_on * keep * earned[after]
        onward, last = step * jnp.where(goes_on, onward[after], 1), last[after]
    return Returns(earned, onward, last)


def value(critic: Weights, head: Head, inputs: Array, reals: Array, options: Array) -> Array:
    """Each option of each choice adds its own output, so the mean over choices is exact."""
    hidden = jnp.concatenate([head.input.features(inputs), reals], axis=-1)
    for matrix, bias in critic[:-1]:
        hidden = hidden @ matrix + bias
        # Normalised layers bound the value of unseen actions, which makes a twin critic needless.
        hidden = jax.nn.relu(
            hidden * jax.lax.rsqrt((hidden**2).mean(axis=-1, keepdims=True) + 1e-5)
        )
    outputs = _UNIT * (hidden @ critic[-1][0] + critic[-1][1])
    return outputs[..., 0] + (outputs[..., 1:] * options).sum(axis=-1)


@register("learner", "off-policy")
@dataclass(frozen=True, kw_only=True)
class OffPolicy(Learner):
    """Earlier steps are paid afresh by the current reward each time that they are drawn.

    Attributes:
        updates: Of the critic and the policy, for each batch of new steps.
        minibatch: Rows for each update of the critic.
        span: The steps of reward in a target, before the critic's own estimate.
        capacity: The latest steps that are kept.
        width: Of the critic's two hidden layers.
        rate: Adam's for the policy, at full pace.
        critic_rate: Adam's.
        restraint: The cost of leaving the policy's running average, which keeps a critic's early
            mistakes from undoing the warm start.
    """

    hidden = (128, 128)
    steps = 400_000

    copies: int = 16
    length: int = 16
    exploration: float = 0.3
    updates: int = 64
    minibatch: int = 256
    span: int = 5
    capacity: int = 60_000
    width: int = 128
    rate: float = 3e-4
    critic_rate: float = 1e-3
    restraint: float = 20.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("updates", "minibatch", "span", "capacity", "width"):
            check_whole(name, getattr(self, name), 1)
        for name in ("rate", "critic_rate", "restraint"):
            check_number(name, getattr(self, name), 0)

    @property
    def _runs(self) -> int:
        return -(-self.updates * self.minibatch // (_REUSES * self.length))

    def pace(self, done: float) -> float:
        return 1 - (1 - LAST_PACE) * done

    def replay(self) -> Replay:
        return Replay(max(self.capacity // self.copies, self.length), self.length, self._runs)

    def start(
        self,
        head: Head,
        policy: Weights,
        hidden: tuple[int, ...],
        warm: bool,
        random: np.random.Generator,
    ) -> ActorCritic:
        inputs, outputs = head.input.width + head.action.reals, 1 + sum(head.action.choices)
        critic = new_weights([inputs, self.width, self.width, outputs], random, 0.1)
        critic = [(matrix / 2, bias) for matrix, bias in critic]
        return ActorCritic(
            Trained.start(policy), Trained.start(critic), critic, policy, np.bool_(warm)
        )

    def draw(self, head: Head, random: np.random.Generator) -> Any:
        pool = self._runs * self.length
        return head.noise(random, pool), (
            random.integers(pool, size=(self.updates, self.minibatch), dtype=np.int32),
            random.integers(self.rows, size=(self.updates, _ACTOR_ROWS), dtype=np.int32),
            head.noise(random, self.updates, 2, _ACTOR_ROWS),
        )

    def update(
        self, state: ActorCritic, experience: Experience, goal: Goal, drawn: Any
    ) -> tuple[ActorCritic, dict[str, Array]]:
        head, (noise, turns), batch = goal.head, drawn, experience.flat()
        targets, measures = _targets(state, experience, noise, goal, self.span)
        actions = jnp.split(head.action.features(batch.clipped), [head.action.reals], axis=-1)
        restraint = self.restraint * jnp.where(state.warm, 1, _COLD_RESTRAINT)
        rate = self.rate * goal.pace * jnp.where(state.warm, 1, _COLD_RATE)

        def turn(now: tuple[Trained, Trained], draws: Any) -> tuple[Any, dict[str, Array]]:
            (policy, critic), (rows, shown_rows, noise) = now, draws
            inputs = batch.inputs[jnp.resize(rows, (_ACTOR_ROWS,))]

            def critic_loss(weights: Weights) -> Array:
                values = value(weights, head, batch.inputs[rows], *rows_of(actions, rows))
                return ((values - targets[rows]) ** 2).mean()

            def actor_loss(weights: Weights) -> Array:
                given = head(weights, inputs)
                cost = restraint * _shift(given, head(state.lagging, inputs))
                cost -= _worth(critic.weights, given, inputs, noise, goal)
                if head.action.choices and head.gate == "sparsemax":
                    cost += losing_cost(given, _gains(critic.weights, given, inputs, goal))
                return cost.mean() + _held_to(rows_of(goal.shown, shown_rows), weights, given, goal)

            critic, value_loss = critic.step(critic_loss, self.critic_rate * goal.pace**0.5)
            policy, loss = policy.step(actor_loss, rate)
            return (policy, critic), {"policy_loss": loss, "value_loss": value_loss}

        (policy, critic), losses = jax.lax.scan(turn, (state.policy, state.critic), turns)
        target = blended(state.target, critic.weights, 1 - (1 - _TARGET_BLEND) ** self.updates)
        lagging = blended(state.lagging, policy.weights, 1 - (1 - _LAGGING_BLEND) ** self.updates)
        state = ActorCritic(policy, critic, target, lagging, state.warm)
        return state, measures | jax.tree.map(jnp.mean, losses)


def _is_option(head: Head) -> Array:
    """Choices x options; the rest pads a choice with fewer options than the others."""
    sizes = head.action.choices
    return np.arange(max(sizes, default=0)) < np.c_[list(sizes)]


def _options(head: Head, chances: Array) -> Array:
    """In the order of a one-hot action."""
    return chances[..., *np.nonzero(_is_option(head))]


def _targets(
    state: ActorCritic, experience: Experience, noise: Noise, goal: Goal, span: int
) -> tuple[Array, dict[str, Array]]:
    head, inputs = goal.head, experience.flat().next_inputs
    policy = head(state.policy.weights, inputs)
    actions = policy.action(pick(policy.weights, noise.component), noise)
    entropies = goal.entropy(policy, policy.log_probability(actions))
    reals = actions[:, : head.action.reals].clip(*goal.bounds)
    later = value(state.target, head, inputs, reals, _options(head, policy.chances))
    # Centred, so that the absorbing state has the average entropy.
    bonuses = goal.alpha * (entropies - entropies.mean())
    earned, onward, last = returns(experience, goal, bonuses, span)
    return earned + onward * later[last], {"entropy": entropies.mean(), "components": policy.in_use}


def _worth(critic: Weights, policy: Mixture, inputs: Array, noise: Noise, goal: Goal) -> Array:
    """Has the gradient of the value and entropy in each state, from two draws there.

    A drawn component or choice has no slope, so its chance carries the gradient, and each draw is
    the other's baseline.
    """
    head, fixed = goal.head, jax.lax.stop_gradient

    def drawn(noise: Noise) -> tuple[Array, Array]:
        component = pick(policy.weights, noise.component)
        actions = policy.action(component, noise)
        bonus = goal.alpha * goal.entropy(policy, policy.log_probability(actions))
        reals = actions[:, : head.action.reals].clip(*goal.bounds)
        chance = (policy.weights * one_hot(component, head.components)).sum(axis=-1)
        logs = safe_log(chance) + (policy.choice_logs(actions) if head.action.choices else 0)
        return value(critic, head, inputs, reals, _options(head, policy.chances)) + bonus, logs

    worths, logs = jax.vmap(drawn)(noise)
    outside = ((policy.means - policy.means.clip(*goal.bounds)) ** 2).sum(axis=-1)
    worth = (worths + fixed(worths - worths[::-1]) * (logs - fixed(logs))).mean(axis=0)
    return worth - _OUTSIDE * (_attention(policy) * outside).sum(axis=-1)


def _gains(critic: Weights, policy: Mixture, inputs: Array, goal: Goal) -> Array:
    """By how much each option is worth more than the policy's own choice, or 0."""
    head, policy = goal.head, jax.lax.stop_gradient(policy)
    reals = policy.likeliest()[:, : head.action.reals].clip(*goal.bounds)

    def worth(chances: Array) -> Array:
        return value(critic, head, inputs, reals, _options(head, chances)).sum()

    values = jax.grad(worth)(policy.chances)  # the critic is linear in them
    gains = values - (values * policy.chances).sum(axis=-1, keepdims=True)
    return jax.nn.relu(gains) * _is_option(head)


def _attention(policy: Mixture) -> Array:
    """Mostly the components in use, but the others too, so that they are fit to be taken up."""
    return 0.8 * jax.lax.stop_gradient(policy.weights) + 0.2 / policy.weights.shape[-1]


def _shift(policy: Mixture, other: Mixture) -> Array:
    """The squared change in each state, per entry of an action."""
    means = (_attention(other) * ((policy.means - other.means) ** 2).sum(axis=-1)).sum(axis=-1)
    chances = ((policy.chances - other.chances) ** 2).sum(axis=(-2, -1))
    return (means + chances) / policy.entries + ((policy.weights - other.weights) ** 2).sum(axis=-1)


def _held_to(shown: Demonstrated | None, weights: Weights, visited: Mixture, goal: Goal) -> Array:
    if shown is None:
        return 0
    return demonstration_cost(goal.head, weights, visited, shown, _ANCHOR_UNIT * goal.anchor).mean()
