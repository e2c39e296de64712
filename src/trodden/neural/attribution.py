"""Which component a demonstrated action belongs to, and how the demonstrator keeps to one."""

from typing import NamedTuple

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden.neural.gates import Softmax
from trodden.neural.heads import Head, Mixture
from trodden.neural.networks import Array, Weights, library
from trodden.neural.policy import NO_COMPONENT, NeuralPolicy, with_codes
from trodden.neural.scoring import episode_codes
from trodden.neural.shown import Shown

_LEAST_WEIGHT = 1e-3  # lets a component that the gate has shut out claim the actions it explains
_MOST_ROWS = 2048
_PERSISTENCES = np.append(0, np.geomspace(0.25, 1024, 25))
_CLEAR = 3.0  # a gain in log-likelihood


class Steps(NamedTuple):
    """Demonstrated pairs, each with the one before it."""

    inputs: Array
    actions: Array
    earlier_inputs: Array
    earlier_actions: Array
    follows: Array  # whether the earlier one was the step before

    @classmethod
    def of(cls, shown: Shown, codes: Ints, rows: Ints) -> "Steps":
        now, before = (
            (with_codes(shown.observations[r], codes[r]), shown.targets[r])
            for r in (rows, rows - 1)
        )
        return cls(*now, *before, shown.pairs.follows[rows])

    def last_components(self, head: Head, weights: Weights) -> Array:
        last = joint_logs(head(weights, self.earlier_inputs), self.earlier_actions).argmax(axis=-1)
        return library(last).where(self.follows, last, NO_COMPONENT)


def joint_logs(mixture: Mixture, actions: Array) -> Array:
    return library(actions).log(mixture.weights + _LEAST_WEIGHT) + mixture.component_logs(actions)


def shares(mixture: Mixture, actions: Array) -> Array:
    """Each component's responsibility for the action."""
    return Softmax()(joint_logs(mixture, actions))


def some(rows: Ints) -> Ints:
    """Evenly spaced, and few enough to measure after every few updates."""
    return rows[:: -(-len(rows) // _MOST_ROWS)]


def persistence(policy: NeuralPolicy, shown: Shown) -> float:
    """The rise in the odds of keeping a component that best explains consecutive actions."""
    head, later = policy.head, np.flatnonzero(shown.pairs.follows)
    if head.components == 1 or not (head.persistent and len(later) and shown.pairs.acted):
        return 0.0
    steps = Steps.of(shown, episode_codes(policy, shown.pairs), some(later))
    was = shares(head(policy.weights, steps.earlier_inputs), steps.earlier_actions)
    now, rises = head(policy.weights, steps.inputs), _PERSISTENCES[:, None, None]
    gains = (1 + rises * shares(now, steps.actions)) / (1 + rises * (now.weights + _LEAST_WEIGHT))
    evidence: Floats = np.log((was * gains).sum(axis=-1)).sum(axis=1)
    return float(_PERSISTENCES[evidence.argmax()]) if evidence.max() > _CLEAR else 0.0
