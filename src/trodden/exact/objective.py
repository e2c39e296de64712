"""The loss `b . V(theta) - theta . f + penalty` and its derivatives at one point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from trodden._core.arrays import Floats
from trodden._core.cluster import Shared
from trodden._core.parallel import unlocked_property
from trodden.exact.evidence import Evidence
from trodden.exact.planning import Plan
from trodden.exact.problem import Problem
from trodden.exact.sensitivity import Sensitivity

_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Ridge:
    """Half of `strength` times the squared distance from `centre`, perhaps within a subspace."""

    strength: float = 0.0
    basis: Floats | None = None  # columns, along which the distance is measured
    centre: Floats | float = 0.0
    doubt: float = 1.0  # as a prior, how many times larger its variance is expected to be in truth

    def times(self, x: Floats) -> Floats:
        """The penalty's Hessian times x."""
        return self.strength * (x if self.basis is None else self.basis @ (self.basis.T @ x))


@dataclass(frozen=True, eq=False)
class Point:
    """The objective at some weights. Derivatives are worked out when first asked for."""

    evidence: Evidence
    ridge: Ridge
    weights: Floats
    sensitivity: Sensitivity
    roughness: Floats | None = None  # the Hessian of a further penalty, which is 0 at 0

    @classmethod
    def start(cls, problem: Problem, evidence: Evidence, ridge: Ridge) -> "Point":
        return cls(evidence, ridge, *problem.origin)

    @property
    def problem(self) -> Problem:
        return self.sensitivity.problem

    @property
    def plan(self) -> Plan:
        return self.sensitivity.plan

    def shared(self, *others: Any) -> Shared:
        """What fits from this point have in common, if they run elsewhere."""
        return Shared(*self.problem.constants, self.evidence, self.evidence.decisions, *others)

    def moved(self, step: Floats) -> "Point":
        return self.within(self.problem, step)

    def within(self, problem: Problem, step: Floats | float = 0.0) -> "Point":
        """In a variant of its problem, such as one with another discount."""
        weights = self.weights + step
        sensitivity = problem.at(weights, self.plan, self.evidence)
        return replace(self, weights=weights, sensitivity=sensitivity)

    @unlocked_property
    def data_loss(self) -> float:
        # From advantages, because `b . V` and `theta . f` are huge and nearly cancel.
        loss = -np.vdot(self.evidence.counts, self.plan.advantages)
        if self.evidence.drift is not None:
            loss += np.vdot(self.evidence.drift, self.plan.values)
        return float(loss)

    @unlocked_property
    def loss(self) -> float:
        offset = self.weights - self.ridge.centre
        penalty = offset @ self.ridge.times(offset) + self.weights @ self._rough(self.weights)
        return self.data_loss + float(penalty) / 2

    def _rough(self, x: Floats) -> Floats:
        return 0 * x if self.roughness is None else self.roughness @ x

    def penalised(self, matrix: Floats) -> Floats:
        """A curvature of the data, with the penalties' added."""
        if self.ridge.strength:
            matrix = matrix + self.ridge.times(np.eye(len(matrix)))
        return matrix if self.roughness is None else matrix + self.roughness

    @unlocked_property
    def rounding(self) -> float:
        """The smallest change in the loss that can be trusted, or that matters."""
        size = np.vdot(self.evidence.visits, 1 + np.abs(self.plan.values))
        return max(_EPSILON * float(size), 1e-10 * self.evidence.unit)

    @unlocked_property
    def gradient(self) -> Floats:
        gradient = self.sensitivity.slope(self.evidence) + self._rough(self.weights)
        return gradient + self.ridge.times(self.weights - self.ridge.centre)

    @property
    def occupancy(self) -> Floats:
        return self.sensitivity.occupancy(self.evidence)

    @unlocked_property
    def hessian(self) -> Floats:
        return self.penalised(self.sensitivity.hessian(self.evidence))

    @unlocked_property
    def information(self) -> Floats:
        """What the Hessian would be on average if the model were right."""
        w = self.sensitivity.choice_curvature
        return self.penalised(self.sensitivity.matrix(self.evidence.visits, w))

    def operator(self, masses: Floats, damping: float) -> LinearOperator:
        """The Hessian (for `occupancy`) or information (for the visits), damped, as products."""
        w = self.sensitivity.choice_curvature
        product: Callable[[Floats], Floats] = partial(self.sensitivity.product, masses, w)

        def times(x: Floats) -> Floats:
            return product(x) + self.ridge.times(x) + self._rough(x) + damping * x

        return LinearOperator((len(self.weights),) * 2, times, matmat=times, dtype=float)
