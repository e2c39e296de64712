"""Trips on a graph, in the form that the exact methods take."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from trodden._core.errors import DivergenceError, InputError
from trodden.data.attributes import CONSTANT
from trodden.data.decisions import Decisions
from trodden.data.demand import Demand
from trodden.data.demonstrations import read_unlabeled
from trodden.data.graph import Graph
from trodden.data.mdp import MDP
from trodden.data.tallies import Choices
from trodden.data.trips import Moves, Trips
from trodden.exact.entropy import Shannon, as_entropy
from trodden.exact.evidence import Evidence
from trodden.exact.lesson import Learned, Lesson
from trodden.exact.newton import Stop
from trodden.exact.objective import Point, Ridge
from trodden.exact.problem import Problem
from trodden.exact.roughness import Trajectories
from trodden.exact.routes.crossings import Crossings
from trodden.exact.routes.cycles import cheapest_cycle
from trodden.exact.routes.fit import RouteFit
from trodden.exact.routes.policy import RoutePolicy
from trodden.exact.routes.problem import RouteProblem
from trodden.exact.routes.trajectories import RouteTrajectories

_PILOT_FROM, _PILOT_MOVES = 100, 1000  # destinations, and moves per feature
_PRESSED = 0.97  # weights that diverge when scaled by this are pressed against divergence


@dataclass(frozen=True, eq=False)
class RouteLesson(Lesson):
    world: Graph
    repairs: dict[str, dict[str, int]] = field(default_factory=dict)

    @classmethod
    def read(
        cls, method: Any, trips: Any, graph: Graph, unlabeled: Any, repair: bool, random: Any
    ) -> "RouteLesson":
        if not method.takes_graphs:
            raise InputError("on a graph, use causal, sparse, or messi without --as-published")
        graph, pile = graph.with_constant(), read_unlabeled(unlabeled, method.cluster, trips=True)
        read = partial(Trips.read, graph=graph, cluster=method.cluster, repair=repair)
        own, other = read(trips), None if pile is None else read(pile)
        repairs = {"trips": own.repairs} | ({"unlabeled": other.repairs} if other else {})
        usable = other.demos if other and len(Moves.of(other.demos, graph).rows) else None
        return cls(method, own.demos, usable, graph, random, repairs if repair else {})

    @cached_property
    def _moves(self) -> Moves:
        return Moves.of(self.demos, self.world)

    @cached_property
    def _crossings(self) -> Crossings:
        self._moves.check_some(self.demos)
        return Crossings.of(self.world, [self._moves])

    @cached_property
    def decisions(self) -> Decisions:
        return self._crossings.decisions(self.demos, self._moves)

    @cached_property
    def problem(self) -> RouteProblem:
        entropy, taken = as_entropy(self.method.entropy), self.decisions.rows
        return RouteProblem(self._crossings, entropy, taken, self._pilot())

    def _pilot(self) -> Point | None:
        """A rough fit to a tenth of the destinations, which saves most passes over them all."""
        goals, enough = self._crossings.pairs.goals[0], _PILOT_MOVES * len(self.world.feature_names)
        if len(goals) < _PILOT_FROM or len(self.decisions) < enough:
            return None
        ends = self.demos.states.take(self.demos.last_rows).recoded(self.world.nodes)
        few = replace(self, demos=self.demos.take(np.isin(ends, goals[::10])))
        evidence = few.evidence(self.method.objective)
        start = Point.start(few.problem, evidence, Ridge(0.1 * evidence.unit))
        return self.method.driver()(start, precision=0.1 * evidence.unit).point

    def evidence(self, objective: str) -> Evidence:
        """Moves are certain, so the two objectives differ only in the discount."""
        discounts = self.world.discount**self.decisions.elapsed if objective == "features" else 1
        return Evidence(
            self.problem.planner, self.decisions, self.decisions.weights * discounts, None
        )

    @property
    def condensable(self) -> MDP | None:
        return None

    def choices(self) -> tuple[Choices, Choices, Problem]:
        moves = [Moves.of(demos, self.world) for demos in self.parts]
        crossings = Crossings.of(self.world, moves)
        found = [crossings.decisions(*both) for both in zip(self.parts, moves, strict=True)]
        own, pile = (
            Choices.counted(decisions, len(demos), crossings.mdp)
            for decisions, demos in zip(found, self.parts, strict=True)
        )
        taken = np.concatenate([decisions.rows for decisions in found])
        return own, pile, RouteProblem(crossings, Shannon(), taken)

    def trajectories(self) -> Trajectories:
        return RouteTrajectories(self.parts, self.world)  # type: ignore[arg-type]

    def fit(self, learned: Learned, **fields: Any) -> RouteFit:
        point = learned.solution.point
        graph = replace(self.world, discount=point.problem.discount)
        notes = [*graph.notes, *self._moves.notes(self.demos), *self._pressed(learned)]
        for name, counts in self.repairs.items():
            notes.append(f"Repaired {name}: {', '.join(f'{k} {n:,}' for k, n in counts.items())}.")
        diagnostics = replace(learned.diagnostics, notes=(*learned.diagnostics.notes, *notes))
        alpha, entropy = self.method.alpha, point.problem.planner.entropy
        policy = RoutePolicy(graph, entropy, graph.values @ fields["theta"] / alpha, alpha)
        demand = Demand.recorded(self.demos, graph)
        return RouteFit(
            policy=policy, demand=demand, repairs=self.repairs, diagnostics=diagnostics, **fields
        )

    def _pressed(self, learned: Learned) -> list[str]:
        point = learned.solution.point
        problem = cast(RouteProblem, point.problem)
        with suppress(DivergenceError):
            if learned.solution.stop is not Stop.DIVERGING:
                problem.solver(_PRESSED * point.weights).probe()
                return []
        cycle = cheapest_cycle(self.world, point.plan.rewards, problem.crossings.pairs.live)
        lacking = self.world.picked and CONSTANT not in self.world.feature_names
        return [
            f"The weights are close to diverging, by the cycle {cycle}, so it may shape them as "
            "much as the trips do." + " Add the feature constant." * lacking
        ]
