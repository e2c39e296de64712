"""Episodes of any actor in an environment."""

import copy
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from trodden._core.arrays import offsets_of
from trodden._core.errors import InputError, check_whole
from trodden._core.memory import check_memory
from trodden._core.progress import task
from trodden._core.seeds import generator
from trodden.data.datasets.episodes import Episodes, Recording
from trodden.data.demonstrations import Demonstrations, from_episodes
from trodden.data.endings import Ending
from trodden.data.making import env_name, opened, time_limit
from trodden.data.stepping import reset, step
from trodden.data.table import Origin
from trodden.envs.columns import cells_of
from trodden.envs.spaces import Space

STEP_LIMIT = 1000  # for an environment that has none of its own
_FIRST_FEW = 10  # episodes


@dataclass
class Episode:
    """As flat rows. There is one more observation than actions."""

    observations: list[Any]
    actions: list[Any] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    total: float = 0.0  # the undiscounted return
    terminated: bool = False


def spaces_of(env: Any) -> tuple[Space, Space]:
    return Space.of("observation", env.observation_space), Space.of("action", env.action_space)


def random_actor(env: Any, random: np.random.Generator) -> Callable[[Any], Any]:
    space = copy.deepcopy(env.action_space)  # whose own generator is the user's
    space.seed(int(random.integers(2**31)))
    return lambda _: space.sample()


def run_episodes(
    env: Any, actor: Any, episodes: int, random: np.random.Generator, length: int | None = None
) -> Iterator[Episode]:
    """`actor` is any function of an observation. Its `reset`, if any, starts each episode."""
    limit = length or time_limit(env) or STEP_LIMIT
    seen, done = spaces_of(env)
    with task("Running episodes", episodes) as advance:
        for _ in range(episodes):
            observation = reset(env, int(random.integers(2**31)))
            if hasattr(actor, "reset"):
                actor.reset()
            # Rows are copies, since environments and actors often reuse their arrays.
            episode, over = Episode([seen.flatten(observation)[0].copy()]), False
            while not over and len(episode.actions) < limit:
                action = actor(observation)
                episode.actions.append(done.flatten(action)[0].copy())
                observation, reward, episode.terminated, truncated = step(env, action)
                episode.observations.append(seen.flatten(observation)[0].copy())
                episode.rewards.append(float(reward))
                episode.total += float(reward)
                over = episode.terminated or truncated
            yield episode
            advance("")


def record(
    env: Any,
    policy: Callable[[Any], Any],
    episodes: int = 10,
    *,
    length: int | None = None,
    seed: int = 0,
) -> Demonstrations[Any]:
    """Demonstrations by any function from an observation to an action.

    Args:
        env: A Gymnasium environment, its id, or a function that makes one.
        policy: If it has a method `reset`, that is called before each episode.
        episodes: How many.
        length: The most actions in an episode. Default: the environment's limit, or else 1,000.
        seed: For the environment.
    """
    episodes, random = check_whole("episodes", episodes, 1), generator(seed)
    length = None if length is None else check_whole("length", length, 1)
    if not callable(policy):
        raise InputError("policy must be a function of an observation, such as fit.policy.actor()")
    with opened(env) as made:
        (seen, done), name = spaces_of(made), env_name(made)
        runs = _held(run_episodes(made, policy, episodes, random, length), episodes)
        rewards = np.array([reward for run in runs for reward in [*run.rewards, np.nan]])
        recording = Recording(rewards, made.observation_space, made.action_space, _spec_of(made))
    for number, run in enumerate(runs):
        for space, rows in ((seen, run.observations), (done, run.actions)):
            if fault := space.fault(np.array(rows)):
                raise InputError(f"{name}, episode {number}, step {fault[0]}: {fault[1]}")
    no_action = np.full(done.size, np.nan)
    offsets = offsets_of(np.array([len(run.observations) for run in runs]))
    return from_episodes(
        Episodes(
            offsets,
            np.where([run.terminated for run in runs], Ending.TERMINATED, Ending.TRUNCATED),
            cells_of(seen, np.array([row for run in runs for row in run.observations])),
            cells_of(done, np.array([row for run in runs for row in [*run.actions, no_action]])),
            Origin(f"the recording of {name}", np.arange(offsets[-1])),
            recording=recording,
        )
    )


def _held(runs: Iterator[Episode], episodes: int) -> list[Episode]:
    """The first few show whether all will fit, as rows and again as one array."""
    first = list(islice(runs, _FIRST_FEW))
    rows = [row for run in first for row in (*run.observations, *run.actions)]
    each = sum(sys.getsizeof(row) + row.nbytes for row in rows) // len(first)
    check_memory(each * (episodes - len(first)), f"{episodes:,} episodes", "ask for fewer")
    return [*first, *runs]


def _spec_of(env: Any) -> str | None:
    """None for an environment that was made from objects, which JSON cannot hold."""
    try:
        return env.spec.to_json() if env.spec else None
    except (TypeError, ValueError):
        return None
