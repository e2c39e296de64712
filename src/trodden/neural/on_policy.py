"""What on-policy learners share: from the latest batch and its rewards to a better policy."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trodden._core.errors import check_number, check_whole
from trodden.neural.anchoring import Demonstrated, demonstration_cost
from trodden.neural.compiling import jax, jnp
from trodden.neural.descent import Trained, shuffles
from trodden.neural.experience import Experience
from trodden.neural.heads import Head
from trodden.neural.learners import Goal, Learner
from trodden.neural.networks import Array, Weights, forward, new_weights
from trodden.neural.policy import tilts


class Samples(NamedTuple):
    """Flat rows, with what the policy that drew them says."""

    inputs: Array
    tilts: Array
    actions: Array
    logs: Array
    entropies: Array
    advantages: Array
    shown: Demonstrated | None  # as many rows


Surrogate = Callable[[Weights, Samples], tuple[Array, Array]]


class LearnerState(NamedTuple):
    policy: Trained
    critic: Trained
    rate: Array  # PPO's, which adapts


def advantages(errors: Array, stopped: Array, decay: Array) -> Array:
    """`A[t] = error[t] + decay * A[t + 1]` within each episode; time is the first axis."""

    def back(later: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        now = row[0] + decay * jnp.where(row[1], 0, later)
        return now, now

    return jax.lax.scan(back, jnp.zeros_like(errors[0]), (errors, stopped), reverse=True)[1]


def divergence(log_ratios: Array) -> Array:
    """KL(old || new), estimated from the old policy's draws. An action newly ruled out counts 5."""
    log_ratios = log_ratios.clip(-5, 5)
    return (jnp.expm1(log_ratios) - log_ratios).mean()


@dataclass(frozen=True, kw_only=True)
class OnPolicy(Learner):
    """A critic and generalised advantages; subclasses take the policy's step.

    Attributes:
        kl: How far one update moves the policy, at full pace.
        trace: The lambda of the advantages.
        epochs: Passes over each batch.
        minibatch: Rows for each step of Adam.
        critic_rate: Adam's, for the critic.
    """

    kl: float = 0.08
    trace: float = 0.9
    epochs: int = 4
    minibatch: int = 256
    critic_rate: float = 3e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("epochs", "minibatch"):
            check_whole(name, getattr(self, name), 1)
        check_number("kl", self.kl, 1e-6)
        check_number("trace", self.trace, 0, 1)
        check_number("critic_rate", self.critic_rate, 0)

    def start(
        self,
        head: Head,
        policy: Weights,
        hidden: tuple[int, ...],
        warm: bool,
        random: np.random.Generator,
    ) -> LearnerState:
        critic = new_weights([head.input.width, *hidden, 1], random, 0.1)
        return LearnerState(
            Trained.start(policy), Trained.start(critic), np.float32(1e-5 if warm else 1e-3)
        )

    def draw(self, head: Head, random: np.random.Generator) -> Any:
        return shuffles(random, self.rows, self.epochs, self.minibatch)

    def update(
        self, state: LearnerState, experience: Experience, goal: Goal, drawn: Any
    ) -> tuple[LearnerState, dict[str, Array]]:
        batch, head, minibatches = experience.flat(), goal.head, drawn
        factors = tilts(batch.last, goal.persistence, head.components)
        policy = head(state.policy.weights, batch.inputs).tilted(factors)
        logs = policy.log_probability(batch.actions)
        entropies = goal.entropy(policy, logs)

        # Over a long horizon values differ little, and Adam's jitter would hide that in units of 1.
        unit = jnp.minimum(10 * (1 - goal.discount), 1)

        def value(weights: Weights, inputs: Array) -> Array:
            return forward(weights, head.input.features(inputs))[:, 0] * unit

        # The entropy is part of the reward, so that earlier actions get credit for it. Rewards are
        # centred and scaled to keep values small; the absorbing state has the average entropy.
        mean, keep = goal.rewards.mean(), goal.discount
        rewards = goal.rewards - mean + goal.alpha * (entropies - entropies.mean())
        both = value(state.critic.weights, jnp.concatenate([batch.inputs, batch.next_inputs]))
        values, next_values = both.reshape(2, -1)
        next_values = jnp.where(batch.terminated, goal.absorbing - mean, next_values)
        errors, stopped = (1 - keep) * rewards + keep * next_values - values, experience.stopped
        gains = advantages(errors.reshape(stopped.shape), stopped, keep * self.trace).ravel()
        targets, spread = values + gains, gains.std() + 1e-8

        def critic_loss(weights: Weights, rows: Array) -> Array:
            return ((value(weights, batch.inputs[rows]) - targets[rows]) ** 2).mean() / unit**2

        def surrogate(weights: Weights, old: Samples) -> tuple[Array, Array]:
            """Each row's log ratio, and its advantage with the entropy's own change."""
            policy = head(weights, old.inputs).tilted(old.tilts)
            logs = policy.log_probability(old.actions)
            bonus = goal.alpha * (1 - keep) / spread * (goal.entropy(policy, logs) - old.entropies)
            if old.shown is not None:
                bonus -= demonstration_cost(head, weights, policy, old.shown, goal.anchor)
            return (logs - old.logs).clip(-30, 5), old.advantages + bonus

        critic, value_loss = state.critic.descend(critic_loss, minibatches, self.critic_rate)
        standard = (gains - gains.mean()) / spread
        samples = Samples(
            batch.inputs, factors, batch.actions, logs, entropies, standard, goal.shown
        )
        stepped, rate, loss, kl = self._step(
            state, surrogate, samples, self.kl * goal.pace, minibatches
        )
        return LearnerState(stepped, critic, rate), {
            "policy_loss": loss,
            "value_loss": value_loss,
            "kl": kl,
            "entropy": entropies.mean(),
            "components": policy.in_use,
        }

    @abstractmethod
    def _step(
        self,
        state: LearnerState,
        surrogate: Surrogate,
        samples: Samples,
        kl: Array,
        minibatches: Array,
    ) -> tuple[Trained, Array, Array, Array]:
        """The new policy and rate, the loss, and the divergence from the old policy."""
