"""Which actions each state allows and where they lead: one sparse row per allowed pair."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from trodden._core.arrays import (
    Bools,
    Floats,
    Ints,
    ReadOnlyArrays,
    Sparse,
    distinct,
    first,
    offsets_of,
)
from trodden._core.errors import InputError
from trodden.data.labels import MISSING, Column, Label, Labels
from trodden.data.readers import is_table, read_table
from trodden.data.segments import Segments
from trodden.data.spelling import check_spellings
from trodden.data.table import Origin

StateNames: TypeAlias = Label | Iterable[Label]

END = "(end)"  # the state that follows an ending that has no state of its own
_SUM_TOLERANCE = 5e-4  # admits probabilities rounded to four decimals


@dataclass(frozen=True, eq=False, repr=False)
class Dynamics(ReadOnlyArrays):
    """Rows are sorted by state, then action.

    A terminal state has one row, with the action MISSING and no successors. That row carries the
    reward for arriving, so planning needs no special case.
    """

    source: str
    states: Labels
    actions: Labels
    segments: Segments
    row_actions: Ints
    transitions: Sparse  # rows x states
    start: Floats | None = None  # an environment's own start distribution
    counted: bool = False  # estimated from demonstrations
    sample_sizes: Floats | None = None  # if so, the effective number of moves behind each row

    @property
    def rows(self) -> int:
        return len(self.row_actions)

    @cached_property
    def terminal(self) -> Bools:
        return self.row_actions[self.segments.offsets[:-1]] == MISSING

    @cached_property
    def _row_numbers(self) -> Sparse:
        return sparse.csr_array(
            (np.arange(1, self.rows + 1), self.row_actions + 1, self.segments.offsets),
            shape=(len(self.states), len(self.actions) + 1),
        )

    def find_rows(self, states: Ints, actions: Ints) -> Ints:
        """The row of each pair of codes, or MISSING if it is not allowed."""
        return entries(self._row_numbers, states, actions + 1) - 1

    def state_code(self, state: object) -> int:
        return self.states.known("state", state, self.source)

    def state_codes(self, column: Column, origin: Origin) -> Ints:
        return origin.known("state", column, self.states, self.source)

    def action_codes(self, column: Column, origin: Origin) -> Ints:
        return origin.known("action", column, self.actions, self.source)

    def describe_row(self, row: int | np.integer[Any]) -> str:
        state, action = self.states[self.segments.owners[row]], self.row_actions[row]
        return f"state {state!r}" + (
            "" if action == MISSING else f", action {self.actions[action]!r}"
        )


def entries(matrix: Sparse, rows: Ints, columns: Ints) -> Any:
    """`matrix[rows, columns]`, which SciPy leaves sparse when there are none."""
    return matrix[rows, columns] if len(rows) else np.zeros(0, dtype=matrix.dtype)


def state_mask(states: Labels, names: StateNames, source: str) -> Bools:
    """The states that the user named as terminal."""
    mask = np.zeros(len(states), dtype=bool)
    for name in names if isinstance(names, Iterable) and not isinstance(names, str) else [names]:
        if (code := states.code(name)) == MISSING:
            raise InputError(f"terminal state {name!r} is not in {source}{states.hint(name)}")
        mask[code] = True
    return mask


def assemble(
    origin: Origin,
    sources: Column,
    actions: Column,
    targets: Column,
    probabilities: Floats,
    terminal: StateNames = (),
    advice: str = "",
) -> Dynamics:
    """Dynamics from a list of moves. Repeats add up, and moves out of `terminal` are dropped."""
    states = sources.labels.union(targets.labels)
    source_codes = sources.recoded(states)
    kept = np.flatnonzero(~state_mask(states, terminal, origin.name)[source_codes])
    if not len(kept):
        raise InputError(f"{origin.name}: every state is terminal, so there is nothing to choose")
    width = len(actions.labels) + 1
    keys = source_codes[kept] * width + actions.codes[kept] + 1
    dead_ends = np.flatnonzero(np.bincount(source_codes[kept], minlength=len(states)) == 0)
    row_keys, rows = distinct(np.concatenate([keys, dead_ends * width]))
    rows = rows[: len(kept)].astype(np.int32)
    totals = np.bincount(rows, probabilities[kept], minlength=len(row_keys))[rows]
    if (place := first(np.abs(totals - 1) > _SUM_TOLERANCE)) is not None:
        move = kept[place]
        raise origin.error(
            move,
            f"the probabilities for state {sources[move]!r}, action {actions[move]!r} "
            f"sum to {totals[place]:.6g}, not 1{advice}",
        )
    transitions = sparse.csr_array(
        (probabilities[kept] / totals, (rows, targets.recoded(states)[kept].astype(np.int32))),
        shape=(len(row_keys), len(states)),
    )
    transitions.eliminate_zeros()
    segments = Segments(offsets_of(np.bincount(row_keys // width)))
    return Dynamics(
        origin.name, states, actions.labels, segments, row_keys % width - 1, transitions
    )


def read_dynamics(source: Any, terminal: StateNames) -> Dynamics:
    if not is_table(source):
        return _from_arrays(source, terminal)
    table = read_table(source, "transitions", ["state", "action", "next_state"], ["probability"])
    columns = table.labels("state"), table.labels("action"), table.labels("next_state")
    check_spellings("state", table.origin, columns[0], columns[2])
    check_spellings("action", table.origin, columns[1])
    given = "probability" in table
    probabilities = table.numbers("probability", least=0) if given else np.ones(len(table))
    advice = "" if given else "; there is no column named probability, so each row counts as 1"
    return assemble(table.origin, *columns, probabilities, terminal, advice)


def _from_arrays(source: Any, terminal: StateNames) -> Dynamics:
    moves = _stacked(source)
    if (place := first(~(np.isfinite(moves.data) & (moves.data >= 0)))) is not None:
        raise Origin("transitions", moves.row).error(
            place, f"{moves.data[place]:g} is not a probability"
        )
    states = Labels.range(moves.shape[1])
    actions = Labels.range(moves.shape[0] // moves.shape[1])
    return assemble(
        Origin("transitions", moves.row),
        Column(states, moves.row // len(actions)),
        Column(actions, moves.row % len(actions)),
        Column(states, moves.col),
        moves.data,
        terminal,
    )


def check_axes(role: str, source: Any, values: Any) -> None:
    """A list may have a matrix for each state or for each action. Its shape must tell which."""
    listed = isinstance(source, list | tuple) and values.ndim == 3
    if listed and len(values) == values.shape[1] and (values != values.swapaxes(0, 1)).any():
        raise InputError(
            f"{role}: with {len(values)} states and as many actions, this list could have a matrix "
            "for each action or for each state; pass numpy.stack(matrices, axis=1) if it is for "
            "each action, and numpy.array(matrices) if for each state"
        )


def _stacked(source: Any) -> Sparse:
    """Any accepted layout as a COO array whose row `state * actions + action` is one pair."""
    layouts = (
        "transitions: expected a table, an array of shape (states, actions, states), a sparse "
        "matrix of shape (states * actions, states), or a list of one sparse matrix per action"
    )
    try:
        if isinstance(source, list | tuple) and source and sparse.issparse(source[0]):
            states = source[0].shape[0]
            source = sparse.hstack(source).reshape((-1, states))
        elif not sparse.issparse(source):
            dense = np.asarray(source, dtype=float)
            if dense.ndim != 3 or dense.shape[0] != dense.shape[2]:
                raise ValueError(f"got shape {dense.shape}")
            check_axes("transitions", source, dense)
            source = dense.reshape(-1, len(dense))
        if source.ndim != 2 or not source.shape[1] or source.shape[0] % source.shape[1]:
            raise ValueError(f"got shape {source.shape}")
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{layouts}; {error}") from error
    moves = sparse.coo_array(source, dtype=float, copy=True)
    moves.eliminate_zeros()
    return moves
