"""Simulated episodes from a tabular policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, Ints, ReadOnlyArrays, distinct
from trodden._core.errors import InputError
from trodden._core.memory import check_memory
from trodden._core.progress import task
from trodden._core.seeds import generator
from trodden.data.demonstrations import Demonstrations
from trodden.data.endings import Ending
from trodden.data.labels import MISSING, Column, Labels
from trodden.data.mdp import MDP
from trodden.data.table import Origin
from trodden.exact.policy import TabularPolicy

MOST_ROWS = 100_000_000
_BATCH = 1 << 16
_BYTES_PER_ROW, _BYTES_PER_EPISODE = 70, 140  # measured at the peak, which is saving as Parquet
_SMALLEST_TRIAL, _LARGEST_TRIAL = 20, 1000  # episodes
_ADVICE = "ask for fewer or shorter episodes"


@dataclass(frozen=True, eq=False)
class Starts(ReadOnlyArrays):
    """Where and when episodes begin."""

    states: Ints
    steps: Ints
    shares: Floats

    @classmethod
    def of(cls, states: Ints, steps: Ints, weights: Floats) -> "Starts":
        width = states.max() + 1
        keys, places = distinct(steps * width + states)
        return cls(keys % width, keys // width, np.bincount(places, weights) / weights.sum())

    @classmethod
    def recorded(cls, demos: Demonstrations, mdp: MDP) -> "Starts":
        rows = demos.offsets[:-1]
        states = demos.states.take(rows).recoded(mdp.dynamics.states)
        weights = np.maximum.reduceat(demos.weights, rows)
        return cls.of(states, demos.steps[rows] * (mdp.horizon is not None), weights)

    @classmethod
    def default(cls, mdp: MDP) -> "Starts":
        """An environment's own, or else any state that is not terminal."""
        start = mdp.dynamics.start
        weights = (~mdp.dynamics.terminal).astype(float) if start is None else start
        states = np.flatnonzero(weights)
        return cls.of(states, np.zeros_like(states), weights[states])


def sample(
    policy: TabularPolicy, starts: Starts, episodes: int, length: int, random: np.random.Generator
) -> Demonstrations:
    """Episodes of at most `length` decisions. Each ends with its last state and no action."""
    dynamics, horizon = policy.mdp.dynamics, policy.mdp.horizon
    length = min(length, horizon or MOST_ROWS)
    if dynamics.terminal.any() or starts.steps.any():
        rows_each = mean_rows(episodes, lambda n, trial: sample(policy, starts, n, length, trial))
    else:
        rows_each = length + 1
    check_room(episodes, rows_each)
    drawn = random.choice(len(starts.shares), episodes, p=starts.shares)
    first_states, first_steps = starts.states[drawn], starts.steps[drawn]
    limits = np.minimum(length, (horizon or length) - first_steps)
    moves = dynamics.transitions
    world = (moves.indptr, moves.indices, moves.data), dynamics.segments.offsets, dynamics.terminal
    starting = first_states, first_steps, limits
    with task("Sampling"):
        states, rows = walked((*world, policy.plan.probabilities), starting, random, _BATCH)
    offsets = np.concatenate([[0], np.flatnonzero(rows == MISSING) + 1])
    ended = dynamics.terminal[states[offsets[1:] - 1]]
    return Demonstrations(
        Labels.range(episodes),
        offsets,
        np.where(ended, Ending.TERMINATED, Ending.TRUNCATED),
        Column(dynamics.states, states),
        Column(dynamics.actions, np.append(dynamics.row_actions, MISSING)[rows]),
        np.arange(len(rows)) + np.repeat(first_steps - offsets[:-1], np.diff(offsets)),
        np.ones(len(rows)),
        Origin("the sample", np.arange(len(rows))),
    )


def walked(
    world: tuple[Any, ...],
    starts: tuple[Ints, Ints, Ints],
    random: np.random.Generator,
    batch: int = 2048,
) -> tuple[Ints, Ints]:
    """Each step's state and row; see the kernel `walk`."""
    from trodden.exact._kernels import walk

    position, batches = np.zeros(3, dtype=np.int64), []
    while position[0] < len(starts[0]):
        given: Any = (*world, *starts, position, random.random((batch, 2)))
        batches.append(walk(*given))
        check_size((len(batches) - 1) * batch)
    states, rows = map(np.concatenate, zip(*batches, strict=True))
    return states, rows


def mean_rows(episodes: int, draw: Callable[[int, np.random.Generator], Demonstrations]) -> float:
    """An episode's, by a trial of at most 1% of them. It is 1 if they are too few for a trial."""
    count = min(episodes // 100, _LARGEST_TRIAL)
    return len(draw(count, generator(0)).steps) / count if count >= _SMALLEST_TRIAL else 1


def check_room(episodes: int, rows_each: float) -> None:
    check_size(episodes)  # first, since it may be too large for a float
    check_size(episodes * rows_each)
    size = episodes * (_BYTES_PER_EPISODE + _BYTES_PER_ROW * rows_each)
    check_memory(size, f"a sample of {episodes:,} episodes", _ADVICE)


def check_size(rows: float) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"the sample would pass the limit of {MOST_ROWS:,} rows; {_ADVICE}")
