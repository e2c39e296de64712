"""What counted dynamics add to the error of an estimate.

The fit is then a two-step estimator: an error in each transition
probability moves the gradient of the loss, and so the weights.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Floats, Ints, Sparse, totals_by
from trodden.data.counting import effective_sizes
from trodden.data.dynamics import END, entries
from trodden.data.labels import MISSING
from trodden.exact.objective import Point
from trodden.exact.parameters import Parameters

_NUDGE = 0.1  # of a standard error, which keeps every probability positive
_NUDGED_ROWS, _MOST_NUDGES = 1000, 16  # enough for an average of the bias


@dataclass(frozen=True, eq=False)
class CountedMoves:
    """An *entry* is a move that was seen, in the order of the transition matrix's own."""

    at: Parameters
    transitions: Sparse
    sizes: Floats  # the effective number of moves behind each row

    @classmethod
    def of(cls, at: Parameters) -> "CountedMoves | None":
        """None if the dynamics are known, or if the counts leave them in no doubt."""
        dynamics = at.point.problem.mdp.dynamics
        if dynamics.sample_sizes is None or np.diff(dynamics.transitions.indptr).max() < 2:
            return None
        return cls(at, dynamics.transitions, dynamics.sample_sizes)

    @cached_property
    def _rows(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes)), np.diff(self.transitions.indptr))

    def _row_totals(self, per_entry: Floats) -> Floats:
        """For each entry, the sum over its row's."""
        layout = np.arange(len(self._rows)), self.transitions.indptr
        adder = sparse.csr_array((np.ones(len(self._rows)), *layout))
        return (adder @ per_entry)[self._rows]

    @cached_property
    def _recorded(self) -> tuple[Ints, Ints]:
        """The decisions whose moves are known, and the entries of those."""
        decisions, moves = self.at.point.evidence.decisions, self.transitions
        end = self.at.point.problem.mdp.dynamics.states.code(END)
        successors = np.where(decisions.final, end, decisions.successors)
        known = np.flatnonzero(successors != MISSING)
        numbers = sparse.csr_array((np.arange(moves.nnz), moves.indices, moves.indptr), moves.shape)
        return known, entries(numbers, decisions.rows[known], successors[known])

    def _frequencies(self, weights: Floats) -> Floats:
        """Of the recorded moves. A row that has none keeps its probabilities."""
        known, places = self._recorded
        counts = totals_by(places, weights[known], self.transitions.nnz)
        totals = self._row_totals(counts)
        return np.divide(counts, totals, out=self.transitions.data.copy(), where=totals > 0)

    @cached_property
    def are_the_fitted(self) -> bool:
        """Whether the moves were counted from the very episodes that are being fitted."""
        decisions, known = self.at.point.evidence.decisions, self._recorded[0]
        rows, weights = decisions.rows[known], decisions.weights
        return np.allclose(
            effective_sizes(rows, weights[known], decisions.repeats[known], len(self.sizes)),
            self.sizes,
        ) and np.allclose(self._frequencies(weights), self.transitions.data)

    def _per_entry(self, masses: Floats, values: Floats) -> Floats:
        """Over the steps, the sum of a mass at each entry's row times a value at its successor."""
        following = self.at.point.plan.flow.following
        total: Any = sum(
            (mass[self._rows].T * values[following(layer)][self.transitions.indices].T).T
            for layer, mass in enumerate(masses)
        )
        return total

    def _masses(self, point: Point) -> Floats:
        """d loss / d the expected value after each row, at each step."""
        evidence = point.evidence
        masses = point.sensitivity.reward_gradient(evidence)
        if evidence.surprises is not None:  # the loss then takes recorded successors as they are
            known = self._recorded[0]
            np.add.at(masses.reshape(-1), evidence.cells[known], evidence.weights[known])
        return masses

    def _loss_slopes(self, point: Point) -> Floats:
        """d loss / d (discount x each entry)."""
        values = point.plan.values + point.problem.potential(point.weights)
        return self._per_entry(self._masses(point), values)

    @cached_property
    def _slopes(self) -> Floats:
        """d gradient / d each entry, with its row still summing to 1: entries x parameters."""
        point, problem = self.at.point, self.at.point.problem
        values = point.plan.values + problem.potential(point.weights)
        jacobian = point.sensitivity.jacobian + problem.potential(np.eye(problem.size))
        slopes = self._per_entry(point.sensitivity.reward_gradient_slopes(point.evidence), values)
        slopes = problem.discount * (slopes + self._per_entry(self._masses(point), jacobian))
        if self.at.with_discount:
            last = self.at.by_discount(lambda p: p.problem.discount * self._loss_slopes(p))
            slopes = np.column_stack([slopes, last])
        return slopes - self._row_totals(self.transitions.data[:, None] * slopes)

    def scores(self, groups: Ints, count: int) -> tuple[Sparse, Floats]:
        """Two matrices, whose product is what each group of decisions adds through its moves."""
        decisions, (known, places) = self.at.point.evidence.decisions, self._recorded
        rows, weights = decisions.rows[known], decisions.weights[known]
        shares = weights / totals_by(rows, weights, len(self.sizes))[rows]
        picks = sparse.csr_array((shares, (groups[known], places)), (count, self.transitions.nnz))
        return picks, self._slopes

    def variance(self) -> Floats:
        """Of the gradient, if the moves are independent."""
        variances = self.transitions.data / self.sizes[self._rows]
        return self._slopes.T @ (variances[:, None] * self._slopes)

    def gradient_bias(self) -> Floats:
        """Noise in the counts shrinks the weights, as noise in a regressor does.

        This is the split-half jackknife with small splits: the mean change in the gradient when
        the probabilities are nudged both ways by random errors like their own.
        """
        point, chances, random = self.at.point, self.transitions.data, np.random.default_rng(0)
        spreads = np.sqrt(chances / np.maximum(self.sizes - 1, 1)[self._rows])
        gradients = []
        for _ in range(min(_NUDGED_ROWS // len(self.sizes) + 1, _MOST_NUDGES)):
            errors = random.choice([-_NUDGE, _NUDGE], len(chances)) * spreads
            errors -= chances * self._row_totals(errors)
            gradients += [self._gradient(self._under(chances + e)) for e in (errors, -errors)]
        return (np.mean(gradients, axis=0) - self._gradient(point)) / _NUDGE**2

    def _gradient(self, point: Point) -> Floats:
        if not self.at.with_discount:
            return point.gradient
        chances = point.problem.mdp.dynamics.transitions.data
        return np.append(point.gradient, chances @ self._loss_slopes(point))

    def resampled(self, factors: Floats, random: np.random.Generator) -> Point:
        """The point under moves counted afresh, with each decision weighted by a factor."""
        if self.are_the_fitted:
            weights = self.at.point.evidence.decisions.weights * factors
            return self._under(self._frequencies(weights))
        draws = random.gamma(self.transitions.data * self.sizes[self._rows]) + 1e-300
        return self._under(draws / self._row_totals(draws))

    def _under(self, chances: Floats) -> Point:
        point, moves = self.at.point, self.transitions
        moves = sparse.csr_array((chances, moves.indices, moves.indptr), moves.shape)
        mdp = point.problem.mdp
        problem = point.problem.under(
            replace(mdp, dynamics=replace(mdp.dynamics, transitions=moves))
        )
        return replace(point, evidence=point.evidence.under(problem.planner)).within(problem)
