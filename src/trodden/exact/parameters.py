"""Derivatives of the loss in all that is estimated: the weights and, last, perhaps the discount."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Floats, Ints, Sparse, offsets_of, ranges
from trodden.data.segments import Segments
from trodden.exact.objective import Point
from trodden.exact.sensitivity import BLOCK, centre


@dataclass(frozen=True, eq=False)
class Parameters:
    """Those in the discount are finite differences, which serve MDPs, horizons and graphs alike."""

    point: Point
    with_discount: bool = False

    @property
    def size(self) -> int:
        return self.point.problem.size + self.with_discount

    @cached_property
    def _step(self) -> float:
        """Inwards, and small beside the distance to 1, over which the values change."""
        discount = self.point.problem.discount
        return 1e-3 * max(1 - discount, 1e-2) * (1 if discount < 0.5 else -1)

    @cached_property
    def _nudged(self) -> tuple[Point, ...]:
        problem = self.point.problem
        discounts = (problem.discount + steps * self._step for steps in (1, 2))
        return self.point, *(self.point.within(problem.discounted(each)) for each in discounts)

    def by_discount(self, quantity: Callable[[Point], Any]) -> Any:
        """The derivative of some quantity, with the weights held."""
        here, near, far = map(quantity, self._nudged)
        return (4 * (near - here) - (far - here)) / (2 * self._step)

    @cached_property
    def penalty(self) -> Floats:
        """The Hessian of the penalties.

        The discount trades off with the overall size of the weights, which a penalty must not seem
        to pin down. So that is left free if the discount is estimated.
        """
        point = self.point
        penalty = point.penalised(np.zeros((point.problem.size,) * 2))
        offset = point.weights - point.ridge.centre
        if self.with_discount and (size := offset @ penalty @ offset) > 0:
            penalty = penalty - np.outer(penalty @ offset, penalty @ offset) / size
        return np.pad(penalty, (0, int(self.with_discount)))

    @property
    def curvature(self) -> Floats:
        """The Hessian or, with the discount, the information.

        The discount trades off with the weights so closely that a Hessian by differences would say
        nothing about it; nor need an estimate at the end of its range be at a minimum.
        """
        return self.information + self.penalty if self.with_discount else self.point.hessian

    @cached_property
    def _visited(self) -> tuple[Ints, Segments, Ints]:
        """The visited (layer, state) pairs, their rows among those of them all, and those cells."""
        segments, visited = self.point.problem.segments, np.flatnonzero(self.point.evidence.visits)
        layers, states = np.divmod(visited, len(segments))
        sizes = segments.sizes[states]
        cells = ranges(layers * segments.offsets[-1] + segments.offsets[states], sizes)
        return visited, Segments(offsets_of(sizes)), cells

    @property
    def options(self) -> Segments:
        """Each visited state's rows of `gaps`. With a horizon, a state at each step is another."""
        return self._visited[1]

    def variances(self, scores: Floats) -> Floats:
        """For each row of `gaps`, the variance of some scores in its state, under the policy."""
        chances = self.point.plan.probabilities.ravel()[self._visited[2]]
        return self.options.spread(self.options.weighted(chances) @ scores**2)

    @cached_property
    def chosen(self) -> Ints:
        """Each decision's row of `gaps`."""
        return self._visited[2].searchsorted(self.point.evidence.cells)

    @cached_property
    def gaps(self) -> Floats:
        """The score of each possible decision in the visited states: rows x parameters."""
        cells, size = self._visited[2], self.point.problem.size
        gaps, step = np.empty((len(cells), self.size)), max(1, 8 * BLOCK // size)
        for start in range(0, len(cells), step):
            part = slice(start, start + step)
            gaps[part, :size] = self.point.sensitivity.gaps(cells[part])
        if self.with_discount:
            gaps[:, -1] = -self.by_discount(lambda point: point.plan.advantages.ravel()[cells])
        return gaps

    @cached_property
    def roots(self) -> Floats:
        """The information of one visit to a state is `R' R`, for R its rows of these."""
        w = self.point.sensitivity.choice_curvature.ravel()[self._visited[2]]
        roots = self.gaps.copy()
        centre(roots, w, self.options)
        roots *= np.sqrt(w)[:, None]
        return roots

    def visits_by(self, groups: Ints, count: int) -> Sparse:
        """Groups of decisions x visited states."""
        places = groups, self.options.owners[self.chosen]
        return sparse.csr_array((self.point.evidence.weights, places), (count, len(self.options)))

    @cached_property
    def information(self) -> Floats:
        """The data's alone: their Hessian on average, if the model is right."""
        masses = self.options.spread(self.point.evidence.visits.ravel()[self._visited[0]])
        return self.roots.T @ (masses[:, None] * self.roots)
