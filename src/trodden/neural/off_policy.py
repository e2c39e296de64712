"""An actor-critic that learns from a replay buffer: with Tsallis entropy, a sparse actor-critic."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from trodden._core.errors import check_number, check_whole
from trodden.model.registry import register
from trodden.neural.anchoring import Demonstrated, demonstration_cost
from trodden.neural.descent import Trained, blended, rows_of
from trodden.neural.experience import Experience
from trodden.neural.heads import Head, Mixture, Noise, pick
from trodden.neural.learners import LAST_PACE, Goal, Learner
from trodden.neural.networks import Array, Weights, new_weights
from trodden.neural.replay import Replay

_REUSES = 2  # of each row that is drawn from the buffer, since paying a row costs too
_ACTOR_ROWS = 64
_COLD = 0.05  # of the restraint, when there is no warm start to lose
_TARGET_BLEND, _LAGGING_BLEND = 0.02, 0.002
_UNIT = 2.0  # of the critic's output. In larger ones, Adam's jitter hides what an action changes.
_OUTSIDE = 0.05  # the cost of a mean beyond the bounds, where the critic has no slope
_ANCHOR_UNIT = 0.25  # advantages are not standardised here, and are usually about this large


class ActorCritic(eqx.Module):
    policy: Trained
    critic: Trained
    target: Weights  # the critic's running average
    lagging: Weights  # the policy's
    restraint: Array


class Returns(NamedTuple):
    """`Q(inputs, actions) = earned + onward * Q(later) + open_steps * alpha * entropy(later)`."""

    inputs: Array
    actions: Array
    earned: Array
    onward: Array
    open_steps: Array
    later: Array


def returns(experience: Experience, goal: Goal, span: int) -> Returns:
    """For each flat row, over `span` steps or up to the end of its episode or run."""
    batch, keep, runs = experience.flat(), goal.discount, experience.stopped.shape[1]
    rows = jnp.arange(len(batch.stopped))
    goes_on = ~batch.stopped & (rows < len(rows) - runs)
    after = jnp.where(goes_on, rows + runs, rows)
    paid = goal.rewards + jnp.where(batch.terminated, keep / (1 - keep) * goal.absorbing, 0)
    step = jnp.where(batch.terminated, 0, keep)
    earned, onward, open_steps, last = paid, step, step, rows
    for _ in range(span - 1):
        earned = paid + goes_on * keep * earned[after]
        open_steps = step + goes_on * keep * open_steps[after]
        onward, last = step * jnp.where(goes_on, onward[after], 1), last[after]
    return Returns(batch.inputs, batch.clipped, earned, onward, open_steps, batch.next_inputs[last])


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
    span: int = 8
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
        return ActorCritic(Trained.start(policy), Trained.start(critic), critic, policy, np.float32(self.restraint * (1 if warm else _COLD)))

    def draw(self, head: Head, random: np.random.Generator) -> Any:
        shape = self.updates, self.minibatch
        return (
            random.integers(self._runs * self.length, size=shape, dtype=np.int32),
            random.integers(self.rows, size=(self.updates, _ACTOR_ROWS), dtype=np.int32),
            head.noise(random, *shape),
        )

    def update(
        self, state: ActorCritic, experience: Experience, goal: Goal, drawn: Any
    ) -> tuple[ActorCritic, dict[str, Array]]:
        table = returns(experience, goal, self.span)
        # Every component is valued in each of the actor's states, so more components get fewer.
        few = max(2 * _ACTOR_ROWS // max(goal.head.components, 2), 16)

        def step(now: ActorCritic, draws: Any) -> tuple[ActorCritic, dict[str, Array]]:
            rows, shown_rows, noise = draws
            batch, shown = rows_of(table, rows), rows_of(goal.shown, shown_rows)
            targets, measures = _targets(now, batch, noise, goal)
            inputs, noise = rows_of((batch.inputs, noise), slice(few))

            def critic_loss(weights: Weights) -> Array:
                actions = jnp.split(goal.head.action.features(batch.actions), [reals], axis=-1)
                return ((value(weights, goal.head, batch.inputs, *actions) - targets) ** 2).mean()

            def actor_loss(weights: Weights) -> Array:
                policy = goal.head(weights, inputs)
                cost = now.restraint * _shift(policy, goal.head(now.lagging, inputs))
                cost -= _worth(critic.weights, policy, inputs, noise, goal)
                return cost.mean() + _held_to(shown, weights, policy, goal)

            critic, measures["value_loss"] = now.critic.step(critic_loss, self.critic_rate * goal.pace**0.5)
            policy, measures["policy_loss"] = now.policy.step(
                actor_loss, self.rate * goal.pace
            )
            target = blended(now.target, critic.weights, _TARGET_BLEND)
            lagging = blended(now.lagging, policy.weights, _LAGGING_BLEND)
            return ActorCritic(policy, critic, target, lagging, now.restraint), measures

        reals = goal.head.action.reals
        state, measures = jax.lax.scan(step, state, drawn)
        return state, jax.tree.map(jnp.mean, measures)


def _options(head: Head, policy: Mixture) -> Array:
    """The chances of the options, in the order of a one-hot action."""
    sizes = head.action.choices
    return policy.chances[..., *np.nonzero(np.arange(max(sizes, default=0)) < np.c_[list(sizes)])]


def _targets(
    state: ActorCritic, batch: Returns, noise: Noise, goal: Goal
) -> tuple[Array, dict[str, Array]]:
    head, policy = goal.head, goal.head(state.policy.weights, batch.later)
    actions = policy.action(pick(policy.weights, noise.component), noise)
    entropies = goal.entropy(policy, policy.log_probability(actions))
    reals = actions[:, : head.action.reals].clip(*goal.bounds)
    later = value(state.target, head, batch.later, reals, _options(head, policy))
    # Centred, so that the absorbing state has the average entropy.
    bonus = goal.alpha * batch.open_steps * (entropies - entropies.mean())
    return batch.earned + batch.onward * later + bonus, {
        "entropy": entropies.mean(),
        "components": (policy.weights > 0).sum(axis=-1).mean(),
    }


def _worth(critic: Weights, policy: Mixture, inputs: Array, noise: Noise, goal: Goal) -> Array:
    """The value and entropy in each state: exact over components and choices, drawn within each."""
    head, reals, fixed = goal.head, goal.head.action.reals, jax.lax.stop_gradient

    def of_component(component: Array) -> Array:
        actions = policy.action(component, noise)
        entropies = goal.entropy(policy, policy.log_probability(actions))
        if head.action.choices:  # a drawn choice has no slope, so its chance carries the gradient
            logs = policy.choice_logs(actions)
            entropies += fixed(entropies - entropies.mean()) * (logs - fixed(logs))
        clipped = actions[:, :reals].clip(*goal.bounds)
        return value(critic, head, inputs, clipped, _options(head, policy)) + goal.alpha * entropies

    worths = jax.vmap(of_component, out_axes=1)(np.arange(head.components))
    outside = ((policy.means - policy.means.clip(*goal.bounds)) ** 2).sum(axis=-1)
    return (policy.weights * worths).sum(axis=-1) - _OUTSIDE * outside.mean(axis=-1)


def _shift(policy: Mixture, other: Mixture) -> Array:
    """The squared change in each state, per entry of an action."""
    means = ((policy.means - other.means) ** 2).sum(axis=-1).mean(axis=-1)
    chances = ((policy.chances - other.chances) ** 2).sum(axis=(-2, -1))
    return (means + chances) / policy.entries + ((policy.weights - other.weights) ** 2).sum(axis=-1)


def _held_to(shown: Demonstrated | None, weights: Weights, visited: Mixture, goal: Goal) -> Array:
    if shown is None:
        return 0
    return demonstration_cost(goal.head, weights, visited, shown, _ANCHOR_UNIT * goal.anchor).mean()
