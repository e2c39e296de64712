"""Derivatives: how the action values of one plan respond to the weights.

Every curvature matrix here has the form `sum over states of m(s) dq(s)' C(s) dq(s)`, where dq is
the derivative of the state's action values and `C = diag(w) - w w' / sum(w)`. The Hessian, the
Fisher information and the test of what can be learned differ only in the masses m and the w.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from trodden._core.arrays import Floats, Ints, Sparse
from trodden._core.parallel import thread_map
from trodden.data.segments import Segments
from trodden.exact.evidence import Evidence
from trodden.exact.flow import Watcher
from trodden.exact.planning import Plan

if TYPE_CHECKING:
    from trodden.exact.problem import Problem

BLOCK = 1 << 19  # entries in a temporary array

_TOLERANCE = 1e-7  # an error in dq enters the curvature of a flat direction only as its square
_PRODUCT_TOLERANCE = 1e-11


@dataclass(eq=False)
class Sensitivity:
    problem: "Problem"
    plan: Plan
    _jacobian: Floats | None = None
    _last: tuple[Evidence, tuple[Floats, Floats]] | None = field(default=None, init=False)

    @cached_property
    def choice_curvature(self) -> Floats:
        """The w of the policy's own derivative: layers x rows."""
        return self.problem.planner.entropy.curvature(self.plan.probabilities)

    @property
    def jacobian(self) -> Floats:
        """d values / d weights: layers x states x features."""
        return self._solve_jacobian() if self._jacobian is None else self._jacobian

    def _solve_jacobian(self, watch: Watcher | None = None) -> Floats:
        self._jacobian = self.plan.response.values(_dense(self.problem.features), _TOLERANCE, watch)
        return self._jacobian

    def _mismatch(self, evidence: Evidence) -> tuple[Floats, Floats]:
        """The model's occupancy less the demonstrations', per state and per row."""
        last = self._last  # which another thread may replace
        if last is None or last[0] is not evidence:
            surplus = self.problem.segments.spread_layers(evidence.visits)
            surplus *= self.plan.probabilities
            surplus -= evidence.counts
            last = self._last = evidence, self.plan.flow.visits(evidence.drift, surplus, 1e-11)
        return last[1]

    def slope(self, evidence: Evidence) -> Floats:
        """The gradient of the data's loss."""
        slope: Floats = self.problem.transposed @ self._mismatch(evidence)[1]
        return slope

    def occupancy(self, evidence: Evidence) -> Floats:
        """The masses of the exact Hessian. Where some are negative the loss may not be convex."""
        return evidence.visits + self._mismatch(evidence)[0]

    def hessian(self, evidence: Evidence) -> Floats:
        return self.matrix(self.occupancy(evidence), self.choice_curvature)

    def matrix(self, masses: Floats, w: Floats) -> Floats:
        total = (self._from_slopes if self.problem.is_dense else self._from_products)(masses, w)
        return (total + total.T) / 2

    def _from_slopes(self, masses: Floats, w: Floats) -> Floats:
        problem, response = self.problem, self.plan.response
        total = np.zeros((problem.size,) * 2)
        pending = set(np.flatnonzero(masses.any(axis=1)).tolist())

        def add(layer: int, slopes: Floats | None = None) -> None:
            if layer not in pending:
                return
            pending.remove(layer)
            for states, rows, segments in problem.blocks:  # small enough to stay in cache
                if slopes is None:
                    block = (
                        _row_range(response.moves(layer), rows)
                        @ self.jacobian[response.following(layer)]
                    )
                    block += problem.features[rows]
                else:
                    block = slopes[rows]
                spare = centre(block, w[layer, rows], segments)
                scale = segments.spread(masses[layer, states]) * w[layer, rows]
                total[...] += block.T @ np.multiply(block, scale[:, None], out=spare)

        if self._jacobian is None:
            self._solve_jacobian(add)
        for layer in sorted(pending):
            add(layer)
        return total

    def _from_products(self, masses: Floats, w: Floats) -> Floats:
        size, step = self.problem.size, max(1, BLOCK // w.size)
        total = np.empty((size, size))

        def fill(j: int) -> None:
            block = np.eye(size, min(step, size - j), -j)
            total[j : j + step] = self.product(masses, w, block, symmetric=True).T

        fill(0)  # alone, so that the threads find the system already factorised
        thread_map(fill, range(step, size, step))
        return total

    def product(
        self, masses: Floats, w: Floats, directions: Floats, *, symmetric: bool = False
    ) -> Floats:
        """`matrix(masses, w) @ directions` in two solves, without forming the matrix.

        Under optimistic planning occupancy follows other dynamics than values do. The result is
        then the derivative of the feature mismatch, unless it is asked to be `symmetric`.
        """
        pushes = self._pushes(masses, w, directions)
        flow = self.plan.response if symmetric else self.plan.flow
        return self.problem.transposed @ flow.visits(None, pushes, _PRODUCT_TOLERANCE)[1]

    def _pushes(self, masses: Floats, w: Floats, directions: Floats) -> Floats:
        """How the masses in each state shift between its rows along the directions."""
        pushes = self.advantage_changes(directions, w)
        for layer, push in enumerate(pushes):
            push.T[...] *= self.problem.segments.spread(masses[layer]) * w[layer]
        return pushes

    def reward_gradient(self, evidence: Evidence) -> Floats:
        """d loss / d the reward of each row at each step: layers x rows."""
        occupancy = self.problem.segments.spread_layers(self.occupancy(evidence))
        return occupancy * self.plan.probabilities - evidence.counts

    def reward_gradient_slopes(self, evidence: Evidence) -> Floats:
        """Its derivative: layers x rows x features."""
        directions = np.eye(self.problem.size)
        pushes = self._pushes(self.occupancy(evidence), self.choice_curvature, directions)
        states = self.plan.flow.visits(None, pushes, _PRODUCT_TOLERANCE)[0]
        for push, visits, policy in zip(pushes, states, self.plan.probabilities, strict=True):
            push += self.problem.segments.spread(visits) * policy[:, None]
        return pushes

    def advantage_changes(self, directions: Floats, w: Floats) -> Floats:
        """The change in q along the directions, less each state's mean under w."""
        response, rewards = self.plan.response, self.problem.features @ directions
        values = response.values(rewards, _PRODUCT_TOLERANCE)
        changes = np.stack([response.action_values(rewards, values, t) for t in range(len(w))])
        for layer, change in enumerate(changes):
            centre(change, w[layer], self.problem.segments)
        return changes

    def diagonal(self, masses: Floats, w: Floats) -> Floats:
        """A rough `diag(matrix(masses, w))` from fixed random probes, to precondition with."""
        return np.mean(self.probes(masses, w) ** 2, axis=1)

    def probes(self, masses: Floats, w: Floats) -> Floats:
        """A few fixed random columns whose covariance is `matrix(masses, w)`."""
        segments = self.problem.segments
        probes = int(np.clip(8 * BLOCK // w.size, 4, 16))
        pushes = np.random.default_rng(0).standard_normal((*w.shape, probes))
        for layer, push in enumerate(pushes):
            root = np.sqrt(w[layer])[:, None]
            push /= np.where(root > 0, root, 1)
            centre(push, w[layer], segments)
            push *= (segments.spread(np.sqrt(masses[layer])) * w[layer])[:, None]
        return self.problem.transposed @ self.plan.response.visits(None, pushes, 1e-3)[1]

    def gaps(self, cells: Ints) -> Floats:
        """d (V - q) / d weights at some sorted places in an array of layers x rows."""
        layers, rows = np.divmod(cells, self.problem.mdp.dynamics.rows)
        gaps = np.empty((len(cells), self.problem.size))
        response, bounds = self.plan.response, np.searchsorted(layers, range(layers[-1] + 2))
        for layer, (start, stop) in enumerate(pairwise(bounds)):
            own = rows[start:stop]
            slopes = response.moves(layer)[own] @ self.jacobian[response.following(layer)]
            slopes += _dense(self.problem.features[own])
            values = self.jacobian[layer].take(self.problem.segments.owners[own], axis=0)
            np.subtract(values, slopes, out=gaps[start:stop])
        return gaps


def centre(array: Floats, w: Floats, segments: Segments) -> Floats:
    """Takes each state's mean under w off its rows, in place, and returns what it took off."""
    totals = segments.sum(w)
    shares = w / segments.spread(np.where(totals > 0, totals, 1))
    means = segments.spread(segments.weighted(shares) @ array)
    array -= means
    return means


def _dense(matrix: Sparse) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _row_range(matrix: Sparse, rows: slice) -> Sparse:
    return matrix if rows.stop - rows.start == matrix.shape[0] else matrix[rows]
