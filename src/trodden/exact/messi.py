"""MESSI (Audiffren, Valko, Lazaric and Ghavamzadeh 2015): as published, and solved to the end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError, check_number
from trodden.data.mdp import MDP
from trodden.exact.baselines import ITERATIONS, THETA_MAX, check_steps, stepped
from trodden.exact.entropy import Shannon
from trodden.exact.estimation import smoothed
from trodden.exact.lesson import Learned, Lesson
from trodden.exact.methods import ExactIRL
from trodden.exact.objective import Point
from trodden.exact.planning import OptimisticPlanner, Planner
from trodden.exact.roughness import Trajectories
from trodden.exact.stepping import Stepper
from trodden.model.borrowing import Borrowing
from trodden.model.registry import register
from trodden.model.similarity import Function, Kernel, as_similarity

_LAMBDA0 = 0.05
_WIDENINGS = (1.0, 0.3, 3.0)  # of the median distance


@register("method", "messi")
@dataclass(frozen=True, kw_only=True)
class MESSI(ExactIRL):
    """Inverse RL with a penalty on return differences between similar trajectories.

    Attributes:
        similarity: "gaussian", "exponential", "turns", or a symmetric function of two `Trajectory`.
        bandwidth: Of a named similarity. "auto" is the median distance, or a multiple that predicts
            better when lambda0 is chosen too.
        lambda0: The weight of the penalty. "auto" is cross-validated, or as published 0.05.
        as_published: Take the paper's fixed steps, on MaxEnt IRL and from a random start.
        theta_max: As published, the largest weight in the paper's units. Default: 500.
        iterations: As published, the number of steps. Default: 100.
    """

    title = "MESSI"

    similarity: Any = "gaussian"
    bandwidth: float | Literal["auto"] = "auto"
    lambda0: float | Literal["auto"] = "auto"
    as_published: bool = False
    theta_max: float | None = None
    iterations: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "similarity", as_similarity(self.similarity))
        if self.lambda0 != "auto":
            check_number("lambda0, unless it is 'auto',", self.lambda0, 0, 1e12)
        if self.bandwidth != "auto":
            check_number("bandwidth, unless it is 'auto',", self.bandwidth, 1e-12)
            if isinstance(self.similarity, Function):
                raise InputError("bandwidth does not apply to a similarity of your own")
        if self.as_published:
            check_steps(*self._steps)
            self._check_left_alone(
                ("entropy", "objective", "ridge", "errors", "max_iterations"),
                "does not apply to messi as published",
            )
        else:
            self._check_left_alone(
                ("theta_max", "iterations"),
                "applies only with --as-published; otherwise the ridge bounds the weights, and "
                "the fit runs until it converges",
            )

    def _check_left_alone(self, names: Sequence[str], cause: str) -> None:
        for name in names:
            if getattr(self, name) != (Shannon() if name == "entropy" else getattr(MESSI, name)):
                raise InputError(f"{name} {cause}")

    @property
    def _steps(self) -> tuple[float, int]:
        return (
            THETA_MAX if self.theta_max is None else self.theta_max,
            ITERATIONS if self.iterations is None else self.iterations,
        )

    @property
    def takes_graphs(self) -> bool:
        return not self.as_published

    @property
    def estimates_discount(self) -> bool:
        return super().estimates_discount and not self.as_published

    def planner(self, mdp: MDP) -> Planner:
        return OptimisticPlanner(mdp, Shannon()) if self.as_published else super().planner(mdp)

    def _learn(self, lesson: Lesson) -> Learned:
        trajectories = lesson.trajectories()
        random = lesson.random.spawn(1)[0]  # so that the start does not depend on the episodes
        bandwidths = self._bandwidths(trajectories, random)
        matrices = trajectories.roughness(self.similarity, bandwidths, random)
        matrices /= np.outer(lesson.problem.scales, lesson.problem.scales)
        solve = self._published if self.as_published else self._converged
        learned, lambda0, place = solve(lesson, trajectories, matrices)
        chosen = {"lambda0": lambda0}
        if isinstance(self.similarity, Kernel):
            chosen["bandwidth"] = bandwidths[place]
        return replace(learned, borrowing=Borrowing.of(lesson.unlabeled, None, **chosen))

    def _bandwidths(self, trajectories: Trajectories, random: np.random.Generator) -> list[float]:
        if isinstance(self.similarity, Function):
            return [1.0]
        if self.bandwidth != "auto":
            return [float(self.bandwidth)]
        typical = trajectories.typical_distance(self.similarity, random)
        searched = self.lambda0 == "auto" and not self.as_published
        return [typical * factor for factor in _WIDENINGS[: None if searched else 1]]

    def _converged(
        self, lesson: Lesson, trajectories: Trajectories, matrices: Floats
    ) -> tuple[Learned, float, int]:
        # R is n / 2 times a mean over pairs. With the mean, lambda0 need not change with n.
        hessians = matrices * (4 * lesson.episodes / trajectories.totals.weights.sum())
        lambda0, place = 0.0 if self.lambda0 == "auto" else float(self.lambda0), 0
        roughness = lambda0 * hessians[0] if lambda0 else None
        found, automatic = self._estimated(lesson, roughness), isinstance(self.ridge, str)
        if self.lambda0 == "auto" and found.converged:
            found, lambda0, place = smoothed(found, hessians, automatic, self.driver())
        return self._diagnosed(found, lesson), lambda0, place

    def _published(
        self, lesson: Lesson, trajectories: Trajectories, matrices: Floats
    ) -> tuple[Learned, float, int]:
        stepper = Stepper(trajectories.units * lesson.problem.scales, *self._steps)
        lambda0 = _LAMBDA0 if self.lambda0 == "auto" else float(self.lambda0)
        pull = 2 * lambda0 / stepper.theta_max * matrices[0] * np.outer(*[stepper.units] * 2)

        def update(point: Point, theta: Floats) -> Floats:
            return theta + stepper.surplus(point, lesson.episodes) - pull @ theta

        return stepped(self, lesson, stepper, update), lambda0, 0
