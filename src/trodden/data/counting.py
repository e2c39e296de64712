"""Dynamics estimated by counting the moves in demonstrations."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Bools, Floats, Ints, distinct, first, totals_by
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
    rows = dynamics.find_rows(sources[moves], chosen[moves])
    rows, moves = rows[rows != MISSING], moves[rows != MISSING]  # as out of a terminal state
    repeats = None if demos.counts is None else demos.counts[moves]
    sizes = effective_sizes(rows, demos.weights[moves], repeats, dynamics.rows)
    source = f"the counts of {demos.origin.name}"
    return replace(dynamics, source=source, counted=True, sample_sizes=sizes)


def effective_sizes(groups: Ints, weights: Floats, counts: Floats | None, size: int) -> Floats:
    """Kish's: how many observations of equal weight would be as precise as each group's."""
    squares = totals_by(groups, weights**2 / (1 if counts is None else counts), size)
    return totals_by(groups, weights, size) ** 2 / np.where(squares > 0, squares, 1)


def within_counts(demos: Demonstrations, dynamics: Dynamics) -> Demonstrations:
    """Without the rows whose state, or action there, some counted dynamics never saw."""
    if not dynamics.counted:
        return demos
    states, actions = demos.states.recoded(dynamics.states), demos.actions.recoded(dynamics.actions)
    known = (states != MISSING) & ((actions != MISSING) | ~demos.actions.filled)
    acts = np.flatnonzero(known & (demos.actions.filled | demos.continues))
    known[acts] = ~dynamics.terminal[states[acts]] & (
        (actions[acts] == MISSING) | (dynamics.find_rows(states[acts], actions[acts]) != MISSING)
    )
    return demos if known.all() or not known.any() else demos.of_rows(known)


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
