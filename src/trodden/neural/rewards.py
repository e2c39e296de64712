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
_EVEN = float(np.log(2))  # the reward of a pair that could be either side's
_SHARP_BY = 0.7  # the share of the training after which the penalty is at its last weight
_ENDING_GAIN, _ENDING_BOUNDS = 0.2, (-3.0, _EVEN / 2)


class Payment(NamedTuple):
    rewards: Array  # for each row of the flat experience
    absorbing: Array  # for each step after a termination in that row
    measures: dict[str, Array]


class RewardTerm(ABC):
    @abstractmethod
    def start(self, head: Head, hidden: tuple[int, ...], random: np.random.Generator) -> Any:
        """Its first state, as a tree of arrays."""

    @abstractmethod
    def draw(self, shown: Shown, rows: int, progress: float, random: np.random.Generator) -> Any:
        """The random numbers and demonstrations for one `update`, in arrays of fixed shapes.

        `progress` is the share of the training that is done.
        """

    @abstractmethod
    def update(self, state: Any, head: Head, batch: Experience, drawn: Any) -> tuple[Any, Payment]:
        """A pure function, which is compiled. The batch is flat."""


@register("reward term", "discriminator")
@dataclass(frozen=True, kw_only=True)
class Discriminator(RewardTerm):
    """A classifier of pairs, whose logit is high for the demonstrator's. It pays `-log(1 - D)`.

    That is always positive, and alone would pay for never finishing. So a termination leads to an
    absorbing state. That goes on paying what the last pair did, up to an even chance's reward, so
    that a crash is not a success; plus an offset that moves until the learner ends as often as the
    demonstrator.

    Attributes:
        penalty: The first and last weight of the logit's squared gradient, between the two sides'
            pairs. A smooth reward draws the learner to every mode; a sharp one makes it exact.
        rate: Adam's.
        epochs: Passes over each batch.
    """

    penalty: tuple[float, float] = (0.02, 0.002)
    rate: float = 5e-3
    epochs: int = 4

    def __post_init__(self) -> None:
        weights = [
            check_number("penalty", weight, 1e-9) for weight in np.ravel(self.penalty).tolist()
        ]
        object.__setattr__(self, "penalty", (weights[0], weights[-1]))
        check_number("rate", self.rate, 0)
        check_whole("epochs", self.epochs, 1)

    def start(self, head: Head, hidden: tuple[int, ...], random: np.random.Generator) -> Any:
        weights = new_weights([head.observation.width + head.action.width, *hidden, 1], random, 0.1)
        return Trained.start(weights), np.float32(0)

    def draw(self, shown: Shown, rows: int, progress: float, random: np.random.Generator) -> Any:
        own = shuffles(random, rows, self.epochs, _MINIBATCH)
        between = random.random((len(own), -(-own.shape[1] // 4), 1), dtype=np.float32)
        first, last = self.penalty
        penalty = first * (last / first) ** min(progress / _SHARP_BY, 1)
        minibatches = own, shown.features(shown.draw(random, *own.shape)), between
        return minibatches, np.float32(penalty), np.array(shown.ending_rates, dtype=np.float32)

    def update(self, state: Any, head: Head, batch: Experience, drawn: Any) -> tuple[Any, Payment]:
        (classifier, absorbing), (minibatches, penalty, (least, most)) = state, drawn
        pairs, signs = batch.pairs(head), np.array([[1], [-1]], dtype=np.float32)

        def loss(weights: Weights, minibatch: Any) -> Array:
            rows, shown, between = minibatch
            logits = forward(weights, jnp.concatenate([pairs[rows], shown])).reshape(2, -1)
            own, shown = pairs[rows[: len(between)]], shown[: len(between)]
            slopes = jax.grad(lambda x: forward(weights, x).sum())(own + between * (shown - own))
            errors = jax.nn.softplus(signs * logits).mean(axis=1).sum()
            return errors + penalty * (slopes**2).sum(axis=1).mean()

        classifier, mean_loss = classifier.descend(loss, minibatches, self.rate)
        rewards = jax.nn.softplus(forward(classifier.weights, pairs)[:, 0])
        rate = batch.terminated.mean()
        shortfall = (rate.clip(least, most) - rate) / jnp.maximum(least, 1 / len(pairs))
        absorbing = (absorbing + _ENDING_GAIN * jnp.maximum(shortfall, -3)).clip(*_ENDING_BOUNDS)
        measures = {"discriminator_loss": mean_loss, "absorbing_offset": absorbing}
        return (classifier, absorbing), Payment(
            rewards, jnp.minimum(rewards, _EVEN) + absorbing, measures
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
