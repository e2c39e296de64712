"""Which directions of the weights the data cannot pin down.

A direction is *unlearnable* if it changes no difference between action values in any visited
state. It is *unbounded* if it does, but only for actions that the fit has already ruled out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.errors import counted, listing
from trodden.exact.objective import Point
from trodden.exact.sensitivity import Sensitivity

MOST_FEATURES = 5000  # past this only a constant shift is looked for
_FLAT = 1e-11  # of the largest curvature
_INVOLVED = 1e-5

CAUSES = {
    "zero": "always 0",
    "collinear": "collinear features",
    "constant": "a constant shift of every reward",
    "shaping": "potential shaping, which changes no choice",
    "unobserved": "no effect on any recorded decision",
}


@dataclass(frozen=True)
class Unlearnable:
    """Some directions of the weights that no recorded decision depends on."""

    kind: str  # a key of CAUSES
    features: tuple[str, ...]  # those that the directions involve, the most involved first
    directions: int

    def __str__(self) -> str:
        count = f" ({counted(self.directions, 'direction')})" if self.directions > 1 else ""
        return f"{CAUSES[self.kind]}{count}: {listing(self.features)}"


@dataclass(frozen=True, eq=False)
class Identification:
    point: Point

    @property
    def is_complete(self) -> bool:
        return self.point.problem.size <= MOST_FEATURES

    @cached_property
    def _presence(self) -> Floats:
        """1 for each visited state: how often does not matter to what can be learned."""
        return np.minimum(self.point.evidence.visits / self.point.evidence.unit, 1)

    @cached_property
    def _reach(self) -> Floats:
        """How much each direction changes differences between action values in visited states."""
        return self.point.sensitivity.matrix(self._presence, _even(self.point.sensitivity))

    @cached_property
    def _split(self) -> tuple[Ints, Floats]:
        """Features that are learnable together, and a basis of the unlearnable directions."""
        size = self.point.problem.size
        if self.is_complete:
            return _null_space(self._reach, _FLAT * max(self._reach.diagonal().max(), 1e-3))
        shift = np.full((size, 1), size**-0.5)
        flat = _changes_no_choice(self.point.sensitivity, shift[:, 0])
        return np.arange(size), shift[:, : int(flat)]

    @property
    def unlearnable(self) -> Floats:
        """Orthonormal columns."""
        return self._split[1]

    @cached_property
    def _information(self) -> Floats:
        """On the learnable features."""
        point, kept = self.point, np.ix_(self._split[0], self._split[0])
        sensitivity = point.sensitivity
        # A sparsemax fit stops right at the edge where an action's probability reaches 0.
        w = sensitivity.choice_curvature * (point.plan.probabilities > 1e-7)
        return point.penalised(sensitivity.matrix(point.evidence.visits, w))[kept]

    @property
    def _limit(self) -> float:
        """The information, in decisions per unit of reach, that counts as none."""
        return max(1e-6, 1e3 * self.point.rounding / self.point.evidence.unit)

    @cached_property
    def is_well_informed(self) -> bool:
        """A quick proof that nothing is unbounded."""
        if not len(self._split[0]):
            return True
        point, kept = self.point, np.ix_(self._split[0], self._split[0])
        smooth = (
            point.problem.planner.entropy.is_likelihood and point.plan.flow is point.plan.response
        )
        # For a likelihood the Hessian, which is at hand, will do as well.
        matrix = point.hessian[kept] if smooth and point.problem.is_dense else self._information
        excess = matrix / point.evidence.unit - self._limit * self._reach[kept]
        return bool(linalg.lapack.dpotrf(excess)[1] == 0)

    @cached_property
    def unbounded(self) -> Floats:
        """Orthonormal columns, orthogonal to the unlearnable ones."""
        point, (kept, _) = self.point, self._split
        none = np.zeros((point.problem.size, 0))
        if not self.is_complete or self.is_well_informed:
            return none
        information = self._information / point.evidence.unit
        reach = self._reach[np.ix_(kept, kept)]
        candidates = linalg.eigh(information, reach, subset_by_value=(-np.inf, self._limit))[1]
        directions = np.zeros((len(none), candidates.shape[1]))
        directions[kept] = candidates
        directions -= self.unlearnable @ (self.unlearnable.T @ directions)
        # Nearly deterministic choices also carry little information, but then the fitted
        # coordinate is many standard errors from 0.
        coordinates = directions.T @ self._reach @ point.weights
        z_squared = coordinates**2 * np.sum(candidates * (information @ candidates), axis=0)
        return np.linalg.qr(directions[:, z_squared < 0.1])[0]

    def named(self) -> tuple[Unlearnable, ...]:
        """The unlearnable directions, sorted by their cause."""
        problem, rest = self.point.problem, self.unlearnable
        if not rest.shape[1]:
            return ()
        names = np.array(problem.mdp.feature_names, dtype=object)
        features = problem.mdp.features
        used = features.table[np.unique(features.lookup)] @ sparse.diags_array(1 / problem.scales)
        lengths = np.sqrt(used.power(2).sum(axis=0))
        found = []

        def report(kind: str, basis: Floats, mask: Bools | None = None) -> None:
            own = basis if mask is None else basis * mask[:, None]
            if directions := round(float(np.sum(own**2))):
                found.append(Unlearnable(kind, leading(names, own), directions))

        gram = rest.T @ ((used.T @ used) @ rest)
        sizes, axes = np.linalg.eigh(gram)
        silent = sizes <= 1e-12 * max(sizes[-1], 1)
        report("zero", rest @ axes[:, silent], lengths == 0)
        report("collinear", rest @ axes[:, silent], lengths > 0)
        rest, sizes = rest @ axes[:, ~silent], sizes[~silent]
        nearest = rest.T @ used.sum(axis=0) / sizes  # least squares for a reward of 1 everywhere
        # These two causes hold at any weights, so they are confirmed away from the fitted ones.
        elsewhere = problem.origin[1]
        shift = rest @ nearest / (np.linalg.norm(nearest) or 1.0)
        is_constant = np.allclose(used @ (rest @ nearest), 1, rtol=0, atol=1e-5)
        if is_constant and _changes_no_choice(elsewhere, shift):
            report("constant", shift[:, None])
            rest = rest @ np.linalg.qr(nearest[:, None], mode="complete")[0][:, 1:]
        if rest.shape[1]:
            harmless = _changes_no_choice(elsewhere, mixture(rest))
            report("shaping" if harmless else "unobserved", rest)
        return tuple(found)


def involved(basis: Floats) -> Bools:
    """The features that take part in any of some orthonormal directions."""
    return np.linalg.norm(basis, axis=1) > _INVOLVED


def leading(names: NDArray[Any], basis: Floats) -> tuple[str, ...]:
    """The names of the features involved, those with the largest part first."""
    order = np.argsort(-np.linalg.norm(basis, axis=1).round(3), kind="stable")
    return tuple(names[order[involved(basis)[order]]])


def mixture(basis: Floats) -> Floats:
    """One generic direction in a span: whatever depends on any of it depends on this."""
    mixed = basis @ np.random.default_rng(0).uniform(1, 2, basis.shape[1])
    return mixed / (np.linalg.norm(mixed) or 1.0)


def affected_states(sensitivity: Sensitivity, direction: Floats) -> Bools:
    """The states whose choices, at any step, respond to a unit direction of the weights."""
    w = _even(sensitivity)
    changes = np.abs(sensitivity.advantage_changes(direction, w) * np.sqrt(w)).max(axis=0)
    return sensitivity.problem.segments.max(changes) > 1e-6


def _changes_no_choice(sensitivity: Sensitivity, direction: Floats) -> bool:
    return not affected_states(sensitivity, direction).any()


def _even(sensitivity: Sensitivity) -> Floats:
    """The same curvature for every action, but less for one so costly as to swamp the rest."""
    w = 1 / np.maximum(sensitivity.plan.advantages / -100, 1) ** 2
    if len(w) > 1:
        w[-1] = 0  # after the horizon there is no choice
    return w


def _null_space(matrix: Floats, tolerance: float) -> tuple[Ints, Floats]:
    """By pivoted Cholesky, which is many times quicker than eigenvectors at thousands of rows."""
    size = len(matrix)
    if matrix.diagonal().max() <= tolerance:
        return np.arange(0), np.eye(size)
    factor, pivots, rank, _ = linalg.lapack.dpstrf(matrix, tol=tolerance)
    order = pivots - 1
    basis = np.empty((size, size - rank))
    basis[order[:rank]] = -linalg.solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    basis[order[rank:]] = np.eye(size - rank)
    return np.sort(order[:rank]), np.linalg.qr(basis)[0]
