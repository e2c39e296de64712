"""Scoring a model on demonstrations, in an environment, or both."""

import os
from typing import Any

from trodden._core.errors import InputError, check_whole
from trodden._core.seeds import generator
from trodden.data.dynamics import END
from trodden.data.toy_text import env_name, opened
from trodden.envs.rollouts import episode_returns
from trodden.exact import ExactFit
from trodden.loading import load


def evaluate(
    model: Any, demonstrations: Any = None, *, env: Any = None, episodes: int = 100, seed: int = 0
) -> dict[str, float]:
    """Score a fit, or the model file at a path.

    On demonstrations: `log_likelihood` (the total), `decisions`, and the means per decision `loss`,
    `brier`, `accuracy` and `zero_probability`. In a Gymnasium environment or its id:
    `return_mean`, `return_std`, `length_mean` and `episodes`.
    """
    if demonstrations is None and env is None:
        raise InputError("give demonstrations or an environment (--env) to evaluate on")
    fit = load(model) if isinstance(model, str | os.PathLike) else model
    scores: dict[str, float] = {} if demonstrations is None else fit.score(demonstrations)
    if env is not None:
        episodes, random = check_whole("episodes", episodes, 1), generator(seed)
        with opened(env) as made:
            _check_spaces(fit, made)
            actor = fit.policy.actor(int(random.integers(2**31)))
            returns, lengths = episode_returns(made, actor, episodes, random, fit.mdp.horizon)
        scores |= {
            "return_mean": float(returns.mean()),
            "return_std": float(returns.std()),
            "length_mean": float(lengths.mean()),
            "episodes": episodes,
        }
    return scores


def _check_spaces(fit: ExactFit, env: Any) -> None:
    states = [state for state in fit.mdp.states if state != END]
    for kind, labels, space in (
        ("state", states, env.observation_space),
        ("action", fit.mdp.actions, env.action_space),
    ):
        for label in labels:
            if not (hasattr(space, "n") and isinstance(label, int) and space.contains(label)):
                raise InputError(
                    f"the model's {kind} {label!r} is not in the space {space} of {env_name(env)}"
                )
    if len(states) != env.observation_space.n and fit.mdp.dynamics.start is not None:
        raise InputError(
            f"the model has {len(states):,} states, but {env_name(env)} has "
            f"{env.observation_space.n:,}"
        )
