"""The neural methods: each is a choice of head, entropy, reward terms and learner."""

import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from trodden._core.errors import InputError, check_choice, check_number, check_whole
from trodden._core.files import PathLike
from trodden._core.parallel import serial_blas
from trodden._core.seeds import generator
from trodden.data.demonstrations import Demonstrations
from trodden.data.making import env_name, opened
from trodden.envs.columns import named_as, space_shown_by
from trodden.envs.endings import ENDS, ending_rates, horizon, terminations
from trodden.envs.pairs import Pairs
from trodden.envs.plausibility import check_plausible, outside_bounds
from trodden.envs.rollouts import spaces_of
from trodden.model.registry import as_part, register
from trodden.neural.checkpoints import earlier_work, fingerprint
from trodden.neural.cloning import MOST_UPDATES, clone, confined
from trodden.neural.collecting import collector
from trodden.neural.compiling import use_cache
from trodden.neural.entropies import EntropyEstimate
from trodden.neural.experience import Shown
from trodden.neural.fit import NeuralFit, usage
from trodden.neural.gates import GATES
from trodden.neural.heads import Head
from trodden.neural.learners import Learner
from trodden.neural.loop import Loop, Recipe, Schedule
from trodden.neural.policy import NeuralPolicy
from trodden.neural.rewards import CodeBonus, Discriminator, RewardTerm
from trodden.neural.training import Training, Update
from trodden.neural.units import Units, layout_of

_MOST_COMPONENTS = 64
_WARM_START_UPDATES = 10_000


@dataclass(frozen=True, kw_only=True)
class NeuralMethod:
    """The policy's shape, and how the demonstrations are taken.

    Attributes:
        components: Gaussians in the mixture over continuous actions.
        gate: "softmax" or "sparsemax": over the components, and over discrete actions.
        hidden: The width of each hidden layer, in every network.
        floor: The least standard deviation of an action, as a share of the demonstrations'.
        persistent: Keep to a component from step to step as much as the demonstrator does.
        thin: Use only every so many decisions of each episode.
        cluster: A column whose episodes are held out together, such as the operator.
    """

    title: ClassVar[str]

    components: int = 4
    gate: str = "sparsemax"
    hidden: tuple[int, ...] = (64, 64)
    floor: float = 0.1
    persistent: bool = True
    thin: int = 1
    cluster: str | None = None

    def __post_init__(self) -> None:
        check_whole("components", self.components, 1, _MOST_COMPONENTS)
        check_choice("gate", self.gate, GATES)
        check_number("floor", self.floor, 1e-4, 0.5)
        check_whole("thin", self.thin, 1)
        widths = tuple(
            check_whole("each width in hidden", w, 1, 4096) for w in np.ravel(self.hidden).tolist()
        )
        object.__setattr__(self, "hidden", widths)

    def _prepare(
        self, demonstrations: Any, env: Any, codes: int, random: np.random.Generator
    ) -> tuple[Pairs, NeuralPolicy]:
        """The decisions, checked against any environment, and an untrained policy."""
        use_cache()
        demos = Demonstrations.read(demonstrations, cluster=self.cluster)
        if self.thin > 1:
            decisions = np.minimum(demos.true_lengths, demos.lengths)
            demos = demos.thinned(self.thin, random.integers(decisions.clip(1, self.thin)))
        if env is None:
            seen = space_shown_by("observation", demos.states)
            done = space_shown_by("action", demos.actions)
        else:
            seen, done = spaces_of(env)
        seen, done = named_as(seen, demos.states), named_as(done, demos.actions)
        pairs = Pairs.of(demos, seen, done, "the model" if env is None else env_name(env))
        check_plausible(pairs, seen, done)
        action = layout_of(done)
        head = Head(
            layout_of(seen),
            action,
            self.components if action.reals else 1,
            self.gate,
            codes,
            self.floor,
            self.persistent,
        )
        units = (
            Units.of(seen, pairs.observations),
            Units.of(done, pairs.actions.clip(done.low, done.high)),
        )
        return pairs, NeuralPolicy(head, head.new_weights(self.hidden, random), seen, done, *units)


def _facts(pairs: Pairs, policy: NeuralPolicy, errors: dict[str, float]) -> dict[str, Any]:
    found = {name: errors.get(name, np.nan) for name in ("action_error", "repeat_error")}
    counts = {
        "decisions": len(pairs),
        "episodes": int(pairs.opens.sum()),
        "longest_episode": int(pairs.demos.true_lengths.max()),
        "clipped": float(outside_bounds(pairs.actions, policy.action_space).mean()),
    }
    return counts | {name: None if np.isnan(error) else error for name, error in found.items()}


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

    def fit(self, demonstrations: Any, env: Any = None, *, seed: int = 0) -> NeuralFit:
        """Learn a policy. An environment, if one is given, supplies only its spaces."""
        began, random = time.perf_counter(), generator(seed)
        with nullcontext() if env is None else opened(env) as made:
            pairs, start = self._prepare(demonstrations, made, 1, random)
        start = confined(start, pairs)
        shown = Shown.of(pairs, start)
        with serial_blas():
            cloned = clone(shown, start, self.steps, random, self.members)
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
            facts=_facts(pairs, start, cloned.errors) | usage(cloned.policy, shown),
        )


@register("method", "adversarial")
@dataclass(frozen=True, kw_only=True)
class Adversarial(NeuralMethod):
    """Adversarial imitation with any head, entropy and learner.

    Attributes:
        entropy: "tsallis", "tsallis-sampled", "shannon-sampled" or an `EntropyEstimate`.
        alpha: The weight of the entropy.
        learner: "ppo", "trpo" or a `Learner`.
        discriminator: The main term of the reward.
        discount: Of the learner's rewards. Default: from 0.9 to 0.99, by the episodes' length.
        steps: In the environment, rounded down to whole batches.
        cold: Start from an untrained policy, not from behaviour cloning.
        anchor: After a warm start, the weight that cloning keeps beside the advantages.
        ends: "terminated" or "cut", for every episode that stops before the time limit. Default:
            from its flags, or else by retracing it in the environment.
    """

    title = "Adversarial imitation"

    entropy: EntropyEstimate | str = "tsallis"
    alpha: float = 0.1
    learner: Learner | str = "ppo"
    discriminator: RewardTerm = field(default_factory=Discriminator)
    discount: float | None = None
    steps: int = 300_000
    cold: bool = False
    anchor: float = 0.4
    ends: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(
            self, "entropy", as_part("entropy estimate", self.entropy, EntropyEstimate)
        )
        object.__setattr__(self, "learner", as_part("learner", self.learner, Learner))
        object.__setattr__(
            self, "discriminator", as_part("reward term", self.discriminator, RewardTerm)
        )
        object.__setattr__(self, "alpha", check_number("alpha", self.alpha, 0))
        if self.discount is not None:
            check_number("discount", self.discount, 0, 0.9999)
        check_whole("steps", self.steps, 1)
        check_number("anchor", self.anchor, 0)
        if self.ends is not None:
            check_choice("ends", self.ends, ENDS)

    def code_count(self) -> int:
        return 1

    def reward_terms(self) -> tuple[RewardTerm, ...]:
        return (self.discriminator,)

    def fit(
        self,
        demonstrations: Any,
        env: Any = None,
        *,
        seed: int = 0,
        checkpoint: PathLike | None = None,
        resume: bool | PathLike = False,
        callback: Callable[[Update], object] | None = None,
    ) -> NeuralFit:
        """Learn a policy by acting in an environment, whose rewards are never read.

        Args:
            demonstrations: Anything that `Demonstrations.read` takes.
            env: A Gymnasium id, a function that makes an environment, or one to copy.
            seed: The same seed gives the same fit, on one machine.
            checkpoint: A model file to keep up to date, with all that resuming needs.
            resume: Go on from the checkpoint, or from the file at this path, if it exists.
            callback: Called with an `Update` after each one.
        """
        if env is None:
            raise InputError(f"{self.title} needs an environment (--env); only bc does without")
        began, random = time.perf_counter(), generator(seed)
        with opened(env) as made, serial_blas():
            pairs, start = self._prepare(demonstrations, made, self.code_count(), random)
            prints = fingerprint(self, seed, pairs, made) if checkpoint or resume else {}
            earlier = earlier_work(checkpoint, resume, prints)
            if earlier and earlier.training is None:
                return earlier.fit
            ended = terminations(pairs, made, self.ends, random)
            shown, recipe = (
                Shown.of(pairs, start, ending_rates(pairs, ended)),
                self._recipe(start.head),
            )
            limit = horizon(pairs, made, ended, random)
            with closing(collector(env, made, start, recipe.learner.copies, limit)) as copies:
                errors: dict[str, float] = {}
                if earlier:
                    start = earlier.start
                elif not self.cold:
                    cloned = clone(shown, start, _WARM_START_UPDATES, random)
                    start, errors = cloned.policy, cloned.errors
                loop = Loop(recipe, self._schedule(pairs, recipe), start, shown, copies, random)
                progress = loop.begin(self.hidden)
                if earlier:
                    outline, progress = earlier.fit, earlier.progress(progress, random)
                else:
                    facts = _facts(pairs, start, errors) | {"terminated": int(ended.sum())}
                    outline = NeuralFit(
                        method=self,
                        policy=start,
                        converged=False,
                        message="",
                        seconds=0.0,
                        seed=seed,
                        steps=0,
                        env=env_name(made),
                        env_is_plain=isinstance(env, str),
                        facts=facts,
                        fingerprint=prints,
                    )
                return Training(loop, outline, began, checkpoint, callback).run(progress)

    def _recipe(self, head: Head) -> Recipe:
        assert isinstance(self.entropy, EntropyEstimate)
        assert isinstance(self.learner, Learner)
        return Recipe(
            head, self.entropy, self.reward_terms(), self.learner, 0.0 if self.cold else self.anchor
        )

    def _schedule(self, pairs: Pairs, recipe: Recipe) -> Schedule:
        lookahead = float(np.clip(pairs.demos.true_lengths.mean() / 5, 10, 100))
        discount = 1 - 1 / lookahead if self.discount is None else self.discount
        return Schedule(
            max(self.steps // recipe.learner.rows, 1), not self.cold, self.alpha, discount
        )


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
    bonus: RewardTerm = field(default_factory=CodeBonus)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("codes", self.codes, 1, _MOST_COMPONENTS)

    def code_count(self) -> int:
        return self.codes

    def reward_terms(self) -> tuple[RewardTerm, ...]:
        return self.discriminator, self.bonus


@register("method", "mcteil")
@dataclass(frozen=True, kw_only=True)
class MCTEIL(Adversarial):
    """A mixture with a sparsemax gate, and Tsallis entropy in closed form."""

    title = "MCTEIL"
