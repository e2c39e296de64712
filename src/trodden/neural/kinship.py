"""Which unlabeled episodes came from a demonstrator like the labelled ones'.

A group is grown from the labelled episodes. Every episode is then scored, by the group's other
members, on how well its actions are predicted and how near its states lie. One demonstrator's
episodes score alike; a noisier or different one's do not.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.parallel import thread_map
from trodden._core.seeds import generator
from trodden.neural.networks import squared_distances
from trodden.neural.shown import Shown

_ROWS = 50  # of each episode
_BASES, _FREQUENCY, _RIDGE = 128, 0.7, 0.03  # of the regression, on random Fourier features
_FIRST_JOINERS = (1, 2, 4, 8)
_ROUNDS, _MOST_MEMBERS, _MOST_LABELLED = 4, 60, 20
_TOLERANCES = np.array([0.2, 0.35])  # in the logs of the two scores
_SKILL = 0.25  # in the log of the error; actions that the state does not explain show no kinship
_LENGTH_FACTOR = 2.0
_CHUNK, _FLOOR = 512, 0.01


class _Scorer:
    def __init__(self, shown: Shown) -> None:
        random, pairs = generator(0), shown.pairs
        sizes = np.bincount(pairs.episodes)
        spread = np.flatnonzero(pairs.opens)[:, None] + np.linspace(0, sizes - 1, _ROWS, axis=1)
        rows = np.unique(spread.astype(int))
        width, self._episodes = shown.policy.head.observation.width, pairs.episodes[rows]
        states, self._actions = np.hsplit(shown.features(rows).astype(float), [width])
        self._states = states / np.sqrt(width)
        self._frequencies = random.normal(0, _FREQUENCY, (width, _BASES))
        self._phases = random.uniform(0, 2 * np.pi, _BASES)

    def _bases(self, rows: Any) -> Floats:
        """Made when needed, since for all rows they would be far larger than the logs."""
        states = self._states[rows]
        angles = (states @ self._frequencies + self._phases).astype(np.float32)  # which is quicker
        return np.column_stack([np.ones(len(states)), states, np.cos(angles) * np.sqrt(2 / _BASES)])

    def _by_chunks(self, function: Callable[[slice], Floats]) -> Floats:
        chunks = [slice(start, start + _CHUNK) for start in range(0, len(self._states), _CHUNK)]
        return np.concatenate(thread_map(function, chunks))

    @property
    def chance(self) -> float:
        """The first score, were every action predicted by the mean."""
        errors = np.sqrt(((self._actions - self._actions.mean(axis=0)) ** 2).mean(axis=1))
        return float(np.log(errors.mean() + _FLOOR))

    def __call__(self, group: Bools) -> Floats:
        """For each episode, the logs of its mean action error and distance to the nearest state."""
        counts = np.bincount(self._episodes)
        scores = self._errors(group), self._gaps(np.flatnonzero(group[self._episodes]))
        return np.log(
            np.column_stack([np.bincount(self._episodes, s) / counts for s in scores]) + _FLOOR
        )

    def _errors(self, group: Bools) -> Floats:
        bases = self._bases(known := group[self._episodes])
        inverse = np.linalg.inv(bases.T @ bases + _RIDGE * np.eye(bases.shape[1]))
        weights = inverse @ (bases.T @ self._actions[known])
        errors = self._actions - self._by_chunks(lambda rows: self._bases(rows) @ weights)
        for member in np.flatnonzero(group):  # as if it had been left out
            own = slice(*self._episodes.searchsorted([member, member + 1]))
            leverage = (bases := self._bases(own)) @ inverse @ bases.T
            errors[own] = np.linalg.solve(np.eye(len(leverage)) - leverage, errors[own])
        return np.sqrt((errors**2).mean(axis=1))

    def _gaps(self, known: Ints) -> Floats:
        members, theirs = self._states[known], self._episodes[known]

        def nearest(rows: slice) -> Floats:
            squares = squared_distances(self._states[rows], members)
            if np.isin(self._episodes[rows], theirs).any():
                squares[self._episodes[rows, None] == theirs] = np.inf
            return squares.min(axis=1)

        return np.sqrt(self._by_chunks(nearest).clip(0, 1e6))


def alike_episodes(shown: Shown, labelled_pairs: int) -> Bools:
    """For each episode after the labelled ones, which come first."""
    pairs, scorer = shown.pairs, _Scorer(shown)
    lengths = pairs.demos.true_lengths[pairs.demos.episode_codes[pairs.rows[pairs.opens]]]
    count, places = pairs.episodes[labelled_pairs - 1] + 1, np.arange(len(lengths))
    # One that fell or gave up early may look right until then.
    plausible = (places >= count) & (lengths >= lengths[:count].min() / _LENGTH_FACTOR)
    plausible &= lengths <= lengths[:count].max() * _LENGTH_FACTOR
    group = (places < count) & (places % -(-count // _MOST_LABELLED) == 0)
    grown = [(group, scorer(group))]
    for joiners in _FIRST_JOINERS:
        group, waiting = group.copy(), np.flatnonzero(plausible & ~group)
        group[waiting[grown[-1][1][waiting].sum(axis=1).argsort()[:joiners]]] = True
        grown.append((group, scorer(group)))
    # Poor members make the labelled ones look erratic too, so go on from where those did best.
    group, scores = min(grown, key=lambda stage: np.median(stage[1][:count], axis=0).sum())
    for _ in range(_ROUNDS):
        usual = np.median(scores[:count], axis=0)
        spread = np.median(abs(scores[:count] - usual), axis=0)
        alike = plausible & (abs(scores - usual) <= _TOLERANCES + spread).all(axis=1)
        alike &= scores[:, 0] < scorer.chance - _SKILL
        joining = np.flatnonzero(alike & ~group)[: _MOST_MEMBERS - group.sum()]
        if not len(joining):
            break
        group[joining] = True
        scores = scorer(group)
    return alike[count:]
