"""The terms of the learner's reward. Each learns from the latest batch, and then pays it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from trodden._core.errors import check_number, check_whole
from trodden.model.registry import register
from trodden.neural.descent import Trained, shuffles
from trodden.neural.experience import Experience, Shown
from trodden.neural.gates import Softmax
from trodden.neural.heads import Head, one_hot
from trodden.neural.networks import Array, Weights, forward, new_weights

_MINIBATCH = 256


class Payment(NamedTuple):
    rewards: Array  # for each row of the flat experience
    absorbing: Array  # for each step after a termination
    measures: dict[str, Array]


class RewardTerm(ABC):
    @abstractmethod
    def start(self, head: Head, hidden: tuple[int, ...], random: np.random.Generator) -> Any:
        """Its first state, as a tree of arrays."""

    @abstractmethod
    def draw(self, shown: Shown, rows: int, progress: float, random: np.random.Generator) -> Any:
        """The random numbers and demonstrations for one `update`, in arrays of fixed shapes."""

    @abstractmethod
    def update(self, state: Any, head: Head, batch: Experience, drawn: Any) -> tuple[Any, Payment]:
        """A pure function, which is compiled. The batch is flat."""


@register("reward term", "discriminator")
@dataclass(frozen=True, kw_only=True)
class Discriminator(RewardTerm):
    """A classifier of pairs, whose logit is high for the demonstrator's. It pays `-log(1 - D)`.

    After a termination both sides stay in an absorbing state, which has a logit of its own.
    Without it, a reward that is always positive would pay for never finishing.

    Attributes:
        penalty: The weight of the logit's squared gradient, between the two sides' pairs.
        rate: Adam's.
        epochs: Passes over each batch.
    """

    penalty: float = 0.02
    last: float = 0.002
    by: float = 0.7
    rate: float = 5e-3
    epochs: int = 4
    stay: float = 5.0
    gain: float = 10.0
    form: str = "softplus"

    def __post_init__(self) -> None:
        check_number("penalty", self.penalty, 0)
        check_number("rate", self.rate, 0)
        check_whole("epochs", self.epochs, 1)

    def start(self, head: Head, hidden: tuple[int, ...], random: np.random.Generator) -> Trained:
        weights = new_weights([head.observation.width + head.action.width, *hidden, 1], random, 0.1)
        return Trained.start((weights, np.float32(0)))

    def draw(self, shown: Shown, rows: int, progress: float, random: np.random.Generator) -> Any:
        own = shuffles(random, rows, self.epochs, _MINIBATCH)
        between = random.random((len(own), -(-own.shape[1] // 4), 1), dtype=np.float32)
        return (own, shown.features(shown.draw(random, *own.shape)), between), np.float32([shown.ending_rate, self.penalty * (self.last/self.penalty)**min(progress/self.by,1)])

    def update(
        self, state: Trained, head: Head, batch: Experience, drawn: Any
    ) -> tuple[Trained, Payment]:
        (minibatches, (ending_rate, penalty)), pairs = drawn, batch.pairs(head)
        # Each side's share of time in the absorbing state: the learner's, then the demonstrator's.
        stays = self.stay * jnp.stack([batch.terminated.mean(), ending_rate])
        absorbed, signs = stays / (1 + stays), np.float32([1, -1])

        def loss(parameters: tuple[Weights, Array], minibatch: Any) -> Array:
            (weights, absorbing), (rows, shown, between) = parameters, minibatch
            sides = jnp.stack([pairs[rows], shown])
            logits = forward(weights, sides.reshape(2 * len(rows), -1)).reshape(2, -1)
            errors = (1 - absorbed) * jax.nn.softplus(signs[:, None] * logits).mean(axis=1)
            errors += absorbed * jax.nn.softplus(signs * self.gain * absorbing)
            own, shown = sides[:, : len(between)]
            slopes = jax.grad(lambda x: forward(weights, x).sum())(own + between * (shown - own))
            return errors.sum() + penalty * (slopes**2).sum(axis=1).mean()

        state, mean_loss = state.descend(loss, minibatches, self.rate)
        weights, absorbing = state.weights
        f = jax.nn.softplus if self.form == "softplus" else (lambda x: x)
        rewards = f(forward(weights, pairs)[:, 0])
        return state, Payment(
            rewards,
            f(self.gain * absorbing),
            {"discriminator_loss": mean_loss, "absorbing": self.gain * absorbing},
        )


@register("reward term", "code bonus")
@dataclass(frozen=True, kw_only=True)
class CodeBonus(RewardTerm):
    """InfoGAIL's `log Q(code | s, a)`, which pays for making the episode's code plain to see."""

    weight: float = 0.1
    rate: float = 1e-3

    def __post_init__(self) -> None:
        check_number("weight", self.weight, 0)
        check_number("rate", self.rate, 0)

    def start(self, head: Head, hidden: tuple[int, ...], random: np.random.Generator) -> Trained:
        sizes = [head.observation.width + head.action.width, *hidden, head.codes]
        return Trained.start(new_weights(sizes, random, 0.1))

    def draw(self, shown: Shown, rows: int, progress: float, random: np.random.Generator) -> Any:
        return shuffles(random, rows, 1, _MINIBATCH)

    def update(
        self, state: Trained, head: Head, batch: Experience, drawn: Any
    ) -> tuple[Trained, Payment]:
        pairs, codes = batch.pairs(head), one_hot(batch.inputs[:, -1], head.codes)

        def surprise(weights: Weights, rows: Any) -> Array:
            return Softmax().loss(forward(weights, pairs[rows]), codes[rows])

        state, loss = state.descend(lambda *given: surprise(*given).mean(), drawn, self.rate)
        rewards = -self.weight * surprise(state.weights, slice(None))
        return state, Payment(rewards, rewards.mean(), {"code_loss": loss})  # so ending is no gain
