"""Which demonstrations really ended, and which were only cut off.

Files often flag a time limit as terminal, or have no flags. An adversarial method needs the truth,
or it learns to end too soon or never.
"""

from typing import Any, NamedTuple

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.errors import InputError, counted
from trodden.data.demonstrations import Demonstrations
from trodden.data.endings import Ending, piled_up, stopped_by_a_clock
from trodden.data.making import env_name, time_limit
from trodden.data.stepping import reset
from trodden.envs.columns import rows_in
from trodden.envs.pairs import Pairs
from trodden.envs.rollouts import STEP_LIMIT, random_actor, run_episodes, spaces_of

ENDS = ("terminated", "cut")
_PROBES, _PROBE_STEPS = 40, 20_000  # the most episodes, and steps in all, spent on retracing
_MOST_ROWS = 20_000  # that retracing copies its actions from
_LAST_STEPS = 3  # within which an ending counts as being where a demonstration stopped
_ENOUGH = 3  # arrivals there, to judge by
_RANDOM_RUNS, _FAR_SOONER = 9, 3


class Endings(NamedTuple):
    terminated: Bools  # for each episode
    rates: tuple[float, float]  # the least and most terminations per step that a learner may have


def flagged_as_terminated(demos: Demonstrations[Any]) -> Bools:
    """By their file, even where reading it presumed a time limit."""
    return (demos.endings == Ending.TERMINATED) | (demos.true_lengths == demos.presumed_limit)


def terminations(pairs: Pairs, env: Any, ends: str | None, random: np.random.Generator) -> Bools:
    """Whether each episode ended. `ends` is the user's word on all that stop before the limit."""
    demos = pairs.demos
    short = demos.true_lengths < (time_limit(env) or np.inf)
    if ends is not None:
        return short & (ends == "terminated")
    lengths, ended = demos.true_lengths, flagged_as_terminated(demos)
    unflagged = (demos.endings == Ending.UNFLAGGED) & ~ended
    longest = short & (piled_up(lengths, ended) | (lengths == demos.presumed_limit))
    if longest.any():  # perhaps a time limit of the recorder's own
        arrivals, endings = _retrace(pairs, longest, env, random)
        if not endings and (arrivals >= _ENOUGH or stopped_by_a_clock(lengths, ended).any()):
            return short & ended & ~longest
    doubtful = short & unflagged
    # Whoever flags some terminations, or all episodes but the last, would have flagged these.
    if ended.any() or (len(demos) > 1 and not unflagged[:-1].any()) or not doubtful.any():
        return short & ended
    arrivals, endings = _retrace(pairs, doubtful, env, random)
    if arrivals >= _ENOUGH and not 0.1 < endings / arrivals < 0.5:
        return doubtful & (endings / arrivals >= 0.5)
    if not endings and np.ptp(lengths[doubtful]) == 0:
        return short & ended
    raise InputError(
        f"{demos.origin.name}: {counted(int(doubtful.sum()), 'episode')} without flags stop before "
        f"the time limit, and retracing them in {env_name(env)} did not show whether it ends "
        "there; say so with --ends terminated or --ends cut (in Python, ends=)"
    )


def _retrace(
    pairs: Pairs, doubtful: Bools, env: Any, random: np.random.Generator
) -> tuple[int, int]:
    """Acts as the nearest demonstrated pair does.

    Counts the episodes that come to where the doubtful ones stop, and those that end there.
    """
    from scipy.spatial import KDTree

    if not pairs.acted:
        return 0, 0
    demos, (seen, done) = pairs.demos, spaces_of(env)
    scale = _scale(pairs.observations)
    rows = np.sort(random.permutation(len(pairs))[:_MOST_ROWS])
    nearest, actions = KDTree(pairs.observations[rows] / scale), pairs.actions[rows]

    def retrace(observation: Any) -> Any:
        action = actions[nearest.query(seen.flatten(observation)[0] / scale)[1]]
        return done.build(action.clip(done.low, done.high))

    every_row = rows_in(seen, demos.states, demos.origin, env_name(env)) / scale
    stops = KDTree(every_row[demos.last_rows[doubtful]])
    strides = np.linalg.norm(np.diff(every_row, axis=0), axis=1)[demos.continues[:-1]]
    reach = 2 * np.median(strides) if len(strides) else 0.0
    length = min(time_limit(env) or STEP_LIMIT, 2 * int(demos.true_lengths.max()) + 10)
    arrived = ended = 0
    episodes = max(5, min(_PROBES, _PROBE_STEPS // length))
    for run in run_episodes(env, retrace, episodes, random, length):
        there = stops.query(np.nan_to_num(run.observations) / scale)[0] <= reach
        arrived += bool(there.any())
        ended += bool(run.terminated and there[-_LAST_STEPS:].any())
    return arrived, ended


def ending_rates(
    pairs: Pairs, ended: Bools, env: Any, random: np.random.Generator
) -> tuple[float, float]:
    """Terminations per step, with each episode weighted as its decisions are; and a higher rate.

    If a few episodes differ much in length, a learner may well be that much quicker by right.
    """
    episodes = pairs.demos.episode_codes[pairs.rows][pairs.opens]
    weights = np.bincount(pairs.episodes, pairs.weights) / np.bincount(pairs.episodes)
    lengths = pairs.demos.true_lengths[episodes]
    rate = float(weights @ ended[episodes] / (weights @ lengths))
    if rate and _are_failures(lengths, ended[episodes], env, random):
        return 0.0, 0.0
    doubt = 2 * float(lengths.std() / lengths.mean()) / max(len(lengths) - 1, 1) ** 0.5
    return rate, rate * (1 + doubt) if doubt > 0.1 else rate


def _are_failures(lengths: Ints, ended: Bools, env: Any, random: np.random.Generator) -> bool:
    """Such as falls: the demonstrator can last, and ends far later than random actions do."""
    soon = int(np.median(lengths[ended]) / _FAR_SOONER)
    if not soon or ended[lengths == lengths.max()].all():
        return False
    runs = run_episodes(env, random_actor(env, random), _RANDOM_RUNS, random, soon)
    return sum(run.terminated for run in runs) > _RANDOM_RUNS / 2


def horizon(pairs: Pairs, env: Any, ended: Bools, random: np.random.Generator) -> int:
    """How long the learner's episodes may last.

    If all demonstrations start where the environment does and were cut off early, the learner
    stops there too: nothing is known of what comes after, so it could only be told apart there.
    """
    longest = int(pairs.demos.true_lengths.max())
    limit = time_limit(env) or max(STEP_LIMIT, longest)
    if ended.any() or longest >= limit:
        return limit
    from scipy.spatial import KDTree

    demos, (seen, _) = pairs.demos, spaces_of(env)
    scale = _scale(pairs.observations)
    seeds = random.integers(2**31, size=64).tolist()
    resets = [seen.flatten(reset(env, seed))[0] / scale for seed in seeds]
    firsts = demos.offsets[:-1]
    starts = rows_in(seen, demos.states.take(firsts), demos.origin.take(firsts), env_name(env))
    tree = KDTree(np.nan_to_num(resets))
    usual = tree.query(tree.data, k=2)[0][:, 1].max()
    alike = np.mean(tree.query(starts / scale)[0] <= 2 * usual + 0.01) >= 0.9
    return max(longest, 1) if alike else limit


def _scale(observations: Floats) -> Floats:
    spread = observations.std(axis=0)
    return np.where(np.ptp(observations, axis=0) > 0, spread, 1.0)
