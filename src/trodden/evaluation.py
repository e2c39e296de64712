"""Scoring a model on demonstrations, in an environment, or both."""

from typing import Any

import numpy as np

from trodden._core.errors import InputError, check_whole
from trodden._core.seeds import generator
from trodden.data.making import opened, time_limit
from trodden.envs.rollouts import run_episodes
from trodden.loading import as_fit
from trodden.model.fit import Fit


def evaluate(
    model: Any,
    demonstrations: Any = None,
    *,
    env: Any = None,
    episodes: int = 100,
    length: int | None = None,
    seed: int = 0,
    deterministic: bool = False,
    code: int | None = None,
    repair: bool = False,
) -> dict[str, Any]:
    """Score a fit, the model file at a path, or in an environment any function of an observation.

    On demonstrations: `log_likelihood` (the total), `decisions`, and means per decision such as
    `brier`, `accuracy` and `zero_probability`. In a Gymnasium environment, its id or a function
    that makes one: `return_mean`, `return_std`, `length_mean`, `episodes`, and the task's own
    measures. `length` cuts off episodes. `deterministic` and `code` are for the policy's actor,
    and `repair` for trips on a graph.
    """
    if demonstrations is None and env is None:
        raise InputError("give demonstrations or an environment (--env) to evaluate on")
    fit = model if demonstrations is None and callable(model) else as_fit(model)
    if repair and not hasattr(fit, "graph"):
        raise InputError("repair applies only to trips on a graph")
    options = {"repair": True} if repair else {}
    scores: dict[str, Any] = {} if demonstrations is None else fit.score(demonstrations, **options)
    if env is None:
        return scores
    episodes, random = check_whole("episodes", episodes, 1), generator(seed)
    length = None if length is None else check_whole("length", length, 1)
    actor_seed = int(random.integers(2**31))
    with opened(env) as made:
        actor = fit
        if isinstance(fit, Fit):
            actor = fit.actor_in(made, actor_seed, deterministic=deterministic, code=code)
            length = length or fit.longest_run(time_limit(made))
        measures = getattr(made.unwrapped, "measures", None)
        returns, lengths, paths = [], [], []
        for run in run_episodes(made, actor, episodes, random, length):
            returns.append(run.total)
            lengths.append(len(run.actions))
            if callable(measures):
                paths.append(np.array(run.observations))
    return scores | {
        "return_mean": float(np.mean(returns)),
        "return_std": float(np.std(returns)),
        "length_mean": float(np.mean(lengths)),
        "episodes": episodes,
        **(measures(paths) if callable(measures) else {}),
    }
