"""Dynamics estimated by counting the moves in demonstrations."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Bools, Ints, distinct, first
from trodden._core.errors import InputError, counted
from trodden.data.demonstrations import Demonstrations
from trodden.data.dynamics import END, Dynamics, StateNames, assemble, entries, state_mask
from trodden.data.endings import Ending
from trodden.data.labels import MISSING, Column, Labels
from trodden.data.spelling import check_spellings
from trodden.data.table import Table


def count_dynamics(demos: Demonstrations, features: Any, terminal: StateNames) -> Dynamics:
    """Counts say where an action leads, never whether it is allowed.

    The allowed pairs are those of the features table if it lists actions, and otherwise every
    action in every state that is not terminal. Each of them must have been observed.
    """
    acted = demos.actions.filled
    if (row := first(demos.continues & ~acted)) is not None:
        raise demos.origin.error(row, "there is no action, and without --mdp none can be inferred")
    check_spellings("state", demos.origin, demos.states)
    check_spellings("action", demos.origin, demos.actions)
    listed_states, listed_actions = _listed(features)
    states = _used(demos.states).union(listed_states.labels)
    actions = _used(demos.actions).union(listed_actions.labels)
    last = demos.last_rows
    ends = last[(demos.endings == Ending.TERMINATED) & acted[last]]
    if len(ends):
        states = states.union(Labels.of([END]))
    sources, chosen = demos.states.recoded(states), demos.actions.recoded(actions)
    targets = demos.successors(sources)
    targets[ends] = states.code(END)
    moves = np.flatnonzero((targets != MISSING) & (demos.weights > 0))
    shape = (len(states), len(actions))
    pairs, places = distinct(sources[moves] * len(actions) + chosen[moves])
    counts = sparse.csr_array(
        (demos.weights[moves], (places, targets[moves])), (len(pairs), len(states))
    ).tocoo()
    seen = np.divmod(pairs[counts.row], len(actions))
    totals = sparse.csr_array((counts.data, seen), shape=shape)

    named = state_mask(states, terminal, demos.origin.name)
    if len(listed_actions.labels):
        paired = listed_actions.filled
        listed = listed_states.recoded(states)[paired], listed_actions.recoded(actions)[paired]
        allowed = sparse.csr_array((np.ones(paired.sum(), dtype=bool), listed), shape=shape)
        unseen = allowed > totals.astype(bool)
        gaps = unseen.sum(axis=1)
    else:
        unseen = None
        gaps = (len(actions) - np.diff(totals.indptr)) * ~_ends_only(demos, states, sources)
    gaps = gaps * ~named
    if (state := first(gaps > 0)) is not None:
        tried = totals[[state]].toarray()[0] > 0
        action = first(~tried if unseen is None else unseen[[state]].toarray()[0]) or 0
        raise InputError(
            f"{demos.origin.name}: the dynamics cannot be counted, because "
            f"{counted(int(gaps.sum()), 'state-action pair')} {'is' if gaps.sum() == 1 else 'are'} "
            "never observed with a next state, "
            f"such as state {states[state]!r}, action {actions[action]!r}. Give the dynamics with "
            "--mdp, or list only the allowed pairs in --features"
        )
    if not len(moves):
        raise InputError(f"{demos.origin.name}: there are no moves to count")
    dynamics = assemble(
        demos.origin,
        Column(states, seen[0]),
        Column(actions, seen[1]),
        Column(states, counts.col),
        counts.data / entries(totals, *seen),
        terminal,
    )
    return replace(dynamics, source=f"the counts of {demos.origin.name}", counted=True)


def _listed(features: Any) -> tuple[Column, Column]:
    if isinstance(features, Table):
        return features.labels("state"), features.optional_labels("action")
    return Column.empty(0), Column.empty(0)


def _used(column: Column) -> Labels:
    return Labels(column.labels.values[distinct(column.codes[column.filled])[0]])


def _ends_only(demos: Demonstrations, states: Labels, sources: Ints) -> Bools:
    """The states where episodes end without being cut off, and where nobody ever acts."""
    terminal = np.arange(len(states)) == states.code(END)
    terminal[sources[demos.last_rows[demos.endings != Ending.TRUNCATED]]] = True
    terminal[sources[demos.actions.filled]] = False
    return terminal
