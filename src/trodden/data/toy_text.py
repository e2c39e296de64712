"""Dynamics from a Gymnasium environment that publishes its transition table."""

import os
import re
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.errors import InputError
from trodden.data.dynamics import END, Dynamics, StateNames, assemble, state_mask
from trodden.data.labels import Column, Labels
from trodden.data.making import env_name, opened
from trodden.data.table import Origin
from trodden.data.toy_tables import table_of


def is_env(world: Any) -> bool:
    """Whether this is an environment or its id, as opposed to a table or a path."""
    if isinstance(world, str):
        return bool(re.search(r"-v\d+$", world)) and not os.path.exists(world)
    return hasattr(world, "unwrapped")


def env_dynamics(source: Any, terminal: StateNames) -> Dynamics:
    with opened(source) as env:
        name, (table, start) = env_name(env), table_of(env)
    moves = [
        (state, action, target, probability, ended)
        for state, actions in table.items()
        for action, outcomes in actions.items()
        for probability, target, _, ended in outcomes
        if probability > 0
    ]
    sources, actions, targets, probabilities, ended = map(np.array, zip(*moves, strict=True))
    # The table lets play go on from a goal. So a state that is entered only by ending the episode
    # becomes terminal, and any other ending leads to a state of our own.
    in_play = _in_play(sources[~ended], targets[~ended], len(table), start)
    final = np.zeros(len(table), dtype=bool)
    final[targets[ended]] = True
    final &= ~in_play
    final |= state_mask(Labels.range(len(table)), terminal, name)
    elsewhere = ended & ~final[targets] & ~final[sources]
    dynamics = assemble(
        Origin(name, np.arange(len(moves))),
        Column.of(sources),
        Column.of(actions),
        Column.of(np.where(elsewhere, END, targets.astype(object))),
        probabilities.astype(float),
        np.flatnonzero(final).tolist(),
    )
    if start is None:
        return dynamics
    return replace(dynamics, start=np.pad(start, (0, len(dynamics.states) - len(start))))


def check_spaces(dynamics: Dynamics, env: Any) -> None:
    """That a model's states and actions are the environment's."""
    states = [state for state in dynamics.states if state != END]
    for kind, labels, space in (
        ("state", states, env.observation_space),
        ("action", dynamics.actions, env.action_space),
    ):
        for label in labels:
            if not (hasattr(space, "n") and isinstance(label, int) and space.contains(label)):
                raise InputError(
                    f"the model's {kind} {label!r} is not in the space {space} of {env_name(env)}"
                )
    if len(states) != env.observation_space.n and dynamics.start is not None:
        raise InputError(
            f"the model has {len(states):,} states, but {env_name(env)} has "
            f"{env.observation_space.n:,}"
        )


def _in_play(sources: Ints, targets: Ints, states: int, start: Floats | None) -> Bools:
    """The states in which an episode can still be going on."""
    from scipy.sparse import csgraph

    if start is None:
        return np.isin(np.arange(states), targets)
    graph = sparse.csr_matrix((np.ones(len(sources)), (sources, targets)), shape=(states, states))
    distances: Floats = csgraph.dijkstra(graph, indices=np.flatnonzero(start), min_only=True)
    return np.isfinite(distances)
