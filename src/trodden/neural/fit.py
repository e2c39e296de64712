"""The result of a neural method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trodden._core.errors import InputError, counted
from trodden.data.demonstrations import Demonstrations
from trodden.data.labels import Label
from trodden.data.making import opened, time_limit
from trodden.envs.pairs import Pairs
from trodden.envs.rollouts import STEP_LIMIT, record
from trodden.envs.translation import Translated
from trodden.model.borrowing import Borrowing
from trodden.model.fit import Actor, Fit, common_fields, current_versions
from trodden.neural.compiling import jax
from trodden.neural.learned_reward import LearnedReward
from trodden.neural.policy import NeuralPolicy
from trodden.neural.scoring import score
from trodden.neural.shown import Shown


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NeuralFit(Fit):
    policy: NeuralPolicy
    steps: int  # in the environment; for cloning alone, updates
    env: str | None  # the name of the one it was trained in
    env_is_plain: bool  # whether that was made from its id, with no wrappers or settings
    facts: Mapping[str, Any]  # about the data and the training, as in `to_dict`
    fingerprint: Mapping[str, str] = field(default_factory=dict)  # what resuming must not change
    learned_reward: LearnedReward | None = None
    borrowing: Borrowing | None = None  # what was made of any unlabeled episodes
    versions: Mapping[str, str] = field(
        default_factory=lambda: current_versions() | {"jax": jax.__version__}
    )

    @property
    def reward(self) -> LearnedReward:
        """`reward(observation, action, next_observation)`, for one step or arrays of steps."""
        if self.learned_reward is None:
            raise InputError("this model has no reward; airl learns one that can be reused")
        return self.learned_reward

    @property
    def unlabeled_weights(self) -> dict[Label, float]:
        """How far each unlabeled episode was trusted."""
        return self.borrowing.by_episode() if self.borrowing else {}

    def score(self, demonstrations: Any) -> dict[str, float]:
        spaces = self.policy.observation_space, self.policy.action_space
        return score(
            self.policy, Pairs.of(Demonstrations.read(demonstrations), *spaces, "the model")
        )

    def actor_in(
        self, env: Any, seed: int, *, deterministic: bool = False, code: int | None = None
    ) -> Actor:
        actor = self.policy.actor(seed, deterministic=deterministic, code=code)
        return Translated(actor, self.policy.observation_space, self.policy.action_space, env)

    def longest_run(self, limit: int | None) -> int:
        return limit or max(STEP_LIMIT, 2 * self.facts["longest_episode"])

    def sample(
        self,
        episodes: int,
        *,
        env: Any = None,
        length: int | None = None,
        seed: int = 0,
        deterministic: bool = False,
        code: int | None = None,
    ) -> Demonstrations[Any]:
        """Run the policy in an environment. By default, in the one that it was trained in."""
        with opened(self._registered_env() if env is None else env) as made:
            return record(
                made,
                self.actor_in(made, seed, deterministic=deterministic, code=code),
                episodes,
                length=self.longest_run(time_limit(made)) if length is None else length,
                seed=seed,
            )

    def _registered_env(self) -> str:
        """A file may name a module to import, so only an id that is known already is followed."""
        import gymnasium

        if (
            self.env is None
            or not self.env_is_plain
            or ":" in self.env
            or not (self.env in gymnasium.registry or self.env.startswith("trodden/"))
        ):
            raise InputError(
                "name the environment to run the policy in, with --env (in Python, env=)"
            )
        return self.env

    def summary(self) -> str:
        facts, head = self.facts, self.policy.head
        lines = [
            f"{self.method.title}{f' in {self.env}' if self.env else ''}: {self.message}",
            f"{counted(facts['decisions'], 'decision')} in {counted(facts['episodes'], 'episode')}"
            + (f", of which {facts['terminated']:,} terminated" if "terminated" in facts else "")
            + f"; {self.seconds:.1f} s",
        ]
        if not facts.get("has_actions", True):
            lines.append("There are no actions, so the states were matched, from a cold start")
        if encoder := self.policy.encoder:
            shapes = (" x ".join(map(str, picture.shape)) for picture in encoder.pictures)
            lines.append(f"Taken as images: {', '.join(shapes)}")
        if self.borrowing:
            lines.append(str(self.borrowing))
        if facts["clipped"] >= 0.005:
            lines.append(
                f"Outside the bounds, and clipped: {facts['clipped']:.0%} of the actions' numbers"
            )
        if head.components > 1 and "components" in facts:
            lines.append(
                f"Components in use in a state: {facts['components']:.1f} of {head.components}"
            )
        if facts["action_error"] is not None:
            kind = "root mean square" if head.action.reals else "share wrong"
            lines.append(
                f"Cloning's error on held-out actions ({kind}): {facts['action_error']:.3g}"
            )
            if facts["repeat_error"] is not None:
                lines[-1] += f"; repeating the last action: {facts['repeat_error']:.3g}"
        if "distance" in facts:
            lines.append(f"Distance to the demonstrations after training: {facts['distance']:.3f}")
            if "warm_start_distance" in facts:
                lines[-1] += f"; of the warm start: {facts['warm_start_distance']:.3f}"
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        found = super().to_dict() | {"steps": self.steps, "env": self.env, **self.facts}
        return found | (self.borrowing.to_dict() if self.borrowing else {})

    def _content(self) -> dict[str, Any]:
        own = {
            "steps": self.steps,
            "env": self.env,
            "env_is_plain": self.env_is_plain,
            "facts": dict(self.facts),
            "fingerprint": dict(self.fingerprint),
        }
        return {
            "kind": "neural",
            "policy": self.policy.content(),
            "neural": own,
            "reward": self.learned_reward and self.learned_reward.content(),
            "borrowing": self.borrowing and self.borrowing.content(),
        }

    @classmethod
    def restore(cls, content: dict[str, Any]) -> "NeuralFit":
        policy = NeuralPolicy.restore(content["policy"])
        return cls(
            **common_fields(content),
            **content["neural"],
            policy=policy,
            learned_reward=(reward := content.get("reward"))
            and LearnedReward.restore(reward, policy),
            borrowing=(record := content.get("borrowing")) and Borrowing.restore(record),
        )


def usage(policy: NeuralPolicy, shown: Shown) -> dict[str, float]:
    """How many components have any weight, on average over some demonstrated states."""
    observations = shown.pairs.observations[:: -(-len(shown.pairs) // 1024)]
    mixture = policy.mixture(observations, np.arange(len(observations)) % policy.head.codes)
    return {"components": float(mixture.in_use)}
