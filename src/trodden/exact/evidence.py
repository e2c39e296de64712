"""Recorded decisions as the counts that both objectives need.

Both add up `w (V(s) - r(s, a) - gamma V(s'))` over the decisions.

- `decisions` has w = 1 and averages V(s') over the dynamics, so a term is `V(s) - q(s, a)`.
- `features` has w = gamma^t and takes the recorded s', so an episode telescopes to its first
  state's value less its discounted feature count. If it was cut off, the discounted value of its
  last state is taken off too, which removes the bias from the missing tail.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from trodden._core.arrays import Bools, Floats, Ints, Sparse, totals_by
from trodden.data.decisions import Decisions
from trodden.data.labels import MISSING
from trodden.exact.planning import Planner

OBJECTIVES = ("decisions", "features")


@dataclass(frozen=True, eq=False)
class Evidence:
    planner: Planner
    decisions: Decisions
    weights: Floats  # w, times the user's weight
    surprises: Sparse | None  # decisions x (layers * states): gamma (expected s' - recorded s')

    @classmethod
    def of(cls, planner: Planner, decisions: Decisions, objective: str) -> "Evidence":
        if objective == "decisions":
            return cls(planner, decisions, decisions.weights, None)
        weights = decisions.weights * planner.mdp.discount**decisions.elapsed
        return cls(planner, decisions, weights, _surprises(planner, decisions))

    def reweighted(self, factors: Floats | Ints | Bools) -> "Evidence":
        return replace(self, weights=self.weights * factors)

    def under(self, planner: Planner) -> "Evidence":
        """In an MDP with other probabilities."""
        surprises = None if self.surprises is None else _surprises(planner, self.decisions)
        return replace(self, planner=planner, surprises=surprises)

    @cached_property
    def unit(self) -> float:
        """The weight of one decision, which tolerances are relative to."""
        return min(float(self.decisions.weights.mean()), 1.0)

    @cached_property
    def squared_weights(self) -> Floats:
        """What the variance of each decision's term is proportional to. Repeats are independent."""
        return self.weights**2 / self.decisions.repeats

    @cached_property
    def dispersion(self) -> float:
        """The scores' variance over the loss's curvature, for choices at chance.

        The loss divided by this is a quasi-likelihood. It is 1 for unweighted softmax choices.
        """
        segments = self.planner.segments
        w = self.planner.entropy.curvature(segments.spread(1 / segments.sizes))
        curvatures = segments.sum(w) - segments.sum(w**2) / segments.sum(w)
        states = segments.owners[self.decisions.rows]
        variance = self.squared_weights @ (1 - 1 / segments.sizes)[states]
        return float(variance / (self.weights @ curvatures[states])) if variance else 1.0

    @cached_property
    def cells(self) -> Ints:
        return self.decisions.cells(self.planner.mdp.dynamics.rows)

    @cached_property
    def counts(self) -> Floats:
        """Layers x rows."""
        layers, rows = self.planner.layers, self.planner.mdp.dynamics.rows
        return totals_by(self.cells, self.weights, layers * rows).reshape(layers, rows)

    @cached_property
    def visits(self) -> Floats:
        """Layers x states."""
        return self.planner.segments.sum_layers(self.counts)

    @cached_property
    def drift(self) -> Floats | None:
        """Layers x states: what the loss adds, per unit of value, to the `decisions` form."""
        if self.surprises is None:
            return None
        return (self.surprises.T @ self.weights).reshape(self.visits.shape)


def _surprises(planner: Planner, decisions: Decisions) -> Sparse:
    dynamics, count = planner.mdp.dynamics, len(decisions)
    expected = dynamics.transitions[decisions.rows].tocoo()
    final, recorded = decisions.final[expected.row], decisions.successors[expected.row]
    # What is known of the successor: the state itself, that it was terminal, or nothing.
    possible = np.where(
        recorded != MISSING, expected.col == recorded, ~final | dynamics.terminal[expected.col]
    )
    chance = totals_by(expected.row, expected.data * possible, count)[expected.row]
    differences = planner.mdp.discount * expected.data * (1 - possible / chance)
    following = np.minimum(decisions.layers + 1, planner.layers - 1)[expected.row]
    places = expected.row, following * len(dynamics.states) + expected.col
    surprises = sparse.csr_array(
        (differences, places), (count, planner.layers * len(dynamics.states))
    )
    surprises.eliminate_zeros()
    return surprises
