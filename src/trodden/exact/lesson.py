"""What an exact method is handed, and what it hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError
from trodden.data.decisions import Decisions, match
from trodden.data.demonstrations import Demonstrations, read_unlabeled
from trodden.data.mdp import MDP, as_mdp
from trodden.data.tallies import Choices
from trodden.exact.diagnostics import Diagnostics
from trodden.exact.entropy import Shannon
from trodden.exact.evidence import Evidence
from trodden.exact.fit import ExactFit
from trodden.exact.newton import Solution
from trodden.exact.planning import Planner
from trodden.exact.policy import TabularPolicy
from trodden.exact.problem import Problem
from trodden.exact.roughness import Trajectories
from trodden.exact.sampling import Starts
from trodden.exact.weights import LinearFit
from trodden.model.borrowing import Borrowing


@dataclass(frozen=True, eq=False)
class Lesson:
    """Episodes in an MDP. `RouteLesson` is the same for trips on a graph."""

    method: Any
    demos: Demonstrations
    unlabeled: Demonstrations | None
    world: Any
    random: np.random.Generator

    @classmethod
    def read(
        cls, method: Any, source: Any, world: Any, unlabeled: Any, repair: bool, random: Any
    ) -> "Lesson":
        if repair:
            raise InputError("repair applies only to trips on a graph")
        demos = Demonstrations.read(source, cluster=method.cluster, discrete=True)
        pile = read_unlabeled(unlabeled, method.cluster)
        mdp = MDP.count(demos, unlabeled=pile) if world is None else as_mdp(world)
        return cls(method, demos, pile, mdp, random)

    def discounted(self, discount: float) -> Self:
        if discount == self.world.discount:
            return self
        return replace(self, world=replace(self.world, discount=discount))

    @property
    def parts(self) -> list[Demonstrations]:
        return [self.demos] if self.unlabeled is None else [self.demos, self.unlabeled]

    @cached_property
    def decisions(self) -> Decisions:
        return match(self.demos, self.world)

    @cached_property
    def problem(self) -> Problem:
        problem = Problem(self.method.planner(self.world), self.decisions.rows)
        problem.check_room()
        return problem

    @cached_property
    def episodes(self) -> float:
        """How many labelled ones there are, each counted by its mean weight."""
        return float(self.decisions.episode_weights(len(self.demos)).sum())

    def evidence(self, objective: str) -> Evidence:
        return Evidence.of(self.problem.planner, self.decisions, objective)

    @property
    def condensable(self) -> MDP | None:
        """The MDP, if totals of decisions can stand for episodes in it."""
        return self.world if self.method.objective == "decisions" else None

    def choices(self) -> tuple[Choices, Choices, Problem]:
        """Of the labelled and the unlabeled episodes, and the softmax problem that they are in."""
        own, pile = (Choices.of(demos, self.world) for demos in self.parts)
        totals = (own.counts.sum(axis=0) + pile.counts.sum(axis=0)).reshape(self.world.layers, -1)
        return (
            own,
            pile,
            Problem(Planner(self.world, Shannon()), np.flatnonzero(totals.any(axis=0))),
        )

    def trajectories(self) -> Trajectories:
        return Trajectories(self.parts, self.world)

    def fit(self, learned: "Learned", **fields: Any) -> LinearFit:
        point = learned.solution.point
        plan = point.problem.true_plan(point.weights, point.plan)
        return ExactFit(
            policy=TabularPolicy(point.problem.planner, plan, self.method.alpha),
            starts=Starts.recorded(self.demos, self.world),
            diagnostics=learned.diagnostics,
            **fields,
        )


@dataclass(frozen=True, eq=False)
class Learned:
    solution: Solution
    diagnostics: Diagnostics
    borrowing: Borrowing | None = None
    history: Mapping[str, Floats] = field(default_factory=dict)  # besides the solution's own
