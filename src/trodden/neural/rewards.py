"""The terms of the learner's reward. Each learns from a batch of steps, and pays any."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from trodden._core.errors import check_number
from trodden.model.registry import register
from trodden.neural.compiling import tree
from trodden.neural.descent import Trained, rows_of, shuffles
from trodden.neural.experience import ACTIONS, Experience, Lens
from trodden.neural.gates import Softmax
from trodden.neural.heads import Head, one_hot
from trodden.neural.networks import Array, Weights, forward, library, new_weights
from trodden.neural.shown import Shown

MINIBATCH = 256
EVEN = float(np.log(2))  # what `-log(1 - D)` pays for a step that could be either side's


class Payment(NamedTuple):
    rewards: Array  # for each row of the flat experience
    absorbing: Array  # for each step after a termination in that row


class Player(NamedTuple):
    """The side that a term judges."""

    head: Head
    weights: Weights
    alpha: Array
    discount: Array
    done: Array  # the share of its training
    endings: Array  # whether each of its latest steps terminated


@tree
@dataclass(frozen=True, eq=False)
class RewardNetwork:
    """A learned reward, in NumPy or JAX. After an end it pays `offset + echo * min(last, EVEN)`."""

    weights: Weights
    lens: Lens
    is_logit: bool = field(
        metadata={"static": True}
    )  # of a classifier D, so that it pays `-log(1 - D)`
    offset: Array = 0.0
    echo: Array = 0.0

    def __call__(self, head: Head, steps: Experience) -> Payment:
        outputs = forward(self.weights, self.lens(head, steps))[..., 0]
        xp = library(outputs)
        rewards = xp.logaddexp(outputs, 0) if self.is_logit else outputs
        return Payment(rewards, self.offset + self.echo * xp.minimum(rewards, EVEN))


class RewardTerm(ABC):
    """Subclass this as a frozen dataclass. One that learns nothing needs only `pay`."""

    def start(self, shown: Shown, hidden: tuple[int, ...], random: np.random.Generator) -> Any:
        """Its first state, as a tree of arrays."""
        return None

    def draw(self, shown: Shown, rows: int, progress: float, random: np.random.Generator) -> Any:
        """The random numbers and demonstrations for one `update`, in arrays of fixed shapes.

        `progress` is the share of the training that is done.
        """
        return None

    def update(
        self, state: Any, player: Player, batch: Experience, drawn: Any
    ) -> tuple[Any, dict[str, Array]]:
        """The next state, and measures for the history, from a flat batch. It is compiled."""
        return state, {}

    @abstractmethod
    def pay(self, state: Any, player: Player, batch: Experience) -> Payment:
        """For a flat batch, which may hold much earlier steps. It is compiled too."""

    def network(self, state: Any) -> RewardNetwork | None:
        """What a fit keeps as its reward, if this is its main term."""
        return None


@register("reward term", "code bonus")
@dataclass(frozen=True, kw_only=True)
class CodeBonus(RewardTerm):
    """InfoGAIL's `log Q(code | s, a)`, which pays for making the episode's code plain to see."""

    weight: float = 0.1
    rate: float = 1e-3

    def __post_init__(self) -> None:
        check_number("weight", self.weight, 0)
        check_number("rate", self.rate, 0)

    def start(self, shown: Shown, hidden: tuple[int, ...], random: np.random.Generator) -> Trained:
        head = shown.policy.head
        return Trained.start(new_weights([ACTIONS.width(head), *hidden, head.codes], random, 0.1))

    def draw(self, shown: Shown, rows: int, progress: float, random: np.random.Generator) -> Any:
        return shuffles(random, rows, 1, MINIBATCH)

    def update(
        self, state: Trained, player: Player, batch: Experience, drawn: Any
    ) -> tuple[Trained, dict[str, Array]]:
        def loss(weights: Weights, rows: Array) -> Array:
            return _surprise(weights, player.head, rows_of(batch, rows)).mean()

        state, mean_loss = state.descend(loss, drawn, self.rate)
        return state, {"code_loss": mean_loss}

    def pay(self, state: Trained, player: Player, batch: Experience) -> Payment:
        rewards = -self.weight * _surprise(state.weights, player.head, batch)
        return Payment(rewards, rewards.mean())  # so ending is no gain


def _surprise(weights: Weights, head: Head, batch: Experience) -> Array:
    codes = one_hot(batch.inputs[:, -1], head.codes)
    return Softmax().loss(forward(weights, ACTIONS(head, batch)), codes)
