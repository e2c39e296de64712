"""Demonstrations checked against an MDP and reduced to the decisions in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import (
    Bools,
    Floats,
    Ints,
    ReadOnlyArrays,
    distinct,
    first,
    offsets_of,
    places_within,
    totals_by,
)
from trodden._core.errors import InputError, listing
from trodden.data.demonstrations import Demonstrations
from trodden.data.dynamics import END, Dynamics, entries
from trodden.data.endings import Ending
from trodden.data.labels import MISSING
from trodden.data.mdp import MDP


@dataclass(frozen=True, eq=False)
class Decisions(ReadOnlyArrays):
    """One entry per recorded decision, in the order of episodes and steps."""

    rows: Ints  # of the dynamics
    layers: Ints  # the step if there is a horizon, otherwise 0
    elapsed: Ints  # steps since the episode's first row
    successors: Ints  # the next state, or MISSING if it is unknown or not to be used
    final: Bools  # it ended its episode, in a terminal state that was not recorded
    weights: Floats
    episodes: Ints
    clusters: Ints  # the independent units, numbered from 0
    counts: Floats | None = None  # how often each was observed, which its weight includes
    clustered_by_episode: bool = True  # by default, and not by a column that the user named

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def repeats(self) -> Floats:
        return np.broadcast_to(1.0, len(self)) if self.counts is None else self.counts

    @property
    def total(self) -> int:
        """How many there are, with their repeats."""
        return round(self.repeats.sum())

    @property
    def sampling_weights(self) -> Floats:
        return self.weights / self.repeats

    @cached_property
    def episode_repeats(self) -> Floats:
        """For each episode that has a decision, how many independent episodes it stands for.

        Counts that never vary within an episode repeat it whole. Otherwise they repeat its rows.
        """
        firsts = np.diff(self.episodes, prepend=-1) != 0
        if self.counts is None or np.diff(self.counts)[~firsts[1:]].any():
            return np.ones(firsts.sum())
        return self.counts[firsts]

    @property
    def cluster_repeats(self) -> Floats:
        return self.episode_repeats if self.clustered_by_episode else np.ones(self.cluster_count)

    @cached_property
    def cluster_count(self) -> int:
        return int(self.clusters.max()) + 1

    @cached_property
    def episode_lengths(self) -> Ints:
        """The number of decisions in each episode that has any."""
        lengths = np.bincount(self.episodes)
        return lengths[lengths > 0]

    def written_out(self, most: int) -> "Decisions":
        """With repeats as decisions and episodes of their own, thinned evenly to about `most`."""
        if self.counts is None:
            return self
        copies = np.ceil(self.counts * min(most / self.counts.sum(), 1)).astype(np.int64)
        each = np.repeat(np.arange(len(self)), copies)
        numbers = places_within(offsets_of(copies)) * (self.episode_repeats != 1).any()
        episodes = distinct(self.episodes[each] * (numbers.max() + 1) + numbers)[1]
        order = np.argsort(episodes, kind="stable")
        each, episodes = each[order], episodes[order]
        fields: Any = self.rows, self.layers, self.elapsed, self.successors, self.final
        rows, layers, elapsed, successors, final = (field[each] for field in fields)
        weights = (self.weights / copies)[each]
        return Decisions(rows, layers, elapsed, successors, final, weights, episodes, episodes)

    def episode_weights(self, episodes: int) -> Floats:
        """The mean in each episode; 0 in one that has no decision."""
        lengths = np.bincount(self.episodes, minlength=episodes)
        return totals_by(self.episodes, self.weights, episodes) / np.maximum(lengths, 1)

    def cells(self, rows: int) -> Ints:
        """Each decision's place in an array of layers x `rows`."""
        return self.layers * rows + self.rows

    @classmethod
    def alone(cls, layers: Ints, rows: Ints, weights: Floats) -> "Decisions":
        """Decisions that are each an episode of their own."""
        each, none = np.arange(len(rows)), np.zeros_like(rows)
        return cls(rows, layers, none, none + MISSING, none.astype(bool), weights, each, each)


def match(demos: Demonstrations, mdp: MDP) -> Decisions:
    """The decisions in the demonstrations. Anything impossible in the MDP is an error."""
    dynamics = mdp.dynamics
    states = dynamics.state_codes(demos.states, demos.origin)
    successors = demos.successors(states)
    rows = _rows(demos, dynamics, states, successors)
    _redirect_to_end(demos, dynamics, rows, successors)
    _check_moves(demos, dynamics, rows, successors)
    successors, final = _outcomes(demos, dynamics, rows, successors)
    if mdp.horizon is not None:
        if demos.periods:
            whole = (demos.true_lengths >= mdp.horizon)[demos.episode_codes]
            demos.periods.check(demos.steps, whole, demos.origin)
        outside = (demos.steps < 0) | (demos.steps + (rows != MISSING) > mdp.horizon)
        if (row := first(outside)) is not None:
            raise demos.origin.error(
                row,
                f"episode {demos.episodes[demos.episode_codes[row]]!r} is at step "
                f"{demos.steps[row]}, outside the horizon of {mdp.horizon}, whose decisions are at "
                f"steps 0 to {mdp.horizon - 1}",
            )
    kept = np.flatnonzero((rows != MISSING) & (demos.weights > 0))
    if not len(kept):
        raise InputError(f"{demos.origin.name}: there are no decisions with a positive weight")
    episodes, steps = demos.episode_codes[kept], demos.steps[kept]
    return Decisions(
        rows[kept],
        np.zeros_like(steps) if mdp.horizon is None else steps,
        steps - demos.steps[demos.offsets[episodes]],
        successors[kept],
        final[kept],
        episodes=episodes,
        **sampling_of(demos, kept, episodes),
    )


def sampling_of(demos: Demonstrations, rows: Ints, episodes: Ints) -> dict[str, Any]:
    """For some rows and their episodes, the fields of `Decisions` that say how they were drawn."""
    return {
        "weights": demos.weights[rows],
        "counts": None if demos.counts is None else demos.counts[rows],
        "clusters": distinct(episodes if demos.clusters is None else demos.clusters.codes[rows])[1],
        "clustered_by_episode": demos.cluster is None,
    }


def _rows(demos: Demonstrations, dynamics: Dynamics, states: Ints, successors: Ints) -> Ints:
    actions = dynamics.action_codes(demos.actions, demos.origin)
    acted = actions != MISSING
    if (row := first(dynamics.terminal[states] & (acted | demos.continues))) is not None:
        raise demos.origin.error(
            row,
            f"state {demos.states[row]!r} has no transitions in {dynamics.source}, so it is "
            "terminal and can only be an episode's last row, with the action left empty",
        )
    rows = np.where(acted, dynamics.find_rows(states, actions), MISSING)
    if (row := first(acted & (rows == MISSING))) is not None:
        allowed = dynamics.actions.values[dynamics.row_actions[dynamics.segments.rows(states[row])]]
        raise demos.origin.error(
            row,
            f"action {demos.actions[row]!r} is not allowed in state {demos.states[row]!r}; "
            f"{dynamics.source} allows {listing(allowed)}",
        )
    unstated = np.flatnonzero(~acted & demos.continues)
    if len(unstated):
        rows[unstated] = _infer_rows(demos, dynamics, unstated, states, successors)
    return rows


def _infer_rows(
    demos: Demonstrations, dynamics: Dynamics, unstated: Ints, states: Ints, successors: Ints
) -> Ints:
    possible = sparse.csr_array(dynamics.transitions > 0, dtype=float)
    move = states[unstated], successors[unstated]
    ways = entries(dynamics.segments.sum(possible), *move)
    if (place := first(ways != 1)) is not None:
        row = unstated[place]
        raise demos.origin.error(
            row,
            f"there is no action, and {'several actions lead' if ways[place] else 'none leads'} "
            f"from state {demos.states[row]!r} to state {demos.states[row + 1]!r} "
            f"in {dynamics.source}",
        )
    numbered = dynamics.segments.weighted(np.arange(1.0, dynamics.rows + 1)) @ possible
    return entries(numbered, *move).astype(np.int64) - 1


def _outcomes(
    demos: Demonstrations, dynamics: Dynamics, rows: Ints, successors: Ints
) -> tuple[Ints, Bools]:
    """The successors that are a fair sample of the dynamics, and the unseen arrivals.

    A gap, or an unflagged last action, may or may not hide an ending. The recorded outcomes of the
    actions that can end an episode are then a biased sample, so none of them is used.
    """
    chances = np.append(dynamics.transitions @ dynamics.terminal, 0)[rows]
    uncertain, last = (chances > 0) & (chances < 1 - 1e-12), demos.last_rows
    final = np.zeros(len(rows), dtype=bool)
    final[last] = (demos.endings == Ending.TERMINATED) & (chances[last] > 0)
    if demos.gaps or uncertain[last[demos.endings == Ending.UNFLAGGED]].any():
        return np.where(uncertain, MISSING, successors), final & ~uncertain
    return successors, final


def _redirect_to_end(
    demos: Demonstrations, dynamics: Dynamics, rows: Ints, successors: Ints
) -> None:
    """An environment shows some state of its own where the MDP has END."""
    if (end := dynamics.states.code(END)) == MISSING:
        return
    last = demos.last_rows
    before = last[(demos.lengths > 1) & (rows[last] == MISSING)] - 1
    before = before[demos.continues[before]]
    shown = entries(dynamics.transitions, rows[before], successors[before]) > 0
    can_end = entries(dynamics.transitions, rows[before], np.full(len(before), end)) > 0
    flagged = demos.endings[demos.episode_codes[before]] == Ending.TERMINATED
    successors[before[can_end & (flagged | ~shown)]] = end


def _check_moves(demos: Demonstrations, dynamics: Dynamics, rows: Ints, successors: Ints) -> None:
    moves = np.flatnonzero(successors != MISSING)
    impossible = entries(dynamics.transitions, rows[moves], successors[moves]) == 0
    if dynamics.counted:  # a move that was never counted is only rare
        successors[moves[impossible]] = MISSING
    elif (place := first(impossible)) is not None:
        row = moves[place]
        raise demos.origin.error(
            row,
            f"the move from {dynamics.describe_row(rows[row])} to state "
            f"{demos.states[row + 1]!r} (row {demos.origin.row_numbers[row + 1]}) has probability "
            f"0 in {dynamics.source}; impossible moves in all: {impossible.sum():,}",
        )
