"""One reward for a group of episodes, and the evidence that they share one.

Choices are softmax and the weights have a Gaussian prior, whose scale is unknown. The evidence
integrates over the weights by Laplace's method, and over the scale on a grid.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import log_softmax, logsumexp

from trodden._core.arrays import Floats, Ints, Sparse
from trodden._core.errors import DivergenceError
from trodden.data.decisions import Decisions
from trodden.exact.evidence import Evidence
from trodden.exact.newton import minimise
from trodden.exact.objective import Point, Ridge
from trodden.exact.prior import towards_chance
from trodden.exact.problem import MOST_DENSE_ENTRIES, Problem

_LOG_SCALES = np.linspace(-6, 6, 121)  # of standardised weights
_SCALE_PRIOR = log_softmax(-((_LOG_SCALES / 1.5) ** 2) / 2)
_STRENGTHS = np.exp(-2 * _LOG_SCALES)[:, None]
_DIRECTIONS = 128  # that are kept of many features
_SELF_FIT_MATTERS = 100  # episodes in a group

_drive = partial(minimise, iterations=50, precision=0.05)


def chance_point(problem: Problem, totals: Floats) -> Point:
    """Where groups start, at the centre of the prior. Its evidence has a decision for each cell."""
    layers, rows = np.divmod(np.arange(len(totals)), problem.mdp.dynamics.rows)
    cells = Decisions.alone(layers, rows, np.ones(len(rows)))
    start = Point.start(problem, Evidence(problem.planner, cells, totals, None), Ridge())
    start = towards_chance(start, partial(minimise, iterations=50))
    start = start if start.problem.is_dense else _narrowed(start)
    return replace(start, ridge=replace(start.ridge, strength=1.0))


def _narrowed(point: Point) -> Point:
    """The same point within the directions that the visited states say most about."""
    problem, sensitivity = point.problem, point.sensitivity
    longest = max(problem.mdp.dynamics.rows, point.plan.values.size)
    size = int(np.clip(MOST_DENSE_ENTRIES // 4 // longest, 2, min(_DIRECTIONS, problem.size)))
    probes = np.random.default_rng(0).standard_normal((size - 1, problem.size))
    images = [
        sensitivity.product(point.evidence.visits, sensitivity.choice_curvature, probe)
        for probe in probes
    ]
    basis = np.linalg.qr(np.transpose([*images, point.weights]))[0]
    narrow = problem.within(basis, (basis.T @ point.weights, point.plan))
    centre = basis.T @ np.broadcast_to(point.ridge.centre, problem.size)
    return Point.start(narrow, point.evidence, Ridge(centre=centre))


def _observing(point: Point, totals: Floats) -> Point:
    return replace(point, evidence=replace(point.evidence, weights=totals))


def scores(point: Point, counts: Sparse) -> Floats:
    """Each episode's gradient, in units of the weights' standard errors."""
    cells = np.unique(counts.indices)
    root = np.linalg.cholesky(point.information)
    return np.linalg.solve(root, (counts[:, cells] @ point.sensitivity.gaps(cells)).T).T


def log_likelihoods(point: Point, counts: Sparse) -> Floats:
    return counts @ point.plan.advantages.ravel()


@dataclass(frozen=True, eq=False)
class Group:
    counts: Sparse  # episodes x cells, members or not
    members: Floats  # how far each episode belongs, from 0 to 1
    point: Point  # the likeliest weights, at about the likeliest scale
    evidence: float

    @classmethod
    def fit(cls, counts: Sparse, members: Floats, start: Point) -> "Group":
        return cls(counts, members, *_fitted(counts.T @ members, start))

    @cached_property
    def size(self) -> float:
        return float(self.members.sum())

    @cached_property
    def log_likelihoods(self) -> Floats:
        return log_likelihoods(self.point, self.counts)

    @cached_property
    def held_out(self) -> Floats:
        """About what each episode's log-likelihood would be had it not been fitted.

        Without this, a small group explains its own members best and none ever leaves.
        """
        found = self.log_likelihoods.copy()
        inside: Ints = np.flatnonzero(self.members > 0.02)
        if self.size < _SELF_FIT_MATTERS and len(inside):
            pull = np.sum(scores(self.point, self.counts[inside]) ** 2, axis=1)
            # To first order the factor is 1, but a member also takes its curvature away with it.
            found[inside] -= 2.5 * self.members[inside] * pull
        return found

    def with_members(self, members: Floats) -> "Group":
        """Refitted, unless they have hardly changed since it last was."""
        fitted = self.point.evidence.weights
        if np.abs(self.counts.T @ members - fitted).sum() > 0.02 * fitted.sum():
            return Group.fit(self.counts, members, self.point)
        gain = float((members - self.members) @ self.log_likelihoods)
        return replace(self, members=members, evidence=self.evidence + gain)

    def joined_by(self, totals: Floats) -> tuple[Point, float]:
        """The fit and evidence of these episodes together with some other decisions."""
        return _fitted(self.counts.T @ self.members + totals, self.point)

    def scaled(self, sharpness: float) -> "Group | None":
        """The same episodes under this reward times a factor; None if its values diverge."""
        try:
            return replace(self, point=self.point.moved((sharpness - 1) * self.point.weights))
        except DivergenceError:
            return None

    def sharpened(self, sharp: "Group", sharpness: float, totals: Floats) -> tuple[Point, float]:
        """If some decisions follow `scaled(sharpness)`: their fit, and roughly their evidence.

        The group enters as a Gaussian here, which misses the skew in what it rules out. So only
        differences between such evidences mean anything.
        """
        root = np.linalg.cholesky(self.point.information) / sharpness
        prior = Ridge(1.0, root, sharp.point.weights)
        joint = _drive(replace(_observing(sharp.point, totals), ridge=prior)).point
        occam = np.linalg.slogdet(joint.information)[1] / 2 - np.log(root.diagonal()).sum()
        return joint, float(-joint.loss - occam)


def _fitted(totals: Floats, start: Point) -> tuple[Point, float]:
    point = _observing(start, totals)
    for _ in range(8):
        point = _drive(point).point
        by_scale = _evidence_by_scale(point)
        strength = float(_STRENGTHS[by_scale.argmax(), 0])
        if abs(np.log(strength / point.ridge.strength)) < 0.5:
            break
        point = replace(point, ridge=replace(point.ridge, strength=strength))
    for kept in (start, point):  # dozens of groups are held at once
        if kept.plan.response:
            kept.plan.response.release()
    return point, float(logsumexp(by_scale))


def _evidence_by_scale(point: Point) -> Floats:
    """From the log-likelihood's quadratic around the point, with the scale's prior."""
    curvatures, axes = np.linalg.eigh(point.information)
    curvatures = np.maximum(curvatures - point.ridge.strength, 0)
    offsets = axes.T @ (point.weights - point.ridge.centre)
    slopes = axes.T @ point.gradient + (_STRENGTHS - point.ridge.strength) * offsets
    terms = slopes**2 / (curvatures + _STRENGTHS) - _STRENGTHS * offsets**2
    terms -= np.log1p(curvatures / _STRENGTHS)
    return terms.sum(axis=1) / 2 - point.data_loss + _SCALE_PRIOR
