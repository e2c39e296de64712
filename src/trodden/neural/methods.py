"""The neural methods: each is a choice of head, entropy, reward terms and learner."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from trodden._core.errors import InputError, check_choice, check_number, check_whole
from trodden._core.files import PathLike
from trodden._core.parallel import serial_blas
from trodden._core.seeds import generator
from trodden.data.demonstrations import Demonstrations
from trodden.data.making import env_name, opened
from trodden.envs.endings import ENDS
from trodden.model.registry import as_part, register
from trodden.neural.airl import ShapedDiscriminator
from trodden.neural.callbacks import Callback
from trodden.neural.cloning import MOST_UPDATES, clone, confined
from trodden.neural.discriminator import Discriminator
from trodden.neural.entropies import EntropyEstimate
from trodden.neural.fit import NeuralFit, usage
from trodden.neural.gates import GATES
from trodden.neural.heads import Head
from trodden.neural.imitating import imitate
from trodden.neural.learners import Learner
from trodden.neural.loop import Recipe, Schedule
from trodden.neural.off_policy import OffPolicy
from trodden.neural.policy import MOST_COMPONENTS
from trodden.neural.ppo import PPO
from trodden.neural.preparing import prepared
from trodden.neural.rewards import CodeBonus, RewardTerm
from trodden.neural.shown import Shown
from trodden.neural.training import Run
from trodden.neural.units import Layout

_LONG = 500  # steps; over such an episode, a policy gradient is mostly noise


@dataclass(frozen=True, kw_only=True)
class NeuralMethod:
    """The policy's shape, and how the demonstrations are taken.

    Attributes:
        components: Gaussians in the mixture over continuous actions.
        gate: "softmax" or "sparsemax": over the components, and over discrete actions.
        hidden: The width of each hidden layer, in policy and reward. Default: by the learner.
        floor: The least standard deviation of an action, as a share of the demonstrations'.
        persistent: Keep to a component from step to step as much as the demonstrator does.
        thin: Use only every so many decisions of each episode.
        cluster: A column whose episodes are held out together, such as the operator.
    """

    title: ClassVar[str]
    takes_states_only: ClassVar[bool] = False

    components: int = 4
    gate: str = "sparsemax"
    hidden: tuple[int, ...] | None = None
    floor: float = 0.1
    persistent: bool = True
    thin: int = 1
    cluster: str | None = None

    def __post_init__(self) -> None:
        check_whole("components", self.components, 1, MOST_COMPONENTS)
        check_choice("gate", self.gate, GATES)
        check_number("floor", self.floor, 1e-4, 0.5)
        check_whole("thin", self.thin, 1)
        if self.hidden is not None:
            widths = np.ravel(self.hidden).tolist()
            checked = tuple(check_whole("each width in hidden", w, 1, 4096) for w in widths)
            object.__setattr__(self, "hidden", checked)

    @property
    def widths(self) -> tuple[int, ...]:
        return Learner.hidden if self.hidden is None else self.hidden

    def settled(self, demos: Demonstrations[Any], action: Layout) -> Self:
        """With a value for each setting that was left to the data."""
        return self

    def head(self, observation: Layout, action: Layout) -> Head:
        components = self.components if action.reals else 1
        return Head(observation, action, components, self.gate, 1, self.floor, self.persistent)


@register("method", "bc")
@dataclass(frozen=True, kw_only=True)
class BC(NeuralMethod):
    """Behaviour cloning, which needs no simulator.

    Attributes:
        members: Networks whose outputs are averaged, which evens out what each learns by chance.
        steps: The most updates. Held-out episodes usually stop it sooner.
    """

    title = "Behaviour cloning"

    gate: str = "softmax"
    floor: float = 0.05
    hidden: tuple[int, ...] = (32, 32)
    members: int = 4
    steps: int = MOST_UPDATES

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("steps", self.steps, 1)
        check_whole("members", self.members, 1, 16)

    def fit(
        self,
        demonstrations: Any,
        env: Any = None,
        *,
        unlabeled: Any = None,
        seed: int = 0,
        callback: Callback | None = None,
    ) -> NeuralFit:
        """Learn a policy. An environment, if one is given, supplies only its spaces."""
        began, random = time.perf_counter(), generator(seed)
        with nullcontext() if env is None else opened(env) as made, serial_blas():
            material = prepared(self, demonstrations, unlabeled, made, random)
            start = confined(material.start, material.shown.pairs)
            shown = Shown.of(material.shown.pairs, start, material.shown.observations)
            cloned = clone(shown, material.held, self.steps, random, self.members, callback)
        return NeuralFit(
            method=self,
            policy=cloned.policy,
            converged=True,
            message=cloned.message,
            seconds=time.perf_counter() - began,
            seed=seed,
            history=cloned.history,
            steps=cloned.updates,
            env=None if made is None else env_name(made),
            env_is_plain=isinstance(env, str),
            facts=material.facts(cloned.errors) | usage(cloned.policy, shown),
            borrowing=material.borrowing,
        )


@register("method", "adversarial")
@dataclass(frozen=True, kw_only=True)
class Adversarial(NeuralMethod):
    """Adversarial imitation with any head, entropy and learner.

    Attributes:
        entropy: "tsallis", "tsallis-sampled", "shannon-sampled" or an `EntropyEstimate`.
        alpha: The weight of the entropy.
        learner: "ppo", "trpo", "off-policy" or a `Learner`. "auto" takes whichever is sooner:
            off-policy for real-valued actions in episodes of 500 steps or more, and otherwise PPO.
        discriminator: The main term of the reward.
        bonus: Another `RewardTerm`, which is added to it.
        discount: Of the learner's rewards. Default: from 0.9 to 0.99, by the episodes' length.
        steps: In the environment, rounded down to whole batches. Default: by the learner.
        cold: Start from an untrained policy, not from behaviour cloning.
        anchor: After a warm start, the weight that cloning keeps beside the advantages.
        ends: "terminated" or "cut", for every episode that stops before the time limit. Default:
            from its flags, or else by retracing it in the environment.
    """

    title = "Adversarial imitation"
    takes_states_only = True

    entropy: EntropyEstimate | str = "tsallis"
    alpha: float = 0.1
    learner: Learner | str = "auto"
    discriminator: RewardTerm = field(default_factory=Discriminator)
    bonus: RewardTerm | None = None
    discount: float | None = None
    steps: int | None = None
    cold: bool = False
    anchor: float = 0.4
    ends: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        settle = partial(object.__setattr__, self)
        settle("entropy", as_part("entropy estimate", self.entropy, EntropyEstimate))
        if self.learner != "auto":
            settle("learner", as_part("learner", self.learner, Learner))
        settle("discriminator", as_part("reward term", self.discriminator, RewardTerm))
        if self.bonus is not None:
            settle("bonus", as_part("reward term", self.bonus, RewardTerm))
        settle("alpha", check_number("alpha", self.alpha, 0))
        if self.discount is not None:
            check_number("discount", self.discount, 0, 0.9999)
        if self.steps is not None:
            check_whole("steps", self.steps, 1)
        check_number("anchor", self.anchor, 0)
        if self.ends is not None:
            check_choice("ends", self.ends, ENDS)

    def head(self, observation: Layout, action: Layout) -> Head:
        assert isinstance(self.learner, Learner)
        return replace(super().head(observation, action), jitter=self.learner.exploration)

    def settled(self, demos: Demonstrations[Any], action: Layout) -> Self:
        learner = self.learner
        if not isinstance(learner, Learner):
            learner = OffPolicy() if action.reals and demos.true_lengths.max() >= _LONG else PPO()
        hidden = learner.hidden if self.hidden is None else self.hidden
        return replace(self, learner=learner, hidden=hidden, steps=self.steps or learner.steps)

    def fit(
        self,
        demonstrations: Any,
        env: Any = None,
        *,
        unlabeled: Any = None,
        seed: int = 0,
        workers: int | None = None,
        checkpoint: PathLike | None = None,
        resume: bool | PathLike = False,
        callback: Callback | None = None,
    ) -> NeuralFit:
        """Learn a policy by acting in an environment, whose rewards are never read.

        Args:
            demonstrations: Anything that `Demonstrations.read` takes.
            env: A Gymnasium id, a function that makes an environment, or one to copy.
            unlabeled: More episodes, of unknown quality.
            seed: The same seed gives the same fit, on one machine.
            workers: Processes that run the environment. Default: one for each core, if that is
                worth their start. The result does not depend on it.
            checkpoint: A model file to keep up to date, with all that resuming needs.
            resume: Go on from the checkpoint, or from the file at this path, if it exists.
            callback: Called with an `Update` after each one.
        """
        if env is None:
            raise InputError(f"{self.title} needs an environment (--env); only bc does without")
        began, random = time.perf_counter(), generator(seed)
        with opened(env) as made, serial_blas():
            material = prepared(self, demonstrations, unlabeled, made, random)
            run = Run(env, made, seed, random, began, workers, checkpoint, callback)
            return imitate(material, run, resume)

    def recipe(self, head: Head) -> Recipe:
        assert isinstance(self.entropy, EntropyEstimate)
        assert isinstance(self.learner, Learner)
        terms = (self.discriminator,) if self.bonus is None else (self.discriminator, self.bonus)
        return Recipe(head, self.entropy, terms, self.learner)

    def schedule(self, has_actions: bool, discount: float) -> Schedule:
        assert isinstance(self.learner, Learner)
        updates = max((self.steps or 0) // self.learner.rows, 1)
        warm = has_actions and not self.cold
        return Schedule(updates, warm, self.alpha, discount, self.anchor * warm)


@register("method", "gail")
@dataclass(frozen=True, kw_only=True)
class GAIL(Adversarial):
    """One Gaussian. `alpha` adds Shannon entropy."""

    title = "GAIL"

    components: int = 1
    gate: str = "softmax"
    entropy: EntropyEstimate | str = "shannon-sampled"
    alpha: float = 0.0


@register("method", "soft-gail")
@dataclass(frozen=True, kw_only=True)
class SoftGAIL(Adversarial):
    """A mixture with a softmax gate, and sampled Shannon entropy."""

    title = "Soft GAIL"

    gate: str = "softmax"
    entropy: EntropyEstimate | str = "shannon-sampled"


@register("method", "infogail")
@dataclass(frozen=True, kw_only=True)
class InfoGAIL(GAIL):
    """GAIL with a latent code that is drawn for each episode.

    Attributes:
        codes: How many there are.
        bonus: The reward for making the code plain to see.
    """

    title = "InfoGAIL"

    codes: int = 4
    bonus: RewardTerm | None = field(default_factory=CodeBonus)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("codes", self.codes, 1, MOST_COMPONENTS)

    def head(self, observation: Layout, action: Layout) -> Head:
        return replace(super().head(observation, action), codes=self.codes)


@register("method", "mcteil")
@dataclass(frozen=True, kw_only=True)
class MCTEIL(Adversarial):
    """A mixture with a sparsemax gate, and Tsallis entropy in closed form."""

    title = "MCTEIL"


@register("method", "airl")
@dataclass(frozen=True, kw_only=True)
class AIRL(Adversarial):
    """Learns a reward of the state alone, which can be reused in a changed world."""

    title = "AIRL"

    components: int = 1
    gate: str = "softmax"
    entropy: EntropyEstimate | str = "shannon-sampled"
    alpha: float = 1.0
    discriminator: RewardTerm = field(default_factory=ShapedDiscriminator)
