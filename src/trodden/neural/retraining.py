"""A new policy for a changed world, under the reward that a fit has learned."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trodden._core.errors import InputError
from trodden._core.parallel import serial_blas
from trodden._core.seeds import generator
from trodden.data.making import env_name, opened, time_limit
from trodden.envs.rollouts import spaces_of
from trodden.envs.translation import check_same
from trodden.model.registry import name_of
from trodden.neural.airl import against_entropy
from trodden.neural.callbacks import Callback
from trodden.neural.compiling import jnp
from trodden.neural.experience import STATES, Experience
from trodden.neural.fit import NeuralFit
from trodden.neural.learners import Learner
from trodden.neural.loop import Loop
from trodden.neural.networks import Array, squared_distances
from trodden.neural.rewards import Payment, Player, RewardNetwork, RewardTerm
from trodden.neural.training import Run, Training
from trodden.neural.workers import collector

_LANDMARKS, _NEAR, _CURIOSITY, _FADED_BY = 256, 0.1, 1.0, 0.5
_OF_THE_OLD_POLICY = (
    "components",
    "distance",
    "warm_start_distance",
    "kept_warm_start",
    "kept_steps",
    "measuring_steps",
)


@dataclass(frozen=True)
class _Given(RewardTerm):
    """Its state is a `RewardNetwork`, which never changes."""

    def update(
        self, state: RewardNetwork, player: Player, batch: Experience, drawn: None
    ) -> tuple[RewardNetwork, dict[str, Array]]:
        return state, {"reward": state(player.head, batch).rewards.mean()}

    def pay(self, state: RewardNetwork, player: Player, batch: Experience) -> Payment:
        payment = state(player.head, batch)
        return payment if state.is_logit else against_entropy(payment.rewards, player, batch)

    def network(self, state: RewardNetwork) -> RewardNetwork:
        return state


@dataclass(frozen=True)
class _Novelty(RewardTerm):
    """A fading bonus for rare states, without which the learner stops where the old way is shut."""

    def update(
        self, state: Array, player: Player, batch: Experience, drawn: None
    ) -> tuple[Array, dict[str, Array]]:
        rows = np.linspace(0, len(batch.stopped) - 1, _LANDMARKS).astype(int)
        return STATES(player.head, batch)[rows], {}

    def pay(self, state: Array, player: Player, batch: Experience) -> Payment:
        seen = STATES(player.head, batch)
        squares = squared_distances(seen, state)
        crowding = (1 / (1 + jnp.maximum(squares, 0) / (_NEAR * seen.shape[1])) ** 2).mean(axis=1)
        left = jnp.maximum(1 - player.done / _FADED_BY, 0)
        bonus = -jnp.log(crowding + 1 / _LANDMARKS) * _CURIOSITY * left
        return Payment(bonus, bonus.mean())  # so ending is no loss


def retrain(
    fit: NeuralFit,
    env: Any,
    *,
    steps: int | None = None,
    learner: Learner | str | None = None,
    seed: int = 0,
    workers: int | None = None,
    callback: Callback | None = None,
) -> NeuralFit:
    """Train a policy from nothing, with no demonstrations, under a fit's reward.

    The environment must have the spaces of the one that the fit was made in, and its own rewards
    are never read. `steps` and `learner` default to the fit's; the rest are as in `AIRL.fit`.
    """
    if not isinstance(fit, NeuralFit):
        raise InputError("retrain takes a neural model; for an exact one, see predict --mdp")
    began, random, reward, old = time.perf_counter(), generator(seed), fit.reward, fit.policy
    method = replace(
        fit.method,
        steps=fit.method.steps if steps is None else steps,
        learner=fit.method.learner if learner in (None, "auto") else learner,
        cold=True,
    )
    head = method.head(old.head.observation, old.head.action)
    weights = head.new_weights(method.hidden, random)
    start = replace(old, head=head, weights=weights, persistence=0.0)
    recipe = replace(method.recipe(head), terms=(_Given(), _Novelty()))
    schedule = method.schedule(False, reward.discount)
    with opened(env) as made, serial_blas():
        for space in spaces_of(made):
            check_same(getattr(old, f"{space.role}_space"), space, env_name(made))
        run = Run(env, made, seed, random, began, workers, None, callback)
        limit, count = fit.longest_run(time_limit(made)), recipe.learner.copies
        with collector(env, made, start, count, limit, method.steps, workers) as copies:
            loop = Loop(recipe, schedule, start, None, copies, random)
            landmarks = np.zeros((_LANDMARKS, head.observation.width), dtype=np.float32)
            progress = loop.begin(method.hidden, (reward.network, landmarks))
            return Training(loop, _outline(fit, method, run), run).finish(progress)


def _outline(fit: NeuralFit, method: Any, run: Run) -> NeuralFit:
    facts = {name: value for name, value in fit.facts.items() if name not in _OF_THE_OLD_POLICY}
    facts |= {"action_error": None, "repeat_error": None, "learner": name_of(method.learner)}
    return replace(
        fit,
        method=method,
        converged=False,
        seconds=0.0,
        seed=run.seed,
        env=env_name(run.env),
        env_is_plain=isinstance(run.source, str),
        facts=facts,
        fingerprint={},
    )
