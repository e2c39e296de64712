"""The features that the reward is linear in, matched to the rows of some dynamics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Bools, Floats, Ints, ReadOnlyArrays, Sparse, first
from trodden._core.errors import InputError, counted, listing, suggestion
from trodden.data.doubts import PICK, check_no_marker, doubt_about
from trodden.data.dynamics import END, Dynamics, check_axes
from trodden.data.labels import MISSING, folded
from trodden.data.readers import is_table, read_table
from trodden.data.table import Table

_KEYS = ("state", "action")


class Names:
    """Feature names, found by their exact text or, failing that, in any letter case."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._places = {folded(name): place for place, name in enumerate(names)}
        self._places |= {name: place for place, name in enumerate(names)}

    def find(self, name: object) -> int | None:
        return self._places.get(str(name), self._places.get(folded(name)))

    def place(self, name: object) -> int:
        if (place := self.find(name)) is None:
            raise InputError(
                f"there is no feature {name!r}{suggestion(name, self._names)}; "
                f"the features are {listing(self._names, 12)}"
            )
        return place


def others(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """The names that are not known, in any letter case."""
    find = Names(known).find
    return [name for name in names if find(name) is None]


@dataclass(frozen=True, eq=False, repr=False)
class Features(ReadOnlyArrays):
    """Row i of the dynamics has the features `table[lookup[i]]`, so a state's are kept once."""

    names: tuple[str, ...]
    table: Sparse  # its last row is zero, for MISSING: a terminal state without features
    lookup: Ints
    by_state: bool  # the same for all of a state's actions
    indicators: bool = False  # the default: one per state
    unused: tuple[str, ...] = ()  # the columns that the user left out

    @property
    def are_regions(self) -> bool:
        """Whether they only say which of some disjoint sets of states one is in."""
        exclusive = np.diff(self.table.indptr).max() <= 1 and (self.table.data == 1).all()
        return self.by_state and bool(exclusive)

    def matrix(self) -> Sparse:
        """One row per row of the dynamics."""
        return self.table[self.lookup]

    def times(self, weights: Floats) -> Floats:
        return (self.table @ weights)[self.lookup]

    def select(self, use: Sequence[str]) -> "Features":
        find = Names(self.names)
        places = [find.place(name) for name in use]
        names = tuple(self.names[place] for place in places)
        unused = *self.unused, *others(self.names, names)
        return replace(self, names=names, table=self.table[:, places], unused=unused)

    def with_new(self, source: Any) -> Sequence[str] | None:
        """What to read of changed features: these, and any column that was not there before."""
        if not isinstance(source, Table):
            return None
        new = others(source.names, (*self.names, *self.unused, *_KEYS))
        if texts := [name for name in new if not source.has_numbers(name)]:
            raise InputError(
                f"{source.origin.name}: the model never saw {listing(texts)}, which holds no "
                "numbers; remove it, or make it a feature and give its weight"
            )
        return [*self.names, *new]

    def carried(self, old: Dynamics, new: Dynamics, declared_terminal: Bools) -> "Features":
        """The same features on changed dynamics, matched by state and action."""
        states = old.states.codes(new.states)[new.segments.owners]
        actions = np.append(old.actions.codes(new.actions), MISSING)[new.row_actions]
        arrival, known = new.row_actions == MISSING, states != MISSING
        rows = np.full(new.rows, MISSING)
        if self.by_state:
            rows[known] = old.segments.offsets[states[known]]
        else:
            paired = known & (arrival | (actions != MISSING))
            rows[paired] = old.find_rows(states[paired], actions[paired])
        forgotten = arrival & known & ~declared_terminal[new.segments.owners]
        if (row := first(forgotten & (rows == MISSING))) is not None:
            raise InputError(
                f"{new.source}: {new.describe_row(row)} has no transitions, though it has actions "
                "in the model; add them or, if episodes now end there, name it with --terminal"
            )
        lookup = np.append(self.lookup, MISSING)[rows]
        if (row := first((lookup == MISSING) & ~arrival)) is not None:
            raise InputError(
                f"{new.source}: the model has no features for {new.describe_row(row)}; "
                "give the changed world's features too (--features)"
            )
        return replace(self, lookup=lookup)


def open_features(source: Any) -> Any:
    """A features argument with any table in it read; arrays and None pass through."""
    return read_table(source, "features", ["state"], ["action"]) if is_table(source) else source


def read_features(
    source: Any, dynamics: Dynamics, use: str | Sequence[str] | None, declared_terminal: Bools
) -> Features:
    """Features from what `open_features` returned."""
    if isinstance(use, str):
        use = use.split(",")
    if use is not None and (not len(use) or len({folded(name) for name in use}) < len(use)):
        raise InputError(f"use must name each feature once; got {listing(use) or 'none'}")
    if isinstance(source, Table):
        return _from_table(source, dynamics, use, declared_terminal)
    if source is None:
        features = _indicators(dynamics)
    else:
        features = _from_array(source, dynamics, declared_terminal)
    return features if use is None else features.select(use)


def _padded(values: Any) -> Sparse:
    table = sparse.csr_array(values, dtype=float, copy=True)
    table.sum_duplicates()
    table.eliminate_zeros()
    table.resize(table.shape[0] + 1, table.shape[1])
    return table


def _indicators(dynamics: Dynamics) -> Features:
    own = np.arange(len(dynamics.states)) != dynamics.states.code(END)
    names = tuple(str(state) for state in dynamics.states.values[own].tolist())
    table = sparse.eye_array(len(own), format="csr")[:, own]
    return Features(names, _padded(table), dynamics.segments.owners, by_state=True, indicators=True)


def _from_table(
    table: Table, dynamics: Dynamics, use: Sequence[str] | None, declared_terminal: Bools
) -> Features:
    picked = use is not None
    if use is None:
        use = others(table.names, _KEYS)
    if not use:
        raise InputError(f"{table.origin.name}: there is no column of features")
    advice = "; if this column is not a feature, pick those that are with --use"
    values = table.matrix(use, advice)
    for name, column in zip(use, values.T, strict=True):
        check_no_marker(table, name, column, rewards=True)
        if not picked and (doubt := doubt_about(table, name, column, rewards=True)):
            raise InputError(f"{doubt}; {PICK}")
    states = dynamics.state_codes(table.labels("state"), table.origin)
    actions = dynamics.action_codes(table.optional_labels("action"), table.origin)
    by_state = bool((actions == MISSING).all())
    if by_state:
        lookup = dynamics.segments.spread(_inverse(table, states, len(dynamics.states)))
    else:
        rows = _pair_rows(table, dynamics, states, actions, declared_terminal)
        lookup = _inverse(table, rows, dynamics.rows)
    lacking = (lookup == MISSING) & (dynamics.row_actions != MISSING)
    if (row := first(lacking)) is not None:
        raise InputError(
            f"{table.origin.name}: there is no row for {dynamics.describe_row(row)}; features are "
            f"missing for {counted(int(lacking.sum()), 'state-action pair')} in all"
        )
    names = tuple(table.spelling(name) for name in use)
    unused = tuple(others(table.names, (*names, *_KEYS)))
    return Features(names, _padded(values), lookup, by_state, unused=unused)


def _pair_rows(
    table: Table, dynamics: Dynamics, states: Ints, actions: Ints, declared_terminal: Bools
) -> Ints:
    rows = dynamics.find_rows(states, actions)
    if (row := first((rows == MISSING) & ~declared_terminal[states])) is None:
        return rows
    state = dynamics.states[states[row]]
    if dynamics.terminal[states[row]]:
        cause = (
            f"state {state!r} has features for an action, but no transitions in "
            f"{dynamics.source}; add them or, if episodes end there, name it with --terminal"
        )
    elif actions[row] == MISSING:
        cause = f"action is empty, but state {state!r} is not terminal"
    else:
        action = dynamics.actions[actions[row]]
        cause = f"state {state!r} has no action {action!r} in {dynamics.source}"
    raise table.origin.error(row, cause)


def _inverse(table: Table, targets: Ints, size: int) -> Ints:
    """For each target, the one row of the table that is about it."""
    rows = np.flatnonzero(targets != MISSING)[::-1]
    lookup = np.full(size, MISSING)
    lookup[targets[rows]] = rows  # the earliest is written last
    repeats = (targets != MISSING) & (lookup[targets] != np.arange(len(targets)))
    if (row := first(repeats)) is not None:
        earlier = table.origin.row_numbers[lookup[targets[row]]]
        state = table.labels("state")[row]
        raise table.origin.error(row, f"state {state!r} repeats what row {earlier} describes")
    return lookup


def _from_array(source: Any, dynamics: Dynamics, declared_terminal: Bools) -> Features:
    """Arrays are indexed by the sorted labels of the states and actions."""
    own = np.arange(len(dynamics.states)) != dynamics.states.code(END)
    states, actions = int(own.sum()), len(dynamics.actions)
    try:
        values = source if sparse.issparse(source) else np.asarray(source, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"features: expected a table or an array of numbers; {error}") from error
    lookup = dynamics.segments.spread(np.where(own, np.cumsum(own) - 1, MISSING))
    if values.ndim == 3 and values.shape[:2] == (states, actions):
        check_axes("features", source, values)
        values = values.reshape(states * actions, -1)
    if values.ndim != 2 or values.shape[0] not in (states, states * actions) or not values.shape[1]:
        raise InputError(
            f"features: for k features, expected the shape ({states}, k), ({states}, {actions}, k) "
            f"or ({states * actions}, k); got {values.shape}"
        )
    by_state = values.shape[0] == states
    if not by_state:
        acts = dynamics.row_actions != MISSING
        lookup = np.where(acts, lookup * actions + dynamics.row_actions, MISSING)
    table = _padded(values)
    if (place := first(~np.isfinite(table.data))) is not None:
        row = np.searchsorted(table.indptr, place, side="right") - 1
        raise InputError(
            f"features, row {row}: x{table.indices[place]} is {table.data[place]}, "
            "not a finite number"
        )
    if not by_state:
        filled = np.diff(table.indptr)[:-1].reshape(states, actions).any(axis=1)
        if (place := first(filled & (dynamics.terminal & ~declared_terminal)[own])) is not None:
            raise InputError(
                f"features: state {dynamics.states[np.flatnonzero(own)[place]]!r} has features for "
                "actions, but no transitions. If episodes end there, name it with terminal= to "
                f"ignore them; a reward for arriving needs the shape ({states}, k), or a table"
            )
    return Features(tuple(f"x{place}" for place in range(table.shape[1])), table, lookup, by_state)
