"""What a learner is given, and what it must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from trodden._core.errors import check_number, check_whole
from trodden.neural.anchoring import Demonstrated
from trodden.neural.entropies import EntropyEstimate
from trodden.neural.experience import Experience
from trodden.neural.heads import Head
from trodden.neural.networks import Array, Weights
from trodden.neural.replay import Replay

LAST_PACE = 0.03


class Goal(NamedTuple):
    """What to maximise: the discounted sum of the rewards and of `alpha` times the entropy."""

    head: Head
    entropy: EntropyEstimate
    alpha: Array
    discount: Array
    rewards: Array  # for each row of the flat experience
    absorbing: Array  # the reward for each step after a termination
    persistence: Array
    pace: Array  # from 0 to 1: how large a step to take
    bounds: Array = (-np.inf, np.inf)  # of the real numbers in a standard action
    shown: Demonstrated | None = None  # `Learner.rows` of them, if the policy is held to any
    anchor: Array = 0.0  # the weight of their log-likelihood


@dataclass(frozen=True, kw_only=True)
class Learner(ABC):
    """Improves a policy under given rewards. Its state is a tree whose `policy` is `Trained`.

    Attributes:
        copies: Environments that run side by side.
        length: Steps that each takes between updates.
        exploration: Noise that is added to real numbers in training only, in standard deviations
            of the demonstrated actions.
    """

    # What a method uses unless it is told otherwise.
    hidden: ClassVar[tuple[int, ...]] = (64, 64)
    steps: ClassVar[int] = 300_000

    copies: int = 32
    length: int = 32
    exploration: float = 0.0

    def __post_init__(self) -> None:
        check_whole("copies", self.copies, 1)
        check_whole("length", self.length, 1)
        check_number("exploration", self.exploration, 0, 2)

    @property
    def rows(self) -> int:
        return self.copies * self.length

    def pace(self, done: float) -> float:
        """How large its steps are after that share of the training."""
        return LAST_PACE**done

    def replay(self) -> Replay | None:
        """Where to keep earlier steps, if it learns from more than the latest."""
        return None

    @abstractmethod
    def start(
        self,
        head: Head,
        policy: Weights,
        hidden: tuple[int, ...],
        warm: bool,
        random: np.random.Generator,
    ) -> Any:
        """Its first state."""

    @abstractmethod
    def draw(self, head: Head, random: np.random.Generator) -> Any:
        """The random numbers for one `update`, in arrays of fixed shapes."""

    @abstractmethod
    def update(
        self, state: Any, experience: Experience, goal: Goal, drawn: Any
    ) -> tuple[Any, dict[str, Array]]:
        """The next state, and measures for the history. A pure function, which is compiled."""
