"""GAIL's reward: how well a step passes for the demonstrator's."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trodden._core.errors import check_number, check_whole
from trodden.model.registry import register
from trodden.neural.compiling import jax, jnp
from trodden.neural.descent import Trained, shuffles
from trodden.neural.experience import Experience, Lens
from trodden.neural.networks import Array, Weights, forward, new_weights
from trodden.neural.rewards import EVEN, MINIBATCH, Payment, Player, RewardNetwork, RewardTerm
from trodden.neural.segments import roughness, segments
from trodden.neural.shown import Shown

_NARROW = 64  # a wider network moves further at the same rate, so it gets a lower one
_SHARP_BY = 0.7  # the share of the training after which the penalty is at its last weight
_ENDING_GAIN, _ENDING_BOUNDS = 0.2 / 1024, (-3.0, EVEN / 2)  # the gain is for each step


def confusion(own: Array, shown: Array) -> Array:
    """The logistic loss, of logits that should be low for the learner and high for the other."""
    return jax.nn.softplus(own).mean() + jax.nn.softplus(-shown).mean()


def steepness(weights: Weights, own: Array, shown: Array, between: Array) -> Array:
    """The squared gradient of a network, between the first few of each side's features."""
    own, shown = own[: len(between)], shown[: len(between)]
    slopes = jax.grad(lambda x: forward(weights, x).sum())(own + between * (shown - own))
    return (slopes**2).sum(axis=1).mean()


def places_between(minibatches: Array, random: np.random.Generator) -> Array:
    count, size = minibatches.shape
    return random.random((count, -(-size // 4), 1), dtype=np.float32)


class Judge(NamedTuple):
    classifier: Trained
    lens: Lens
    offset: Array
    echo: Array  # 1 if the demonstrator is meant to end, and otherwise 0


@register("reward term", "discriminator")
@dataclass(frozen=True, kw_only=True)
class Discriminator(RewardTerm):
    """A classifier of steps, whose logit is high for the demonstrator's. It pays `-log(1 - D)`.

    That is always positive, and alone would pay for never finishing. So a termination leads to an
    absorbing state, which pays nothing where ending is failure. Otherwise it goes on paying what
    the last step did, up to an even chance's reward, so that a crash is not a success; plus an
    offset that moves until the learner ends as often as the demonstrator.

    Attributes:
        penalty: The first and last weight of the logit's squared gradient, between the two sides'
            steps. A smooth reward draws the learner to every mode; a sharp one makes it exact.
        smoothing: The least such weight, over the squared spacing of the demonstrated steps. It
            keeps a few steps in many dimensions from being learned by heart.
        blur: The noise added to those steps, as a share of that spacing.
        likeness: The weight of MESSI's penalty, by which similar segments of the demonstrations
            and of any unlabeled episodes should earn alike.
        rate: Adam's.
        epochs: Passes over each batch.
    """

    penalty: tuple[float, float] = (0.02, 0.002)
    smoothing: float = 0.04
    blur: float = 0.4
    likeness: float = 0.0
    rate: float = 5e-3
    epochs: int = 4

    def __post_init__(self) -> None:
        weights = [
            check_number("penalty", weight, 1e-9) for weight in np.ravel(self.penalty).tolist()
        ]
        object.__setattr__(self, "penalty", (weights[0], weights[-1]))
        for name in ("smoothing", "blur", "likeness", "rate"):
            check_number(name, getattr(self, name), 0)
        check_whole("epochs", self.epochs, 1)

    def start(self, shown: Shown, hidden: tuple[int, ...], random: np.random.Generator) -> Judge:
        assert shown.endings is not None
        weights = new_weights([shown.lens.width(shown.policy.head), *hidden, 1], random, 0.1)
        echo = np.float32(shown.endings.rates[1] > 0)
        return Judge(Trained.start(weights), shown.lens, np.float32(0), echo)

    def draw(self, shown: Shown, rows: int, progress: float, random: np.random.Generator) -> Any:
        assert shown.endings is not None
        own, (first, last) = shuffles(random, rows, self.epochs, MINIBATCH), self.penalty
        penalty = first * (last / first) ** min(progress / _SHARP_BY, 1)
        penalty = max(penalty, self.smoothing * shown.spacing)
        features = shown.features(shown.draw(random, *own.shape))
        blur = self.blur * (shown.spacing / features.shape[-1]) ** 0.5
        features += blur * shown.varying * random.standard_normal(features.shape, dtype=np.float32)
        runs = segments(shown, len(own), random) if self.likeness else None
        minibatches = own, features, places_between(own, random), runs
        return minibatches, np.array([penalty, *shown.endings.rates], dtype=np.float32)

    def update(
        self, state: Judge, player: Player, batch: Experience, drawn: Any
    ) -> tuple[Judge, dict[str, Array]]:
        (minibatches, (penalty, least, most)), own = drawn, state.lens(player.head, batch)

        def loss(weights: Weights, minibatch: Any) -> Array:
            rows, shown, between, runs = minibatch
            logits = forward(weights, jnp.concatenate([own[rows], shown])).reshape(2, -1)
            total = confusion(*logits) + penalty * steepness(weights, own[rows], shown, between)
            return total if runs is None else total + self.likeness * roughness(weights, runs)

        pace = min(_NARROW / len(state.classifier.weights[-1][0]), 1) ** 2
        classifier, mean_loss = state.classifier.descend(loss, minibatches, self.rate * pace)
        rate, count = player.endings.mean(), player.endings.size
        shortfall = (rate.clip(least, most) - rate) / jnp.maximum(least, 1 / 1024)
        offset = state.offset + state.echo * _ENDING_GAIN * count * jnp.maximum(shortfall, -3)
        state = Judge(classifier, state.lens, offset.clip(*_ENDING_BOUNDS), state.echo)
        return state, {"discriminator_loss": mean_loss, "absorbing_offset": state.offset}

    def pay(self, state: Judge, player: Player, batch: Experience) -> Payment:
        return self.network(state)(player.head, batch)

    def network(self, state: Judge) -> RewardNetwork:
        return RewardNetwork(state.classifier.weights, state.lens, True, state.offset, state.echo)
