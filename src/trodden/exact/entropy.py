"""Entropies: the only place where softmax and sparsemax choices differ.

Each solves, in every state, `V = max over pi of pi . q + H(pi)`, with q in units of alpha.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from trodden._core.arrays import Floats
from trodden.data.segments import Segments
from trodden.model import registry


class Entropy(ABC):
    """Subclass this as a frozen dataclass, and `register("entropy", name)` it."""

    is_likelihood: ClassVar[bool] = False  # whether V - q is the negative log-probability

    @abstractmethod
    def choose(self, q: Floats, segments: Segments) -> tuple[Floats, Floats]:
        """Each state's value and each row's probability. Each state's largest q is 0."""

    @abstractmethod
    def curvature(self, probabilities: Floats) -> Floats:
        """The w for which, in each state, `d pi / d q = diag(w) - w w' / sum(w)`."""

    def log_probabilities(self, advantages: Floats, probabilities: Floats) -> Floats:
        if self.is_likelihood:
            return advantages  # finite where the probability underflows
        with np.errstate(divide="ignore"):
            return np.log(probabilities)


@registry.register("entropy", "shannon")
@dataclass(frozen=True)
class Shannon(Entropy):
    """`H = -sum pi log pi`, which gives softmax choices."""

    is_likelihood = True

    def choose(self, q: Floats, segments: Segments) -> tuple[Floats, Floats]:
        odds = np.exp(q)
        totals = segments.sum(odds)
        return np.log(totals), odds / segments.spread(totals)

    def curvature(self, probabilities: Floats) -> Floats:
        return probabilities


@registry.register("entropy", "tsallis")
@dataclass(frozen=True)
class Tsallis(Entropy):
    """`H = (1 - sum pi^2) / 2`, which gives sparsemax choices: `pi = max(q - tau, 0)`."""

    def choose(self, q: Floats, segments: Segments) -> tuple[Floats, Floats]:
        # Michelot's iteration: tau only rises, so the support only shrinks, and no sort is needed.
        support = q > -1
        while True:
            tau = (segments.sum(np.where(support, q, 0)) - 1) / segments.sum(support)
            excess = q - segments.spread(tau)
            smaller = support & (excess > 0)
            if np.array_equal(smaller, support):
                break
            support = smaller
        probabilities = np.where(support, excess, 0)
        return tau + (segments.sum(probabilities**2) + 1) / 2, probabilities

    def curvature(self, probabilities: Floats) -> Floats:
        return (probabilities > 0).astype(float)


def as_entropy(entropy: Entropy | str) -> Entropy:
    return registry.as_part("entropy", entropy, Entropy)
